"""Signal voids that go right through the chest wall, as at a port or at sternal wires.

Through such a breach the body contour runs into a lung, and takes all of it for outside air.
"""

import numpy as np
from scipy import ndimage

from sapct.image import Array
from sapct.numerics.masks import IN_PLANE, components, dilate, erode

_CLEARANCE_MM = 10.0
_SMALLEST_CAVITY_ML = 40.0
_RAYS, _MOST_FREE_RAYS = 24, 2
_BRIDGE_MM = 70.0  # the radius of the ball that is rolled over the opening
_WALL_MM = 32.0


def plugs(solid: Array, voxel: Array) -> Array:
    """A mask of the missing chest wall that would close each open cavity of a body mask."""
    cavities = _cavities(solid, voxel)
    if not cavities.any():
        return cavities
    margins = np.ceil(_BRIDGE_MM / voxel).astype(int) + 1
    padded = np.pad(np.pad(solid, [(margins[0],) * 2, (0, 0), (0, 0)], "edge"), [(0, 0), *np.c_[margins, margins][1:]])
    closed = erode(dilate(padded, _BRIDGE_MM, voxel), _BRIDGE_MM, voxel)[tuple(slice(n, -n) for n in margins)]
    hollow = ndimage.binary_fill_holes(closed, IN_PLANE) & ~solid
    steps = round(_WALL_MM / voxel.mean())
    shallow = ndimage.binary_dilation(~hollow & ~solid, iterations=steps, mask=~solid) & hollow
    deep = ndimage.binary_propagation(cavities & ~shallow, mask=hollow & ~shallow)
    # From the cavity outwards again, so that the folds of the skin nearby stay open.
    return ndimage.binary_dilation(deep, np.ones((3, 3, 3)), steps + 1, shallow) & shallow


def _cavities(solid: Array, voxel: Array) -> Array:
    """Large spaces that the body all but surrounds in their axial slices. The gap beside an arm is more open."""
    inner = ~dilate(solid, _CLEARANCE_MM, voxel)
    for axis in (1, 2):
        inner &= np.maximum.accumulate(solid, axis) & np.flip(np.maximum.accumulate(np.flip(solid, axis), axis), axis)
    z, y, x = np.nonzero(inner)
    along = np.arange(0, (voxel * solid.shape)[1:].max(), voxel[1:].min())[:, None]
    bordered, free = np.pad(solid, ((0, 0), (1, 1), (1, 1))), np.zeros(len(z), int)
    for angle in np.linspace(0, 2 * np.pi, _RAYS, endpoint=False):
        down, across = (np.rint(along * step).astype(int) + 1 for step in (np.sin(angle), np.cos(angle)) / voxel[1:])
        free += ~bordered.take(np.ravel_multi_index((z, y + down, x + across), bordered.shape, "clip")).any(0)
    inner[z, y, x] = free <= _MOST_FREE_RAYS
    labels, sizes = components(inner)
    return (sizes * voxel.prod() / 1000 >= _SMALLEST_CAVITY_ML)[labels]
