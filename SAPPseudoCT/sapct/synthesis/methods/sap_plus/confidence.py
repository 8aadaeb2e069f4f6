"""How far to trust the result: for each voxel, by region, and for the patient.

The limits were set on patients whom the network had not seen, and on libraries of the wrong region.
"""

from functools import reduce

import numpy as np

from sapct.findings import Finding
from sapct.image import Array, Grid, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import regions
from sapct.numerics.resampling import regrid
from sapct.synthesis.bone_quality import fit_at_bone, graded
from sapct.synthesis.fusion import Fused
from sapct.synthesis.methods.sap_plus.inference import Opinion

_ERROR_SCALE = 1.35
_NEAR_BONE_MM, _NEAR_BONE_HU = 3.0, 400.0
_SCANS_END_MM, _AT_SCANS_END = 8.0, 2.0
_SUPPORT_WITHOUT_ATLASES = 0.68
_LIMITS = (0.57, 0.77)
_REGION_MM, _REGION_SIGMA_MM = 6.0, 12.0
_SOME_BONE, _DOUBTFUL_DICE, _SMALLEST_REGION_ML = 0.04, 0.55, 15.0


def uncertainty(found: Opinion, other_bone: Array, grid: Grid) -> Array:
    """The network's own expected error, widened for new patients, and more so where bone may be off or missed.

    That is around the bone of any opinion, and most of all where the scan ends, since a cut bone is hard to know.
    """
    sigma = _NEAR_BONE_MM / grid.voxel_mm
    doubt = blur(np.maximum(found.bone, other_bone), sigma) * (1 - blur(found.bone, sigma))
    depths = (np.minimum(np.arange(n), np.arange(n)[::-1]) + 0.5 for n in grid.shape)
    ends = (
        np.exp(-depth * mm / _SCANS_END_MM, dtype=np.float32) for depth, mm in zip(depths, grid.voxel_mm, strict=True)
    )
    hu = _NEAR_BONE_HU * (1 + _AT_SCANS_END * reduce(np.maximum, np.ix_(*ends)))
    return np.sqrt(np.square(np.float32(_ERROR_SCALE) * found.error) + np.square(hu) * np.maximum(doubt, 0))


def bone_quality(chance: Array, bone: Array, support: float) -> float:
    """From 0 to 1. Half is the Dice of `bone` that the probabilities `chance` lead one to expect.

    A network is often sure of what it has never seen, so the other half is the atlases' `support`.
    """
    expected = 2 * float(chance[bone].sum()) / max(np.count_nonzero(bone) + float(chance.sum()), 1)
    return (expected + max(support, 0)) / 2


def agreement(one: Array, other: Array) -> float:
    """The soft Dice of two maps of probability."""
    return 2 * float((one * other).sum()) / max(float((one**2 + other**2).sum()), 1)


def bone_finding(found: Opinion, alone: Opinion, fused: Fused | None, bone: Array, body: Image) -> Finding:
    """What sets the verdict on bone."""
    inside = body.array
    chance, support = found.bone[inside], _SUPPORT_WITHOUT_ATLASES
    if fused:
        fit = fit_at_bone(body.like(found.bone), inside, fused)
        support = (fit + agreement(alone.bone[inside], fused.bone[inside])) / 2
    quality = bone_quality(chance, bone[inside], support)
    return graded(quality, _LIMITS, float(chance.sum()) * body.grid.voxel_ml)


def doubtful_regions(chance: Image) -> list[Finding]:
    """Where there is some bone, and the Dice to be expected nearby is low."""
    grid = chance.grid.no_finer_than(_REGION_MM)
    share, square = (regrid(chance.like(chance.array**power), grid, _REGION_SIGMA_MM).array for power in (1, 2))
    doubtful = Image((share > _SOME_BONE) & (square < _DOUBTFUL_DICE * share), grid)
    message = "In a region of {:.0f} ml the network is unsure what is bone."
    return regions("doubtful-region", message, doubtful, _SMALLEST_REGION_ML)
