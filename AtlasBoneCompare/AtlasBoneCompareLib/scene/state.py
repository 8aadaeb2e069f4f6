"""What AtlasBoneCompare keeps in its parameter node."""

from functools import lru_cache
from pathlib import Path

from AtlasBoneCompareLib.scene.study import RECORD, Study
from sapct.errors import InputError
from sapct.synthesis.methods import DEFAULT_METHOD, METHODS, method_named
from SAPPseudoCTLib.scene.parameters import Parameters


class State(Parameters):
    @property
    def methods(self) -> list[str]:
        return self.get("methods", [name for name in METHODS if name in (DEFAULT_METHOD, "gla", "mv")])

    @methods.setter
    def methods(self, names: list[str]) -> None:
        self.set("methods", [method_named(name).name for name in names])

    @property
    def patient(self) -> str:
        """The one atlas to hold out; empty for each in turn."""
        return self.get("patient", "")

    @patient.setter
    def patient(self, atlasId: str) -> None:
        self.set("patient", atlasId)

    @property
    def curves(self) -> bool:
        return self.get("curves", True)

    @curves.setter
    def curves(self, wanted: bool) -> None:
        self.set("curves", wanted)

    @property
    def folder(self) -> str:
        """The results folder."""
        return self.get("results", "")

    @folder.setter
    def folder(self, folder: Path | str) -> None:
        self.set("results", folder and str(Path(folder).absolute()))

    def hasStudy(self) -> bool:
        return bool(self.folder) and Path(self.folder, RECORD).is_file()

    def study(self) -> Study:
        if not self.hasStudy():
            raise InputError("There is no study in the results folder yet.")
        return _study(Path(self.folder), Path(self.folder, RECORD).stat().st_mtime_ns)

    def shown(self) -> tuple[str, str] | None:
        """The patient and the method in the views, if they are of the study in the results folder."""
        fingerprint, *row = self.get("shown", [None])
        return (row[0], row[1]) if self.hasStudy() and fingerprint == self.study().record["fingerprint"] else None

    def folderName(self) -> str:
        return "Atlas bone comparison"


@lru_cache(maxsize=1)
def _study(folder: Path, _modified: int) -> Study:
    return Study(folder)
