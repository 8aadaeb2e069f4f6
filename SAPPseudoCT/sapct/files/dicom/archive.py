"""CTs as an archive exports them: folders of any name, with several series in a study."""

import os
import re
from contextlib import suppress
from pathlib import Path

import pydicom
from pydicom.errors import InvalidDicomError

from sapct.errors import InputError
from sapct.files.dicom.candidates import Candidate, preferring
from sapct.files.dicom.channels import is_aside
from sapct.files.dicom.search import candidates_at
from sapct.files.dicom.volume import tolerantly

_NEARLY_AS_LONG = 0.8
_SHARP_KERNEL = re.compile(r"bone|lung|edge|sharp|\b[a-z]{1,2}[6-9]\d", re.IGNORECASE)
_USUAL_SLICE_MM = 2.0
_TAGS = ("Modality", "StudyInstanceUID", "SeriesDescription")
_T1_WEIGHTED = re.compile(r"t1|dixon|vibe|lava|mrac|in.?phase|^mri? ", re.IGNORECASE)


def ct_studies(folder: Path) -> list[Path]:
    """The outermost folders that each hold the CT of just one study."""
    studies: dict[Path, set[str]] = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        place = Path(parent)
        if study := next(filter(None, (_ct_study(place / name) for name in sorted(files))), None):
            for above in (place, *place.parents[: len(place.parts) - len(folder.parts)]):
                studies.setdefault(above, set()).add(study)
    single = {place for place, found in studies.items() if len(found) == 1}
    return sorted(place for place in single if place == folder or place.parent not in single)


def has_t1_weighted(folder: Path) -> bool:
    """Whether there is an MR that could make a pair. An archive's patient may have an MR of any kind beside the CT."""
    described = ((file, _tags(file)) for file in folder.rglob("[!.]*") if file.is_file())
    return any(
        tags.get("Modality") == "MR" and _T1_WEIGHTED.search(f"{file.parent.name} {tags.get('SeriesDescription')}")
        for file, tags in described
    )


def _ct_study(file: Path) -> str | None:
    tags = _tags(file)
    return f"study {tags.get('StudyInstanceUID')}" if tags.get("Modality") == "CT" else None


@tolerantly()
def _tags(file: Path) -> dict[str, str]:
    with suppress(InvalidDicomError, OSError, ValueError, EOFError):
        tags = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=list(_TAGS))
        return {keyword: str(tags.get(keyword)) for keyword in _TAGS}
    return {}


@tolerantly()
def best_ct(folder: Path) -> Path:
    """A file of the series that makes the best atlas: axial, long, unenhanced and with a smooth kernel."""
    series = [one for one in candidates_at(folder) if one.first.get("Modality", "CT") == "CT"]
    series = preferring(series, lambda one: not is_aside(one.first) and len(one.stack) > 1, lambda one: one.axis == 2)
    if not series:
        raise InputError(f"{folder} holds no CT series")
    longest = max(map(_length, series))
    series = preferring(
        series,
        lambda one: _length(one) >= _NEARLY_AS_LONG * longest,
        lambda one: not one.first.get("ContrastBolusAgent"),
        lambda one: not _SHARP_KERNEL.search(str(one.first.get("ConvolutionKernel", ""))),
    )
    return min(series, key=lambda one: abs(_length(one) / len(one.stack) - _USUAL_SLICE_MM)).first.path


def _length(series: Candidate) -> float:
    return series.span[1] - series.span[0]
