"""How far to trust the result: for each voxel, by region, and for the patient.

The limits were set on patients whom the network had not seen, and on libraries of the wrong region.
"""

import numpy as np

from sapct.findings import Finding
from sapct.image import Array, Grid, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import regions
from sapct.numerics.resampling import regrid
from sapct.synthesis.bone_quality import graded
from sapct.synthesis.fusion import Fused
from sapct.synthesis.methods.sap_plus.inference import Opinion

_ERROR_SCALE = 1.35
_NEAR_BONE_MM, _NEAR_BONE_HU = 3.0, 220.0
_AGREEMENT_WEIGHT = 0.25
_LIMITS = (0.57, 0.8)
_REGION_MM, _REGION_SIGMA_MM = 6.0, 12.0
_SOME_BONE, _DOUBTFUL_DICE, _SMALLEST_REGION_ML = 0.04, 0.55, 15.0


def uncertainty(found: Opinion, grid: Grid) -> Array:
    """The network's own expected error, widened for new patients, and more so near bone, whose edge may be off."""
    near_bone = blur(found.bone, _NEAR_BONE_MM / grid.voxel_mm)
    return np.sqrt(np.square(np.float32(_ERROR_SCALE) * found.error) + np.float32(_NEAR_BONE_HU**2) * near_bone)


def bone_quality(chance: Array, bone: Array, alone: Array, of_atlases: Array | None) -> float:
    """From 0 to 1, like a Dice coefficient.

    It is mostly the Dice of `bone` that the probabilities `chance` lead one to expect. The rest is the agreement of
    two independent opinions: the network's without atlases, and the atlases' without the network.
    """
    expected = 2 * float(chance[bone].sum()) / max(np.count_nonzero(bone) + float(chance.sum()), 1)
    if of_atlases is None:
        return expected
    agreement = 2 * float((alone * of_atlases).sum()) / max(float((alone**2 + of_atlases**2).sum()), 1)
    return (1 - _AGREEMENT_WEIGHT) * expected + _AGREEMENT_WEIGHT * agreement


def bone_findings(found: Opinion, alone: Opinion, fused: Fused | None, bone: Array, body: Image) -> list[Finding]:
    """What sets the verdict on bone, and the places to look at."""
    inside = body.array
    chance, of_atlases = found.bone[inside], fused.bone[inside] if fused else None
    quality = bone_quality(chance, bone[inside], alone.bone[inside], of_atlases)
    overall = graded(quality, _LIMITS, float(chance.sum()) * body.grid.voxel_ml)
    return [overall, *_doubtful_regions(body.like(found.bone * inside))]


def _doubtful_regions(chance: Image) -> list[Finding]:
    """Where there is some bone, and the Dice to be expected nearby is low."""
    grid = chance.grid.no_finer_than(_REGION_MM)
    share, square = (regrid(chance.like(chance.array**power), grid, _REGION_SIGMA_MM).array for power in (1, 2))
    doubtful = Image((share > _SOME_BONE) & (square < _DOUBTFUL_DICE * share), grid)
    message = "In a region of {:.0f} ml the network is unsure what is bone."
    return regions("doubtful-region", message, doubtful, _SMALLEST_REGION_ML)
