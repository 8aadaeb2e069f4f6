"""A few axial slices of a scan, on which its contrast and its outline are judged."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from sapct.image import Array, Image
from sapct.numerics.masks import dilate, distance
from sapct.preprocess.signal import soft_tissue_level

DARK = 0.5
"""Lung, gas and cortical bone are darker than this share of the soft-tissue signal."""

_MOST_SLICES = 32
_APART_MM = 1000.0  # so that no filter reaches from one slice to the next
_SKIN_MM, _FAT_MM, _DEEP_MM = 4.0, 10.0, 15.0
_FEWEST = 50


class Slices:
    """`signal` has soft tissue at 1. `unseen` is body that the MR does not show, such as a void or a completed arm."""

    def __init__(self, mr: Image, body: Image, lungs: Image, unseen: Array) -> None:
        some = np.s_[:: max(len(mr.array) // _MOST_SLICES, 1)]
        self.signal = mr.array[some] / np.float32(soft_tissue_level(mr.array))
        self.body, self.lungs = body.array[some], lungs.array[some]
        self.voxel = np.array([_APART_MM, *mr.grid.voxel_mm[1:]])
        self.pixel_mm = float(self.voxel[1:].max())
        self.depth = distance(~self.body, 2 * _DEEP_MM, self.voxel)
        self.seen = self.body & ~dilate(unseen[some], self.pixel_mm, self.voxel)

    @cached_property
    def interior(self) -> Array:
        """The body without its skin and its lungs."""
        return self.seen & (self.depth > max(self.pixel_mm, _SKIN_MM)) & ~dilate(self.lungs, self.pixel_mm, self.voxel)

    @cached_property
    def deep_signal(self) -> float:
        """The median signal of the tissue below the subcutaneous fat."""
        values = self.signal[self.interior & (self.depth > _DEEP_MM) & (self.signal > DARK)]
        return float(np.median(values)) if values.size else 1.0

    @cached_property
    def skin_peaks(self) -> Array:
        """The highest signal near each voxel of the skin, which is that of fat. Empty if there is no skin."""
        skin = self.seen & (self.depth <= self.pixel_mm + 0.01)
        peaks = ndimage.maximum_filter(self.signal, 2 * np.rint(_FAT_MM / self.voxel).astype(int) + 1)[skin]
        return peaks if peaks.size > _FEWEST else peaks[:0]

    def inwards(self, *arrays: Array) -> list[list[Array]]:
        """Views of the arrays in which the first axis runs in from the front, the back, the right and the left."""
        return [[np.moveaxis(one, axis, 0)[::sense] for one in arrays] for axis in (1, 2) for sense in (1, -1)]
