"""One writer to a folder at a time."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from sapct.errors import InputError, explained
from sapct.storage.stage_folder import STAGES, stored
from sapct.storage.writers import sole_writer

LOCK_NAME = ".lock"


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Lock a folder for writing; the lock ends with the process.

    On bad input, a folder that was made here is removed again, unless it holds anything but stored stages.
    """
    made = list(takewhile(lambda path: not os.path.lexists(path), (folder, *folder.parents)))
    try:
        with explained(), ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(
                    FileLock(folder / LOCK_NAME, timeout=0) if _has_locks(folder) else sole_writer(folder)
                )
            except Timeout as error:
                raise InputError(f"{folder} is being written by another process") from error
            except FileExistsError:
                raise
            except OSError as error:
                raise InputError(f"{folder} cannot be written: {error.strerror}") from error
            yield
    except InputError as error:
        # A full disk or too little memory is no reason to throw finished stages away.
        if made and not isinstance(error.__cause__, OSError | MemoryError):
            with suppress(OSError):
                _remove_if_unused(made)
        raise


def _has_locks(folder: Path) -> bool:
    """Tried on a file that nobody else has, since some shares refuse `flock` just as if it were taken."""
    with tempfile.TemporaryFile(prefix=".", dir=folder) as file:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return False
    return True


def _remove_if_unused(made: list[Path]) -> None:
    """`made` is a folder, followed by those of its parents that were made for it."""
    folder = made[0]
    own = {folder / LOCK_NAME, *(one.path for one in stored(folder / STAGES))}
    if set(folder.rglob("*")) <= {*own, folder / STAGES}:
        for path in own:
            path.unlink(missing_ok=True)
        for path in filter(Path.exists, (folder / STAGES, *made)):
            path.rmdir()
