"""What must not reach a scanner unnoticed: the images of a failed run, and a patient counted twice."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from pydicom import Dataset

from sapct.errors import InputError
from sapct.findings import Finding
from sapct.header import REJECTED_MARK
from sapct.image import Array, Image

_SOLID_MU = 0.05
_MOST_OVERLAP = 0.1  # a couch or coil only touches the skin


def check_rejected(image: Image, path: Path | str, allowed: bool) -> list[Finding]:
    """Refuse an image of a failed run or, if that is `allowed`, say that the output is marked."""
    if not image.rejected:
        return []
    if not allowed:
        raise InputError(
            f"{path} is of a run whose verdict is fail; its report says why. "
            "To use it all the same, give --allow-rejected, which marks the output"
        )
    return [Finding("rejected", f"{path} is of a failed run. The output is marked “{REJECTED_MARK}”.")]


def marked(files: Iterable[Dataset], rejected: bool) -> Iterator[Dataset]:
    """The files of a series, with the mark where a viewer shows it if they are `rejected`."""
    for file in files:
        if rejected:
            file.SeriesDescription = file.ImageComments = REJECTED_MARK
        yield file


def check_hardware(hardware: Array, filled: Array, path: Path | str) -> None:
    """Refuse hardware that lies where the μ-map so far, `filled`, has matter already."""
    solid, taken = hardware > _SOLID_MU, filled > _SOLID_MU
    if np.count_nonzero(solid & taken) > min(_MOST_OVERLAP * taken.sum(), solid.sum() / 2):
        raise InputError(
            f"{path} is no couch or coil: it lies within the patient or other hardware, and would double their μ"
        )
