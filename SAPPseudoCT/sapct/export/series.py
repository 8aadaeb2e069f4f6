"""What the DICOM series that are written have in common."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pydicom.uid import generate_uid

from sapct.errors import InputError
from sapct.storage.atomic import UNFINISHED, remove_unfinished, replacing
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
    """Write a DICOM series, whole or not at all. A folder that is not empty is refused: it could be a patient's."""
    check_outside_library(folder)
    if folder.exists() and (not folder.is_dir() or any(not re.match(UNFINISHED, p.name) for p in folder.iterdir())):
        raise InputError(f"{folder} exists; a DICOM series needs a new or empty folder")
    remove_unfinished(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as unfinished:
        # A folder that exists is filled, not replaced: it may be a mount point, or have permissions of its own.
        if not folder.exists():
            folder = unfinished.enter_context(replacing(folder))
            folder.mkdir()
        for number, file in enumerate(files, 1):
            file.SOPInstanceUID = new_uid()
            file.save_as(unfinished.enter_context(replacing(folder / f"{number:04}.dcm")), enforce_file_format=True)
