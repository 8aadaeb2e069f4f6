"""What a DICOM header says about an image, beyond its geometry. Only the standard library is needed."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from sapct.findings import Finding

STANDARD_KVP = 120
"""The tube voltage that a CT is taken to have if nothing says otherwise."""
REJECTED_MARK = "REJECTED by sapct: failed its checks, do not use"


@dataclass(frozen=True)
class Header:
    """A tag that is missing or empty is an empty string, or None for `kvp`. Dates are DICOM's: YYYYMMDD."""

    patient_id: str = ""
    patient_name: str = ""
    birth_date: str = ""
    sex: str = ""
    study_uid: str = ""
    study_date: str = ""
    frame_of_reference_uid: str = ""
    modality: str = ""
    kvp: float | None = None
    patient_position: str = ""
    """Such as HFS or FFP."""
    files: tuple[Path, ...] = field(default=(), repr=False)
    """The files that the voxels came from."""
    notes: tuple[Finding, ...] = ()
    """The assumptions that were made in reading them, such as those for SUV."""
    parts: tuple["Header", ...] = field(default=(), repr=False)
    """The header of each station, if the image was made of several."""
    marks: tuple[tuple[str, str], ...] = ()
    """For a run's result, in place of the identifying tags: their short hashes, by `files.identity.marks_of`."""
    results: Path | None = None
    """For a run's result, that run's folder."""
    rejected: bool = False
    """Whether it is of a run whose verdict is fail, or that its reviewer rejected."""
    study: str = field(default="", repr=False)
    """For a volume from Slicer, which has no DICOM file: its patient's and study's tags, as DICOM JSON."""


def joined(headers: Iterable[Header | None]) -> Header | None:
    """The header of an image that is made of several: the first one, with the files and notes of all."""
    known = [header for header in headers if header]
    if not known:
        return None
    files = dict.fromkeys(file for header in known for file in header.files)
    notes = dict.fromkeys(note for header in known for note in header.notes)
    parts = tuple(part for header in known for part in header.parts or (header,))
    return replace(known[0], files=tuple(files), notes=tuple(notes), parts=parts)
