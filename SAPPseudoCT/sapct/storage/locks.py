"""One writer to a folder at a time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sapct.errors import InputError

LOCK_NAME = ".lock"


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Lock a folder for writing. A folder made here is removed again on bad input; the lock ends with the process."""
    lock = FileLock(folder / LOCK_NAME, timeout=0)
    try:
        new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InputError(f"{folder} is being written by another process") from error
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}") from error
    try:
        try:
            yield
        finally:
            lock.release()
    except InputError as error:
        # A full disk is no reason to throw finished work away.
        if new and not isinstance(error.__cause__, OSError):
            shutil.rmtree(folder, ignore_errors=True)
        raise
