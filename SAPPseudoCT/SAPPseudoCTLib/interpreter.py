"""Which Python runs the engine, and where its packages are."""

import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import qt
import slicer

from SAPPseudoCTLib.packages import DEFAULT, PACKAGES, Packages, recordUse, removeUnused
from SAPPseudoCTLib.workspace import anyInUse


@dataclass(frozen=True)
class Interpreter:
    program: str
    packages: str = ""
    """Folders that are searched before the interpreter's own packages, separated as in `PATH`."""
    isSlicers: bool = True

    def environment(self) -> qt.QProcessEnvironment:
        # Slicer's library paths would break any other Python.
        return qt.QProcessEnvironment.systemEnvironment() if self.isSlicers else slicer.app.startupEnvironment()


def slicersPython(packages: str = "") -> Interpreter:
    return Interpreter(shutil.which("PythonSlicer") or "PythonSlicer", packages)


def enginePython() -> Interpreter:
    other = otherPython()
    folders = os.pathsep.join(str(packagesFolder(packages)) for packages in PACKAGES.values())
    return Interpreter(other, isSlicers=False) if other else slicersPython(folders)


def otherPython() -> str:
    """The application setting that names a Python to use instead of Slicer's; empty if there is none."""
    return remembered("Python")


def remembered(name: str, value: str | None = None) -> str:
    """An application setting, which outlasts the scene. `value` replaces it."""
    if value is not None:
        slicer.app.userSettings().setValue(f"SAPPseudoCT/{name}", value)
    return slicer.util.settingsValue(f"SAPPseudoCT/{name}", "")


def dataFolder() -> Path:
    return Path(qt.QStandardPaths.writableLocation(qt.QStandardPaths.AppLocalDataLocation), "SAPPseudoCT")


def packagesFolder(packages: Packages = DEFAULT) -> Path:
    return dataFolder() / packages.folderName


def tidyPackages() -> None:
    """Remove package folders that no Slicer uses. While another Slicer's engine runs, leave them for the next start."""
    try:
        recordUse(dataFolder(), Path(slicer.app.slicerHome))
        if not anyInUse():
            removeUnused(dataFolder())
    except OSError as error:
        logging.warning("Unused package folders were not removed: %s", error)
