"""The private folders that hold the engine's packages. Needs only the standard library.

Every Slicer of one user shares the data folder. So each installation of Slicer records the package folders that it
uses, and a folder is removed only when no installation that still exists has recorded it.
"""

import contextlib
import hashlib
import json
import shutil
import sysconfig
from dataclasses import dataclass
from pathlib import Path

_RESOURCES = Path(__file__).parents[1] / "Resources"
_FOLDERS, _RECORDS = f"packages-{'[0-9a-f]' * 8}", "used-by"


@dataclass(frozen=True)
class Packages:
    """A set of packages that is downloaded as one."""

    name: str
    user: str
    """What needs them, as the subject of a sentence."""
    size: str
    requirements: Path

    @property
    def folderName(self) -> str:
        """Changes with the requirements, the Python version and the platform, so incompatible wheels are never used."""
        return (
            f"packages-{_hash(self.requirements.read_text(), sysconfig.get_python_version(), sysconfig.get_platform())}"
        )


DEFAULT = Packages("default", "This extension", "1.3 GB", _RESOURCES / "SAPPseudoCT-requirements.txt")
ELASTIX = Packages("elastix", "The elastix engine", "1.7 GB", _RESOURCES / "SAPPseudoCT-elastix-requirements.txt")
PACKAGES = {packages.name: packages for packages in (DEFAULT, ELASTIX)}
"""In the order in which Python searches them."""


def recordUse(data: Path, application: Path) -> None:
    """Record in `data` that the Slicer installed at `application` uses this version's package folders."""
    record = data / _RECORDS / f"{_hash(str(application))}.json"
    record.parent.mkdir(parents=True, exist_ok=True)
    folders = [packages.folderName for packages in PACKAGES.values()]
    record.write_text(json.dumps({"application": str(application), "folders": folders}), encoding="utf-8")


def removeUnused(data: Path) -> None:
    """Remove the package folders that no installed Slicer uses. No engine may be running from `data`."""
    used: set[str] = set()
    for path in (data / _RECORDS).glob("*.json"):
        try:
            record = json.loads(path.read_bytes())
            if Path(record["application"]).exists():
                used.update(record["folders"])
        except (OSError, ValueError, LookupError, TypeError):
            return  # Its Slicer may be writing it, and may use any of the folders.
    for folder in data.glob(_FOLDERS):
        if folder.name not in used:
            # Renamed first, so that a half-deleted folder is never taken for an installed one.
            with contextlib.suppress(OSError):
                folder.rename(folder.with_suffix(".unused"))
    for folder in data.glob(f"{_FOLDERS}.*"):
        if folder.suffix == ".unused" or (folder.suffix == ".unfinished" and folder.stem not in used):
            shutil.rmtree(folder, ignore_errors=True)


def _hash(*parts: str) -> str:
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:8]
