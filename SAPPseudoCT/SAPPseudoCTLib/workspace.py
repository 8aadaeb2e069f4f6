"""The temporary folder through which images reach the engine."""

import shutil
import tempfile
from pathlib import Path

import qt
import slicer

_PREFIX, _LOCK = "SAPPseudoCT-", "in-use"


class Workspace:
    """A temporary folder that only this user can read. It is locked for as long as an engine may run in it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=slicer.app.temporaryPath))
        self._lock = _lockOf(self.path)
        self._lock.tryLock(0)

    def remove(self) -> None:
        self._lock.unlock()
        shutil.rmtree(self.path, ignore_errors=True)


def removeAbandoned() -> None:
    """Remove the workspaces of a Slicer that crashed, but not those of one that is running."""
    for path in Path(slicer.app.temporaryPath).glob(f"{_PREFIX}*/{_LOCK}"):
        lock = _lockOf(path.parent)
        if lock.tryLock(0):
            lock.unlock()
            shutil.rmtree(path.parent, ignore_errors=True)


def anyInUse() -> bool:
    """Whether any Slicer has a workspace, and so may be running an engine. Call `removeAbandoned` first."""
    return any(Path(slicer.app.temporaryPath).glob(f"{_PREFIX}*/{_LOCK}"))


def _lockOf(folder: Path) -> qt.QLockFile:
    lock = qt.QLockFile(str(folder / _LOCK))
    lock.setStaleLockTime(0)
    return lock
