"""The working grid: along the patient's axes, so that a slice is axial however the file is stored."""

import numpy as np

from sapct.image import Grid

_NEARLY = 0.95


def working_grid(grid: Grid, finest_mm: float) -> Grid:
    """An upright grid over the same region. A coarse enough upright input keeps its very voxels."""
    nearest_axis = np.abs(np.reshape(grid.direction, (3, 3))).argmax(1)
    spacing = np.take(grid.spacing, nearest_axis)
    # Resampling by a few per cent, there and back, would save nothing and would widen every bone.
    return grid.with_spacing(np.where(spacing < _NEARLY * finest_mm, finest_mm, spacing))
