"""Water and fat that the scanner has swapped, in a station, in a region or throughout."""

import numpy as np

from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.numerics.masks import erode, regions
from sapct.preprocess.artefacts.local_swaps import swapped_regions
from sapct.preprocess.signal import soft_tissue_level

_SAMPLE_MM = 4.0
_MEMORY_MM = 8.0
_FEWEST = 30
_REPORTED_ML = 20.0
_REVERSAL = -0.3  # cosine between a slice and those below it
_UNDER_SKIN_MM = 12.0
_CLEAR = 0.05  # in fat fraction


def unswapped(mr: Image, body: Image, water: Image, fat: Image) -> tuple[Image, Image, tuple[Finding, ...]]:
    """Water and fat with every swap undone, and a finding for each."""
    water, fat, findings = _by_slices(mr, body, water, fat)
    swapped = swapped_regions(mr, body, water, fat)
    if not swapped.any():
        return water, fat, findings
    message = "Water and fat were swapped in a region of {:.0f} ml, and have been put right."
    found = regions("water-fat-swap", message, body.like(swapped & body.array), _REPORTED_ML)
    return *_exchanged(water, fat, swapped), (*findings, *found)


def _exchanged(water: Image, fat: Image, where: Array) -> tuple[Image, Image]:
    return water.like(np.where(where, fat.array, water.array)), fat.like(np.where(where, water.array, fat.array))


def _by_slices(mr: Image, body: Image, water: Image, fat: Image) -> tuple[Image, Image, tuple[Finding, ...]]:
    """Water and fat with the swapped axial slices exchanged, and a finding for each stretch of them."""
    swapped = _swapped_slices(mr, body, water, fat)
    if not swapped.any():
        return water, fat, ()
    grid, findings = mr.grid, []
    edges = np.flatnonzero(np.diff(swapped, prepend=False, append=False)) - 0.5
    for low, high in edges.reshape(-1, 2):
        (x, y, _), (bottom, top) = grid.centre, (grid.point((index, 0, 0))[2] for index in (low, high))
        where = "throughout" if swapped.all() else f"from z = {bottom:.0f} to {top:.0f} mm"
        message = f"Water and fat were swapped {where}, and have been put right."
        findings.append(Finding("water-fat-swap", message, (x, y, (bottom + top) / 2)))
    return *_exchanged(water, fat, swapped[:, None, None]), tuple(findings)


def _swapped_slices(mr: Image, body: Image, water: Image, fat: Image) -> Array:
    """Which axial slices are swapped. Continuity finds where a swap begins; subcutaneous fat shows which side it is."""
    steps = np.array([1, *np.maximum(_SAMPLE_MM // mr.grid.voxel_mm[1:], 1)], int)
    signal, inside, w, f = (image.array[:, :: steps[1], :: steps[2]] for image in (mr, body, water, fat))
    voxel = mr.grid.voxel_mm * steps
    tissue = inside & (signal > 0.7 * soft_tissue_level(signal)) & (w + f > 0)
    fatness = np.divide(f, w + f, out=np.full(w.shape, 0.5, np.float32), where=tissue) - np.float32(0.5)
    signs = _continuity(fatness, float(np.exp(-voxel[0] / _MEMORY_MM)))
    fatness *= signs[:, None, None]

    # Fat lies under the skin, and is the brighter tissue on a T1-weighted image.
    near_skin = ~erode(inside, max(_UNDER_SKIN_MM, voxel.max()), voxel)[tissue]
    bright = signal[tissue] > signal[tissue].mean() if tissue.any() else near_skin
    values = fatness[tissue]
    cues = [values[one].mean() - values[~one].mean() for one in (near_skin, bright) if 0 < one.sum() < one.size]
    if (signs > 0).all():
        return np.full(len(signs), bool(cues) and max(cues) < -_CLEAR)
    return signs * sum(cues) < 0


def _continuity(fatness: Array, decay: float) -> Array:
    """For each slice, 1 or −1: the factor that makes it resemble those below.

    Several slices are remembered, so that stations which were faded into each other are told apart too.
    """
    signs, sign, below = np.ones(len(fatness), np.float32), 1, np.zeros_like(fatness[0])
    for z, plane in enumerate(fatness):
        common = (plane != 0) & (below != 0)
        here, there = sign * plane[common], below[common]
        # At the crown all turns from water to fat; in a swap the pattern within the slice is reversed as well.
        if here.size > _FEWEST and _opposed(here, there) and _opposed(here - here.mean(), there - there.mean()):
            sign = -sign
        signs[z], below = sign, decay * below + sign * plane
    return signs


def _opposed(one: Array, other: Array) -> bool:
    return bool(one @ other < _REVERSAL * np.linalg.norm(one) * np.linalg.norm(other))
