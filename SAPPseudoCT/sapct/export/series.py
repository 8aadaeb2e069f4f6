"""What the DICOM series that are written have in common."""

import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pydicom.uid import generate_uid

from sapct.errors import InputError
from sapct.storage.atomic import replacing
from sapct.storage.destinations import check_outside_library
from sapct.version import __version__

_NUMBER_OFFSET = 9000  # clear of the numbers that scanners give


def new_uid() -> str:
    """A DICOM UID derived from a random UUID, which needs no registered root."""
    return generate_uid(prefix=None)


def dataset(**values: Any) -> Dataset:
    result = Dataset()
    for keyword, value in values.items():
        setattr(result, keyword, value)
    return result


def derived_series(what: str, source: Dataset) -> Dataset:
    """The tags that make a series a new one, and say that it was never measured."""
    now = datetime.now()
    return dataset(
        SeriesInstanceUID=new_uid(),
        SeriesNumber=_NUMBER_OFFSET + int(source.get("SeriesNumber") or 0) % 1000,
        SeriesDescription=f"Synthetic {what} from MR (research only)",
        DerivationDescription=f"Synthetic {what}, estimated from MR by sapct {__version__}. Not for clinical use.",
        InstanceCreationDate=f"{now:%Y%m%d}",
        InstanceCreationTime=f"{now:%H%M%S}",
    )


def write_series(files: Iterable[Dataset], folder: Path) -> None:
    """Write a DICOM series atomically. A folder that is not empty is refused: it could be a patient's only copy."""
    check_outside_library(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists; a DICOM series needs a new or empty folder")
    folder = Path(os.path.realpath(folder))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as temporary:
        temporary.mkdir()
        for number, file in enumerate(files, 1):
            file.SOPInstanceUID = new_uid()
            file.save_as(temporary / f"{number:04}.dcm", enforce_file_format=True)
        if folder.exists():
            folder.rmdir()
