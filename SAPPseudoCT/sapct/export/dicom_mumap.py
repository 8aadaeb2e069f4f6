"""A μ-map in the files of a scanner's own μ-map, whose private tags the scanner's software relies on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian

from sapct.errors import InputError
from sapct.export.series import derived_series
from sapct.files.dicom.datasets import read_dataset
from sapct.files.dicom.series import Stack
from sapct.files.dicom.volume import volume_of
from sapct.files.mumap import VENDOR_SCALE, mu_scale
from sapct.image import Array, Image

_OF_THE_OLD_PIXELS = (
    *("SmallestImagePixelValue", "LargestImagePixelValue", "SmallestPixelValueInSeries", "LargestPixelValueInSeries"),
    *("IconImageSequence", "ExtendedOffsetTable", "ExtendedOffsetTableLengths", "PixelPaddingValue", "PixelData"),
)


@dataclass(frozen=True, eq=False)
class Template:
    mu: Image
    """The scanner's map in cm⁻¹."""
    scale: int
    """The factor from μ in cm⁻¹ to the template's rescaled pixel values: 1 or 10,000."""
    planes: dict[Path, dict[int, int]]
    """For each file, the plane of `mu` that each frame holds."""

    @classmethod
    def of(cls, stack: Stack, path: Path) -> "Template":
        image = volume_of(stack, path)
        scale = mu_scale(image.array, path)
        planes: dict[Path, dict[int, int]] = {}
        for item in stack:
            height = image.grid.index(item.position)[0]
            if abs(height - round(height)) > 0.05:
                raise InputError(f"{path} cannot be a template: its slices are not evenly spaced")
            planes.setdefault(item.path, {})[item.frame] = round(height)
        if any(len(planes[item.path]) != int(item.get("NumberOfFrames", 1)) for item in stack):
            raise InputError(f"{path} cannot be a template: its files hold other frames than the μ-map's")
        return cls(replace(image, array=image.array / np.float32(scale)), scale, planes)

    def series(self, mu: Array) -> Iterator[Dataset]:
        """The template's files, as a new series that stores `mu` × 10,000."""
        stored = np.rint(mu * VENDOR_SCALE).clip(0, np.iinfo(np.int16).max)
        new = None
        for path, frames in sorted(self.planes.items(), key=lambda pair: pair[1][0]):
            file = read_dataset(path, pixels=True)
            new = new or derived_series("mu-map", file)
            file.update(new)
            file.ImageType = ["DERIVED", *(np.atleast_1d(file.get("ImageType", [])).tolist()[1:] or ["SECONDARY"])]
            self._store(stored[[frames[frame] for frame in sorted(frames)]], int(stored.max()).bit_length(), file)
            yield file

    def _store(self, pixels: Array, bits: int, file: Dataset) -> None:
        for keyword in _OF_THE_OLD_PIXELS:
            file.pop(keyword, None)
        rescale = {"RescaleSlope": self.scale / VENDOR_SCALE, "RescaleIntercept": 0}
        for element in file.iterall():
            if element.keyword in rescale:
                element.value = rescale[element.keyword]
        syntax = file.file_meta.TransferSyntaxUID
        if syntax.is_compressed or not syntax.is_little_endian:
            file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        signed = file.PixelRepresentation
        pixels = pixels.astype(np.int16 if signed else np.uint16)
        bits_stored = file.BitsStored if bits + signed <= file.BitsStored <= 16 else 16
        file.set_pixel_data(pixels if len(pixels) > 1 else pixels[0], "MONOCHROME2", bits_stored)
