"""The bones of a CT with their marrow, apart from contrast agent, which is as dense."""

import numpy as np
from scipy import ndimage

from sapct.image import Array, Image
from sapct.numerics.filters import blur, box_mean
from sapct.numerics.masks import IN_PLANE, basins, components, dilate, erode

BLOOD_HU = 40.0
"""What takes the place of contrast agent."""

_DENSE_HU, _CORTEX_HU, _FAT_HU = 120.0, 200.0, -200.0
_ENHANCED_HU = (140.0, 700.0)
_EVEN, _SMALLEST_POOL_ML = 0.12, 2.0
_RIM_MM, _ABOVE_POOL_HU, _MOST_RIM = 6.0, 80.0, 0.4
_GAP_MM, _WIDEST_MARROW_MM2 = 3.0, 2500.0


def ct_skeleton(ct: Image) -> tuple[Array, Array]:
    """Masks of the bones with their marrow, and of contrast agent, in a CT on an upright grid without its couch."""
    hu, dense = ct.array, ct.array >= _DENSE_HU
    pools, pool_hu = _pools(ct)
    cortex = hu >= max(_CORTEX_HU, pool_hu + _ABOVE_POOL_HU)
    # A vessel may touch a bone. They part where the CT is least dense.
    if pools.any():
        dense &= basins(hu, np.where(pools, 2, cortex), dense) == 1
    bone = ndimage.binary_propagation(cortex, np.ones((3, 3, 3)), dense)
    agent = (hu >= _ENHANCED_HU[0]) & ~bone & pools.any()
    return _with_marrow(ct.like(bone)) & (hu > _FAT_HU) & ~agent, agent


def _pools(ct: Image) -> tuple[Array, float]:
    """Blood or urine with contrast agent, and its HU. It is even, as marrow can be, but has no denser cortex."""
    hu, voxel = ct.array, ct.grid.voxel_mm
    mean = box_mean(hu, 3)
    is_even = box_mean(hu * hu, 3) - mean * mean < np.square(_EVEN * mean)
    labels, sizes = components(is_even & (mean > _ENHANCED_HU[0]) & (mean < _ENHANCED_HU[1]))
    large = np.flatnonzero(sizes * ct.grid.voxel_ml > _SMALLEST_POOL_ML)
    if not large.size:
        return np.zeros(hu.shape, bool), 0.0
    levels = np.bincount(labels.ravel(), mean.ravel()) / np.maximum(sizes, 1)
    densest = ndimage.maximum_filter(blur(hu, 1 / voxel), 2 * np.maximum(np.rint(_RIM_MM / voxel), 2).astype(int) + 1)
    edge = np.isin(labels, large) & ~ndimage.binary_erosion(labels > 0, border_value=1)
    in_cortex = densest[edge] > levels[labels[edge]] + _ABOVE_POOL_HU / 2
    pools = large[ndimage.mean(in_cortex, labels[edge], large) < _MOST_RIM]
    return np.isin(labels, pools), float(np.average(levels[pools], weights=sizes[pools])) if pools.size else 0.0


def _with_marrow(bone: Image) -> Array:
    """With what the bone encloses in any of the three planes, unless that is as wide as the skull or the pelvis."""
    voxel = bone.grid.voxel_mm
    closed = erode(dilate(bone.array, _GAP_MM, voxel), _GAP_MM, voxel)
    filled = closed.copy()
    for axis in range(3):
        labels, sizes = components(~closed, np.moveaxis(IN_PLANE, 0, axis))
        is_marrow = sizes * voxel.prod() / voxel[axis] < _WIDEST_MARROW_MM2
        for side in {0, 1, 2} - {axis}:
            is_marrow[labels.take((0, -1), side)] = False
        filled |= is_marrow[labels]
    return filled
