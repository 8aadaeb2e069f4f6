"""When a scan is so large that its stages work on coarser voxels."""

import math

from sapct.image import Grid

_LARGE_VOXELS = 6_000_000  # about half of a whole body's working grid


def is_large(grid: Grid) -> bool:
    return math.prod(grid.size) > _LARGE_VOXELS
