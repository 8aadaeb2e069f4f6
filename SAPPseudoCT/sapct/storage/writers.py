"""A lock made of plain files, for network shares that have no `flock`.

Each writer leaves a file with its host and process id, and goes on only if it then sees no other that is alive.
"""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import Timeout

_PREFIX = ".lock-"
_TOUCH_SECONDS, _STALE_SECONDS = 10.0, 300.0


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Hold the folder. Raises `Timeout`, as `filelock` does, if another writer has it."""
    own = folder / f"{_PREFIX}{secrets.token_hex(4)}-{psutil.Process().pid}-{socket.gethostname()}"
    done = threading.Event()

    def keep_fresh() -> None:
        while not done.wait(_TOUCH_SECONDS):
            with suppress(OSError):
                own.touch()

    own.touch()
    toucher = threading.Thread(target=keep_fresh, daemon=True)
    toucher.start()
    try:
        for other in set(folder.glob(f"{_PREFIX}*-*-*")) - {own}:
            with suppress(FileNotFoundError):
                # Both times are the file server's, so the hosts' clocks need not agree.
                if _is_alive(other, now=own.stat().st_mtime):
                    raise Timeout(str(other))
                other.unlink()
        yield
    finally:
        done.set()
        toucher.join()
        own.unlink(missing_ok=True)


def _is_alive(mark: Path, now: float) -> bool:
    _, process, host = mark.name.removeprefix(_PREFIX).split("-", 2)
    if host == socket.gethostname() and process.isdigit() and not psutil.pid_exists(int(process)):
        return False
    return now - mark.stat().st_mtime < _STALE_SECONDS
