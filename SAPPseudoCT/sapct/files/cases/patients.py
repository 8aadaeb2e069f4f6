"""The patients of a batch: a folder with a folder or an MR file for each, or a CSV list."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sapct.errors import InputError
from sapct.files.cases.case import PATIENT_ROLES, mr_like
from sapct.files.cases.csv_list import listed_files
from sapct.files.cases.folders import entries_of, images_in, is_output
from sapct.files.formats import image_extension

MOST_PATIENTS = 10_000
_LONGEST_NAME = 80
# The batch's own files, and what Windows keeps for devices.
_RESERVED = re.compile(r"stages|index\.html|summary\.csv|batch\.json|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.I)


@dataclass(frozen=True)
class PatientFiles:
    """Nothing is opened before `files` is called, so one patient's fault cannot stop the others."""

    id: str
    source: Path | dict[str, Path]

    @property
    def folder_name(self) -> str:
        """The id, as a name that any file system takes and that leads nowhere else."""
        name = re.sub(r'[\\/:*?"<>|\x00-\x1f]|^[. ]|[. ]$', "_", self.id[:_LONGEST_NAME])
        return f"_{name}" if _RESERVED.fullmatch(name) else name

    def files(self) -> dict[str, Path]:
        """The keyword arguments for `Patient.read`."""
        if isinstance(self.source, dict):
            return self.source
        return _in_folder(self.source) if self.source.is_dir() else {"mr": self.source}


def find_patients(path: Path, out: Path) -> list[PatientFiles]:
    """Sorted by id. `out` may lie among them."""
    if path.is_file():
        patients = [PatientFiles(name, files) for name, files, _ in listed_files(path, PATIENT_ROLES, needs_ct=False)]
    else:
        places = [one for one in entries_of(path) if not (one.is_dir() and _is_no_patient(one, out))]
        if images_in(path, PATIENT_ROLES, once=False).keys() & {"mr", "water"}:
            raise InputError(f"{path} is one patient's folder; give the folder above it, or use `sapct run`")
        places = [one for one in places if one.is_dir()] or list(filter(image_extension, places))
        patients = [PatientFiles(one.name if one.is_dir() else _stem(one), one) for one in places]
    if not 0 < len(patients) <= MOST_PATIENTS:
        raise InputError(f"{path} holds {len(patients):,} patients; a batch takes from 1 to {MOST_PATIENTS:,}")
    name, count = Counter(one.folder_name.casefold() for one in patients).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} has {count} patients named {name!r}; each needs a name of its own")
    return sorted(patients, key=lambda one: one.id)


def _is_no_patient(folder: Path, out: Path) -> bool:
    return out.resolve().is_relative_to(folder.resolve()) or (is_output(folder) and not _has_mr(folder))


def _has_mr(folder: Path) -> bool:
    return bool(images_in(folder, PATIENT_ROLES, once=False).keys() & {"mr", "water"})


def _stem(file: Path) -> str:
    return file.name[: -len(image_extension(file))]


def _in_folder(folder: Path) -> dict[str, Path]:
    """Known names count first, then DICOM tags, then a name that suggests an MR."""
    from sapct.files.dicom.roles import by_tags  # pydicom is slow to import

    files = images_in(folder, PATIENT_ROLES)
    if not files.keys() & {"mr", "water"}:
        files = by_tags(folder) | files
    if not files.keys() & {"mr", "water"}:
        likely = [one for one in entries_of(folder) if image_extension(one) and mr_like([_stem(one)])]
        if len(likely) != 1:
            others = f"; which of {', '.join(one.name for one in likely)} is it?" if likely else ""
            raise InputError(f"{folder} has no DICOM MR, and no image named mr{others}")
        files["mr"] = likely[0]
    return files
