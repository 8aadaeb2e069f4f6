"""What the DICOM series that are written have in common."""

import copy
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from sapct.errors import InputError
from sapct.files.dicom.datasets import read_dataset
from sapct.files.dicom.series import Stack
from sapct.image import Array
from sapct.storage.atomic import UNFINISHED, remove_unfinished, replacing
from sapct.storage.destinations import check_outside_library
from sapct.version import __version__

_NUMBER_OFFSET = 9000  # clear of the numbers that scanners give
_OF_THE_OLD_PIXELS = (
    *("SmallestImagePixelValue", "LargestImagePixelValue", "SmallestPixelValueInSeries", "LargestPixelValueInSeries"),
    *("IconImageSequence", "ExtendedOffsetTable", "ExtendedOffsetTableLengths", "PixelPaddingValue", "PixelData"),
)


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


def check_whole_files(stack: Stack, refusal: str) -> None:
    """A file can be copied with new pixels only if all its frames belong to the volume."""
    frames = Counter(item.path for item in stack)
    if any(frames[item.path] != int(item.get("NumberOfFrames", 1)) for item in stack):
        raise InputError(f"{refusal}: its files hold the frames of another volume too")


def derived_copies(paths: Iterable[Path], what: str) -> Iterator[tuple[Path, Dataset]]:
    """These files with all their tags, as one new series."""
    new = None
    for path in paths:
        file = read_dataset(path, pixels=True)
        new = new or derived_series(what, file)
        file.update(copy.deepcopy(new))
        file.ImageType = ["DERIVED", *(np.atleast_1d(file.get("ImageType", [])).tolist()[1:] or ["SECONDARY"])]
        yield path, file


def store_pixels(frames: Array, bits: int, file: Dataset) -> None:
    """Replace a file's pixels with whole numbers of that many bits, uncompressed."""
    for keyword in _OF_THE_OLD_PIXELS:
        file.pop(keyword, None)
    syntax = file.file_meta.TransferSyntaxUID
    if syntax.is_compressed or not syntax.is_little_endian:
        file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    signed = file.PixelRepresentation
    pixels = frames.astype(np.int16) if signed else np.maximum(frames, 0).astype(np.uint16)
    bits_stored = file.BitsStored if bits + signed <= file.BitsStored <= 16 else 16
    file.set_pixel_data(pixels if len(pixels) > 1 else pixels[0], "MONOCHROME2", bits_stored)


def check_series_folder(folder: Path) -> None:
    """A folder that is not empty is refused: it could be a patient's."""
    check_outside_library(folder)
    if folder.exists() and (not folder.is_dir() or any(not re.match(UNFINISHED, p.name) for p in folder.iterdir())):
        raise InputError(f"{folder} exists; a DICOM series needs a new or empty folder")


def write_series(files: Iterable[Dataset], folder: Path) -> None:
    """Write a DICOM series, whole or not at all."""
    check_series_folder(folder)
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
