"""The slices in DICOM files: where each lies, what it shows, and its values."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.misc import is_dicom
from pydicom.pixels import get_decoder, pixel_array
from pydicom.uid import CTImageStorage, MRImageStorage, PositronEmissionTomographyImageStorage

from sapct.errors import InputError
from sapct.files.itk_io import quietly
from sapct.image import Array

_GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows", "Columns")
_SCANS = (CTImageStorage, MRImageStorage, PositronEmissionTomographyImageStorage)
_DAMAGE = (AttributeError, BytesLengthException, EOFError, InvalidDicomError, OSError, ValueError, struct.error)


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of a file. `sources` are the data sets that describe it, the most particular first."""

    path: Path
    frame: int
    sources: tuple[pydicom.Dataset, ...]
    frames: Callable[[], Array] | None = None
    """All frames of a multi-frame file, decoded once: finding one frame means parsing the whole header."""

    def get(self, keyword: str, default: Any = None) -> Any:
        values = (source.get(keyword) for source in self.sources)
        return next((value for value in values if value is not None and value != ""), default)

    @cached_property
    def position(self) -> Array:
        return np.array(self.get("ImagePositionPatient"), float)

    @cached_property
    def plane(self) -> Array:
        """Orientation, pixel spacing and matrix size, which the slices of one volume share."""
        return np.hstack([self.get(keyword) for keyword in _GEOMETRY[1:]]).astype(float)

    def values(self) -> Array:
        """The pixels after this slice's own rescale."""
        try:
            decoder = get_decoder(self.sources[-1].file_meta.TransferSyntaxUID)
            if not decoder.is_available and self.get("NumberOfFrames", 1) == 1:
                # Lossless JPEG, which archives favour, has a decoder in ITK but not in pydicom. ITK rescales.
                with quietly():
                    return sitk.GetArrayFromImage(sitk.ReadImage(str(self.path), imageIO="GDCMImageIO"))[0]
            stored = self.frames()[self.frame] if self.frames else pixel_array(self.path, index=0)
        except (*_DAMAGE, IndexError, RuntimeError, StopIteration) as error:
            raise InputError(f"{self.path} is cut off, or its pixels cannot be decoded") from error
        return stored * float(self.get("RescaleSlope", 1)) + float(self.get("RescaleIntercept", 0))


def slices_in(path: Path) -> list[Slice]:
    """The slices of a file; none if it is not DICOM, or is a report, a screen capture or the like."""
    if not is_dicom(path):
        return []
    try:
        header = pydicom.dcmread(path, stop_before_pixels=True)
        frames = header.get("PerFrameFunctionalGroupsSequence") or [pydicom.Dataset()]
        shared = header.get("SharedFunctionalGroupsSequence") or []
        decoded = cache(partial(pixel_array, path)) if len(frames) > 1 else None
        slices = [Slice(path, n, (*_macros(frame, *shared), header), decoded) for n, frame in enumerate(frames)]
        placed = [s for s in slices if all(s.get(keyword) is not None for keyword in _GEOMETRY)]
    except _DAMAGE as error:
        raise InputError(f"{path} is a damaged DICOM file") from error
    # Passing over a scan's damaged slice would leave a hole in the volume.
    is_scan = header.file_meta.get("MediaStorageSOPClassUID") in _SCANS
    if len(header) == 0 or (is_scan and header.get("PixelRepresentation") is None):
        raise InputError(f"{path} is cut off within its DICOM header")
    return [s for s in placed if s.get("SamplesPerPixel", 1) == 1]


def _macros(*groups: pydicom.Dataset) -> Iterator[pydicom.Dataset]:
    for group in groups:
        yield from (e.value[0] for e in group if e.VR == "SQ" and e.value and not e.is_private)
