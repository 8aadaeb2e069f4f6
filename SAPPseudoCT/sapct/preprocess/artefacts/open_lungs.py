"""Lungs that the field of view cuts open at a corner of the image, where the body contour takes them for outside air.

Seen from the air a body is convex and lined with subcutaneous fat. Seen from a lung it is concave, and mostly muscle.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from sapct.image import Array
from sapct.numerics.masks import IN_PLANE, components, dilate, erode

_NECK_MM = 8.0  # the radius of the airways, which join the lungs to the room
_SMALLEST_CORE_ML = 15.0
_WALL_MM = 5.0
_PADDING = 0.01  # of the soft-tissue signal
_MOST_SLICES = 16
_LEAST_HOLLOW, _MORE_IF_FAT = 0.08, 0.2


def open_lungs(solid: Array, signal: Array, voxel: Array) -> Array:
    """The lung that lies outside a body mask. `signal` is the MR, with soft tissue at 1."""
    # Zeros pad an oblique or a stitched scan, and would join a lung to the air around the end of the chest wall.
    outside = ~solid & (signal > _PADDING)
    labels, sizes = components(erode(outside, _NECK_MM, voxel))
    lungs = np.zeros_like(solid)
    if not solid.any():
        return lungs
    fat = max(float(np.quantile(signal[solid], 0.95)), 1.5)
    for label in np.flatnonzero(sizes * voxel.prod() / 1000 >= _SMALLEST_CORE_ML):
        core = labels == label
        hollow, wall = _surroundings(core, solid, signal, voxel)
        if hollow > _LEAST_HOLLOW + _MORE_IF_FAT * max(wall - 1, 0) / (fat - 1):
            lungs |= core
    if not lungs.any():
        return lungs
    air = dilate((labels > 0) & ~lungs, _NECK_MM + voxel.max(), voxel)
    steps = round(4 * _NECK_MM / voxel.min())
    return ndimage.binary_dilation(lungs, iterations=steps, mask=outside & ~air)


def _surroundings(core: Array, solid: Array, signal: Array, voxel: Array) -> tuple[float, float]:
    """The share of a space that lies within the convex hull of its wall in each slice, and that wall's peak signal."""
    heights = np.flatnonzero(core.any((1, 2)))
    heights = heights[:: len(heights) // _MOST_SLICES + 1]
    core, solid = core[heights], solid[heights]
    space = ndimage.binary_propagation(core, IN_PLANE, ~solid & (signal[heights] > _PADDING))
    walls = ndimage.binary_dilation(space, IN_PLANE) & solid
    within = 0
    for plane, wall in zip(space, walls, strict=True):
        if wall.sum() > 3:
            faces = ConvexHull(np.argwhere(wall), qhull_options="QJ").equations
            within += (np.argwhere(plane) @ faces[:, :2].T + faces[:, 2] <= 0).all(1).sum()
    peaks = ndimage.maximum_filter(signal[heights], (1, *(2 * np.maximum(_WALL_MM // voxel[1:], 1).astype(int) + 1)))[
        walls
    ]
    return within / space.sum(), float(np.median(peaks)) if peaks.size else 0.0
