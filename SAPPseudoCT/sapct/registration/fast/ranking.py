"""A glance at an atlas, by translation alone: enough to tell which of hundreds are worth a rough fit."""

import numpy as np

from sapct.errors import RegistrationError
from sapct.image import Array, Image
from sapct.numerics.resampling import regrid
from sapct.registration.fast.poses import for_placing, voxel_for
from sapct.registration.fast.start import best_translation
from sapct.registration.pose import Pose

_FINEST_MM, _MOST_VOXELS = 12.0, 2500


def merits(fixed: Image, moving: Image) -> Array:
    """For each of the target's slices: the atlas's correlation in its best pose, or 0 where it does not reach.

    Soft tissue is 1 in both images.
    """
    heights = fixed.grid.origin[2] + fixed.grid.spacing[2] * np.arange(fixed.grid.size[2])
    voxel_mm = max(_FINEST_MM, voxel_for(_MOST_VOXELS, fixed, moving))
    fixed, moving = (regrid(one, one.grid.with_spacing(voxel_mm)) for one in for_placing(fixed, moving))
    try:
        shifts = [
            best_translation(fixed, Pose(side, turns)(moving), voxel_mm) for side in (False, True) for turns in range(4)
        ]
    except RegistrationError:
        return np.zeros(len(heights), np.float32)
    best = max(shifts, key=lambda one: one.score)
    is_reached = np.abs(heights + best.mm[0] - moving.grid.centre[2]) < moving.grid.extent[2] / 2
    return np.float32(best.correlation) * is_reached
