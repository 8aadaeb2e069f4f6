"""The HU of voxels that are corrected by hand.

Each depends on a few millimetres around it, so a stroke changes only its own place. Slicer runs this in its own
process as the user paints, so it needs only numpy and scipy.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sapct.image import AIR_HU, Array, Box, Grid, Image
from sapct.labels import SET_HU, Label
from sapct.preprocess.signal import SOFT_TISSUE

AERATED_HU, SOFT_TISSUE_HU = -200, 40
BONE_ONLY_HU = 1000
"""What stands for bone if the method gives only a mask."""
_USUAL_LUNG_HU = -770.0
_FIXED_HU = {Label.SOFT_TISSUE: SOFT_TISSUE_HU, Label.FAT: -100, Label.GAS: AIR_HU}
# The mean HU within real bones, by the T1-weighted signal relative to muscle.
_SIGNALS = (0.2, 0.4, 0.6, 0.8, 1.05, 1.4, 1.9, 2.6)
_BONE_HU = (1220, 1070, 870, 680, 500, 360, 260, 160)
# Red marrow is as grey as a voxel that cortex shares with fat, but has nothing dark beside it.
_DARKEST_NEARBY, _DENSEST_HU = (0.55, 0.85), (1220, 300)
_NEARBY_MM, _SURFACE_MM = 4.0, 2.0
_SURFACE_SHARE = 0.4  # of the HU above the lightest bone, since the surface is part soft tissue
_TILE = 64


@dataclass(frozen=True, eq=False)
class Tissues:
    """What is known of a patient besides the pseudo-CT."""

    mr: Image
    """Preprocessed."""
    dixon: Image | None
    """The pseudo-CT of fat and water alone."""
    bone_hu: float
    lung_hu: float | None = None
    """The mean of their own lungs."""


def corrected(hu: Image, labels: Array, tissues: Tissues) -> Image:
    """A pseudo-CT with the corrections in `labels`, which is on its grid."""
    out = hu.array.copy()
    for box in tiles(np.s_[:, :, :], hu.grid, labels):
        out[box] = corrected_box(hu, labels, tissues, box)
    return hu.like(out)


def tiles(box: Box, grid: Grid, wanted: Array | None = None) -> Iterator[Box]:
    """The box in small parts, without those in which nothing is `wanted`."""
    spans = [part.indices(size)[:2] for part, size in zip(box, grid.shape, strict=True)]
    parts = ([slice(n, min(n + _TILE, stop)) for n in range(start, stop, _TILE)] for start, stop in spans)
    return (tile for tile in itertools.product(*parts) if wanted is None or wanted[tile].any())


def within_reach(box: Box, grid: Grid) -> Box:
    """The voxels whose values depend on those in the box."""
    margins = _radius(_NEARBY_MM, grid).tolist()
    return tuple(
        slice(max(part.start - margin, 0), min(part.stop + margin, size))
        for part, margin, size in zip(box, margins, grid.shape, strict=True)
    )


def corrected_box(hu: Image, labels: Array, tissues: Tissues, box: Box) -> Array:
    """That part of `corrected`."""
    around = within_reach(box, hu.grid)
    part, marks = hu.cropped(around), labels[around]
    out, was_bone = part.array.copy(), part.array >= tissues.bone_hu
    for label, value in (_FIXED_HU | {Label.LUNG: tissues.lung_hu or _USUAL_LUNG_HU}).items():
        out[marks == label] = value
    out[(marks == Label.NO_LUNG) & (out < AERATED_HU)] = SOFT_TISSUE_HU
    is_set = marks > max(Label)
    out[is_set] = marks[is_set] - SET_HU
    if (erased := (marks == Label.NO_BONE) & was_bone).any():
        soft = tissues.dixon.sampled(part.grid, 0)[erased] if tissues.dixon else SOFT_TISSUE_HU
        out[erased] = np.minimum(soft, np.ceil(tissues.bone_hu) - 1)
    if (added := (marks == Label.BONE) & ~was_bone).any():
        signal = part.like(tissues.mr.sampled(part.grid, 1) / np.float32(SOFT_TISSUE))
        values = _bone_hu(signal, added | (out >= tissues.bone_hu))[added]
        out[added] = np.maximum(np.rint(values), np.ceil(tissues.bone_hu))
    return out[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, around, strict=True))]


def _bone_hu(signal: Image, bone: Array) -> Array:
    """Cortex where the MR is dark, and marrow where it is bright."""
    darkest = ndimage.minimum_filter(signal.array, 2 * _radius(_NEARBY_MM, signal.grid) + 1)
    hu = np.minimum(np.interp(signal.array, _SIGNALS, _BONE_HU), np.interp(darkest, _DARKEST_NEARBY, _DENSEST_HU))
    inside = bone.copy()
    for axis, radius in enumerate(_radius(_SURFACE_MM, signal.grid)):
        inside &= ndimage.minimum_filter1d(bone, 2 * radius + 1, axis)
    return np.where(inside, hu, _BONE_HU[-1] + _SURFACE_SHARE * (hu - _BONE_HU[-1]))


def _radius(mm: float, grid: Grid) -> Array:
    return np.maximum(np.rint(mm / grid.voxel_mm), 1).astype(int)


def labels_for(mask: Array, hu: Array, bone_hu: float) -> Array:
    """The corrections that make the mask a pseudo-CT's bone. Marrow that the cortex encloses keeps its value."""
    labels = np.zeros(mask.shape, np.int16)
    for plane, inside, values in zip(labels, mask, hu, strict=True):
        bone = values >= bone_hu
        plane[bone & ~inside] = Label.NO_BONE
        if inside.any():
            plane[inside & ~ndimage.binary_fill_holes(bone & inside)] = Label.BONE
    return labels
