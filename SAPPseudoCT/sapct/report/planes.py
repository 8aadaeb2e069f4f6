"""Which planes to show, and which way up."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sapct.findings import Point
from sapct.image import IDENTITY, Array, Grid, Image


@dataclass(frozen=True)
class View:
    """A radiological view. Axes are the patient's: 0, 1, 2 for x, y, z."""

    normal: int
    across: int
    upright: int
    letters: str
    """The orientation letters at the left, right, top and bottom."""

    def cut(self, image: Image, at: Point) -> Array:
        """The plane nearest to a position; rows run along `upright`."""
        axis = 2 - self.normal
        return np.moveaxis(image.array, axis, 0)[
            np.clip(round(image.grid.index(at)[axis]), 0, image.grid.shape[axis] - 1)
        ]


AXIAL, CORONAL, SAGITTAL = THREE_PLANES = View(2, 0, 1, "RLAP"), View(1, 0, 2, "RLSI"), View(0, 1, 2, "APSI")


def bounds(grid: Grid) -> Array:
    """The outer faces of the voxels, as [axis, (low, high)]."""
    if not np.allclose(grid.direction, IDENTITY, atol=1e-4):
        raise ValueError(f"pictures need a grid along the patient's axes, not one with direction {grid.direction}")
    return np.array(grid.centre)[:, None] + np.outer(grid.extent, (-0.5, 0.5))


def middle(mask: Image) -> Point:
    """The centre of a mask, moved sideways into it if it falls in a gap, as between two thighs."""
    if not mask.array.any():
        return mask.grid.centre
    areas = mask.array.sum((1, 2))
    z = np.searchsorted(np.cumsum(areas), areas.sum() / 2)
    plane = mask.array[z]
    y, x = np.rint(ndimage.center_of_mass(plane)).astype(int)
    depth = ndimage.distance_transform_edt(np.pad(plane, 1), mask.grid.voxel_mm[1:])[1:-1, 1:-1]
    if depth[y, x] < depth.max() / 2:
        y, x = np.unravel_index(depth.argmax(), depth.shape)
    return mask.grid.point((z, y, x))


def through(mask: Image) -> Point:
    """The point where the axial, coronal and sagittal planes that show most of a mask intersect."""
    if not mask.array.any():
        return mask.grid.centre
    index = []
    for others, spacing in zip([(1, 2), (0, 2), (0, 1)], mask.grid.voxel_mm, strict=True):
        areas = mask.array.sum(others).astype(float)
        # Smoothing prefers a plane through the middle of a bone to one that grazes its cortex.
        index.append(np.argmax(ndimage.gaussian_filter1d(areas, 10 / spacing, mode="constant") * (areas > 0)))
    return mask.grid.point(index)
