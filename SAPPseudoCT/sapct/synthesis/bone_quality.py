"""The bone's predicted quality, which sets the verdict on bone."""

import numpy as np

from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.synthesis.fusion import Fused

_LEAST_BONE_ML = 2.0
_NEAR_BONE_MM = 4.0
_MOST_AGREEMENT = 0.7  # a few atlases, or one, agree with the result whether they are right or not
_MISFIT_MM, _THICK, _THIN_WEIGHT = 3.0, 0.7, 0.3
_LIMITS = (0.57, 0.71)


def graded(quality: float, limits: tuple[float, float], bone_ml: float) -> Finding:
    """Bone fails under the first limit, and passes from the second."""
    if bone_ml < _LEAST_BONE_ML:
        return Finding("bone-doubtful", "Hardly any bone was found. Check that there is none in view.")
    # Rounded down, or a quality could be said to lie below itself.
    message = f"The bone's predicted quality is {np.floor(round(100 * quality, 6)) / 100:.2f} out of 1"
    advice = "The library may lack this part of the body, or this MR contrast."
    if quality < limits[0]:
        return Finding("bone-unreliable", f"{message}, below {limits[0]:g}. {advice}")
    if quality < limits[1]:
        return Finding("bone-doubtful", f"{message}, below {limits[1]:g}. {advice}")
    return Finding("bone-quality", f"{message}.")


def fit_at_bone(bone: Image, body: Array, fused: Fused) -> float:
    """The atlases' LNCC in and around `bone` and their own."""
    near = blur(np.maximum(bone.array, fused.bone) * body, _NEAR_BONE_MM / bone.grid.voxel_mm)[body]
    return float(fused.fit[body] @ near) / max(float(near.sum()), 1)


def atlas_quality(bone: Image, body: Array, fused: Fused) -> float:
    """Two thirds are the atlases' fit at the bone; one third is the Dice of `bone` with their weighted vote.

    Thin bone, such as ribs, loses more overlap to the same misfit, so it counts for less.
    """
    votes = fused.bone * body
    agreement = 2 * float(votes[bone.array].sum()) / max(float(votes.sum()) + np.count_nonzero(bone.array), 1)
    quality = (2 * fit_at_bone(bone, body, fused) + min(agreement, _MOST_AGREEMENT)) / 3
    return max(quality - _THIN_WEIGHT * max(_THICK - _overlap_left(bone), 0), 0)


def _overlap_left(bone: Image) -> float:
    """The Dice of the bone with itself, after a random shift of a few millimetres."""
    blurred = blur(bone.array.astype(np.float32), _MISFIT_MM / bone.grid.voxel_mm)
    return float(blurred[bone.array].mean()) if bone.array.any() else 1.0


def judged_by_atlases(bone: Image, body: Array, fused: Fused) -> Finding:
    """For a method that has no measure of its own."""
    expected_ml = max(float(fused.bone[body].sum()), int(bone.array.sum())) * bone.grid.voxel_ml
    return graded(atlas_quality(bone, body, fused), _LIMITS, expected_ml)
