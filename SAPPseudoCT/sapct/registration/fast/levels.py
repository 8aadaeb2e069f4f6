"""The images and node grids of one resolution level."""

import numpy as np

from sapct.image import Array, Grid, Image
from sapct.numerics.resampling import regrid


def coarser(image: Image, voxel_mm: float) -> Image:
    """The image with voxels of at least this size."""
    grid = image.grid.no_finer_than(voxel_mm)
    return image if grid.matches(image.grid) else regrid(image, grid)


def cells(grid: Grid, node_mm: float) -> tuple[Grid, Array]:
    """A grid with a node in the middle of each cell of whole voxels, and the cell's size in voxels (z, y, x)."""
    stride = np.maximum(np.round(node_mm / grid.voxel_mm), 1).astype(np.int64)
    size = -(-np.array(grid.shape) // stride)
    spacing = stride * grid.voxel_mm
    return Grid(tuple(size[::-1].tolist()), tuple(spacing[::-1].tolist()), grid.point((stride - 1) / 2)), stride
