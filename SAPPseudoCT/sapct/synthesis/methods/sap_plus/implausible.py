"""Where the network's bone is not believed. It sees only a hand's width of the body, and the atlases see all of it."""

import numpy as np
from scipy import ndimage

from sapct.image import Array, Grid, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import bounding_box, components, dilate
from sapct.preprocess.lungs import between_and_below
from sapct.synthesis.fusion import Fused

_BELOW_LUNGS_MM = 350.0
_SOME_BONE, _ATLAS_BONE, _MISFIT_MM = 0.3, 0.5, 6.0
_BETWEEN_RIBS_MM = 25.0
_SKELETON_ML, _SPECK_ML = 10.0, 4.0
_SURE, _LEAST_AGREEMENT, _HEIGHT_MM = 0.9, 0.5, 30.0
_HINT, _HINT_MM = 0.08, 3.0


def implausible(chance: Array, alone: Array, fused: Fused, lungs: Image) -> Array:
    """`chance` is the probability of bone with the atlases, and `alone` that without."""
    voxel = lungs.grid.voxel_mm
    unsuggested = blur(np.maximum(alone, fused.bone), _HINT_MM / voxel) < _HINT
    return (unsuggested | _in_viscera(chance, fused, lungs)) if lungs.array.any() else unsuggested


def _in_viscera(chance: Array, fused: Fused, lungs: Image) -> Array:
    """Heart and bowel: in the trunk, away from the atlases' bones. Not at heights where the atlases lie wrongly."""
    voxel = lungs.grid.voxel_mm
    trunk = between_and_below(lungs, _BELOW_LUNGS_MM)
    # What is left of contrast agent, or a stent, lies apart from an atlas's skeleton.
    skeleton = _large(fused.bone > _SOME_BONE, _SKELETON_ML, lungs.grid) & (fused.bone > _ATLAS_BONE)
    # The atlases' ribs may lie between the patient's.
    near_bone = dilate(skeleton, _MISFIT_MM, voxel * (_MISFIT_MM / _BETWEEN_RIBS_MM, 1, 1))
    sure = (chance > _SURE) & trunk
    agreed, found = (
        ndimage.gaussian_filter1d(one.sum((1, 2), float), _HEIGHT_MM / voxel[0]) for one in (sure & near_bone, sure)
    )
    heights = (agreed > _LEAST_AGREEMENT * found) & trunk.any((1, 2))
    specks = ~_large(chance > _SOME_BONE, _SPECK_ML, lungs.grid)
    specks[bounding_box(lungs.array)[0].start :] = False  # higher up, they are pieces of ribs and of the larynx
    return (trunk | specks) & ~near_bone & (fused.asm > 0) & heights[:, None, None]


def _large(mask: Array, least_ml: float, grid: Grid) -> Array:
    labels, sizes = components(mask)
    return (sizes * grid.voxel_ml >= least_ml)[labels]
