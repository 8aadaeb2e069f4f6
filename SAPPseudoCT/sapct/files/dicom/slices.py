"""The slices in DICOM files: where each lies, and its tags."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import CTImageStorage, MRImageStorage, PositronEmissionTomographyImageStorage

from sapct.errors import InputError
from sapct.files.dicom.datasets import DAMAGE, looks_like_dicom, read_dataset
from sapct.files.dicom.pixels import stored_frames
from sapct.files.dicom.private import GE_COMPONENT, PHILIPS_IMAGE_TYPE, SIEMENS_IMAGE_TYPE, PrivateTag
from sapct.image import Array

_GEOMETRY = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2, "Rows": 1, "Columns": 1}
_SCANS = (CTImageStorage, MRImageStorage, PositronEmissionTomographyImageStorage)
_GE_COMPONENTS = {1: "PHASE", 2: "REAL", 3: "IMAGINARY"}


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of a file. `sources` are the data sets that describe it, the most particular first."""

    path: Path
    frame: int
    sources: tuple[Dataset, ...]
    private_sources: tuple[Dataset, ...]
    """The same for private tags. They are kept apart, since Philips repeats public tags there with other values."""
    frames: Callable[[], Array]
    """All stored frames of the file."""

    def get(self, keyword: str, default: Any = None) -> Any:
        values = (source.get(keyword) for source in self.sources)
        return next((value for value in values if value is not None and value != ""), default)

    def private(self, tag: PrivateTag) -> Any:
        return tag.value(self.private_sources)

    @cached_property
    def position(self) -> Array:
        return np.array(self.get("ImagePositionPatient"), float)

    @cached_property
    def plane(self) -> Array:
        """Orientation, pixel spacing and matrix size, which the slices of one volume share."""
        return np.hstack([self.get(keyword) for keyword in list(_GEOMETRY)[1:]]).astype(float)

    @property
    def normal(self) -> Array:
        return np.cross(self.plane[:3], self.plane[3:6])

    @cached_property
    def image_type(self) -> frozenset[str]:
        """The words of Image Type or Frame Type, and those that the makers keep in private tags instead."""
        values = [self.get("FrameType", self.get("ImageType")), self.get("ComplexImageComponent")]
        if self.get("Modality") == "MR":
            values += [self.private(PHILIPS_IMAGE_TYPE), self.private(SIEMENS_IMAGE_TYPE)]
            values.append(_GE_COMPONENTS.get(self.private(GE_COMPONENT)))
        return frozenset(str(word).strip().upper() for value in values if value for word in np.atleast_1d(value))

    def stored(self) -> Array:
        """The pixels before any rescale."""
        frames = self.frames()
        if self.frame >= len(frames):
            raise InputError(f"{self.path} is cut off: it describes more frames than it holds")
        return frames[self.frame]


def slices_in(path: Path) -> list[Slice]:
    """The slices of a file; none if it is not DICOM, or is a report, a screen capture or the like."""
    if not looks_like_dicom(path):
        return []
    try:
        header = read_dataset(path)
        frames = header.get("PerFrameFunctionalGroupsSequence") or _frames_by_offset(header)
        shared = header.get("SharedFunctionalGroupsSequence") or []
        # A multi-frame file is decoded once, since finding one frame means parsing the whole header.
        decoded: Callable[[], Array] = partial(stored_frames, path)
        decoded = cache(decoded) if len(frames) > 1 else decoded
        slices = [
            Slice(
                path, n, (*_macros(frame, *shared), header), (*_macros(frame, *shared, private=True), header), decoded
            )
            for n, frame in enumerate(frames)
        ]
        placed = [s for s in slices if all(s.get(keyword) is not None for keyword in _GEOMETRY)]
        is_sound = all(np.isfinite([*s.position, *s.plane]).sum() == sum(_GEOMETRY.values()) for s in placed)
    except DAMAGE as error:
        raise InputError(f"{path} is a damaged DICOM file") from error
    # Passing over a scan's damaged slice would leave a hole in the volume.
    is_scan = header.file_meta.get("MediaStorageSOPClassUID", header.get("SOPClassUID")) in _SCANS
    if len(header) == 0 or (is_scan and header.get("PixelRepresentation") is None):
        raise InputError(f"{path} is cut off within its DICOM header")
    if not is_sound:
        raise InputError(f"{path} is a damaged DICOM file: its position, orientation or pixel spacing is invalid")
    return [s for s in placed if s.get("SamplesPerPixel", 1) == 1]


def _macros(*groups: Dataset, private: bool = False) -> Iterator[Dataset]:
    for group in groups:
        yield from (e.value[0] for e in group if e.VR == "SQ" and e.value and e.is_private == private)


def _frames_by_offset(header: Dataset) -> list[Dataset]:
    """Functional groups for a file that has none: an older multi-frame file places its first frame and the steps."""
    count, step = int(header.get("NumberOfFrames") or 1), header.get("SpacingBetweenSlices")
    offsets = header.get("GridFrameOffsetVector") or (np.arange(count) * float(step) if step else None)
    if count == 1 or offsets is None or not all(map(header.get, _GEOMETRY)):
        return [Dataset()]
    normal = np.cross(*np.array(header.ImageOrientationPatient, float).reshape(2, 3))
    frames = []
    for offset in np.array(offsets, float) - float(offsets[0]):
        frame, place = Dataset(), Dataset()
        place.ImagePositionPatient = (np.array(header.ImagePositionPatient, float) + offset * normal).round(4).tolist()
        frame.PlanePositionSequence = [place]
        frames.append(frame)
    return frames
