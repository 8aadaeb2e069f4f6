"""A μ-map in the files of a scanner's own μ-map, whose private tags the scanner's software relies on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydicom import Dataset

from sapct.errors import InputError
from sapct.export.series import check_whole_files, derived_copies, store_pixels
from sapct.files.dicom.series import Stack
from sapct.files.dicom.volume import volume_of
from sapct.files.mumap import VENDOR_SCALE, mu_scale
from sapct.image import Array, Image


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
        check_whole_files(stack, f"{path} cannot be a template")
        return cls(replace(image, array=image.array / np.float32(scale)), scale, planes)

    def series(self, mu: Array) -> Iterator[Dataset]:
        """The template's files, as a new series that stores `mu` × 10,000."""
        stored = np.rint(mu * VENDOR_SCALE).clip(0, np.iinfo(np.int16).max)
        rescale = {"RescaleSlope": self.scale / VENDOR_SCALE, "RescaleIntercept": 0}
        for path, file in derived_copies(sorted(self.planes, key=lambda path: self.planes[path][0]), "mu-map"):
            for element in file.iterall():
                if element.keyword in rescale:
                    element.value = rescale[element.keyword]
            frames = self.planes[path]
            store_pixels(stored[[frames[frame] for frame in sorted(frames)]], int(stored.max()).bit_length(), file)
            yield file
