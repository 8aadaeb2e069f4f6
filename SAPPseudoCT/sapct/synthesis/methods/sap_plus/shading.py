"""The shading that N4 leaves, as near a surface coil. The network tells fat from marrow by small differences."""

import numpy as np

from sapct.image import Array, Grid, Image
from sapct.numerics.resampling import regrid

_SAMPLE_MM, _FIELD_MM = 4.0, 10.0
_SIGMAS_MM = (40, 40, 25, 25, 15, 15, 15, 15)  # from coarse to fine, or a shaded muscle would be taken for fat
_TISSUE = 0.35
_FIRST_LEVELS = (0.15, 0.9)  # quantiles
_SPREAD, _NEITHER, _DAMPING = 0.16, 0.15, 0.01
_LEAST_CONTRAST = 0.3


def muscle_signal(mr: Image, body: Array) -> Array:
    """The signal that muscle would have at each voxel of an MR whose soft tissue is near 1.

    Expectation–maximisation fits two levels, muscle and fat, and a smooth gain. A voxel near neither has no say.
    """
    step = np.maximum(np.round(_SAMPLE_MM / mr.grid.voxel_mm), 1).astype(int)
    some = tuple(slice(None, None, n) for n in step)
    signal = mr.array[some]
    grid = Grid(signal.shape[::-1], tuple((step * mr.grid.voxel_mm)[::-1].tolist()), mr.grid.origin)
    tissue, coarse = body[some] & (signal > _TISSUE), grid.no_finer_than(_FIELD_MM)
    if not tissue.any():
        return np.ones_like(mr.array)
    logs, gain = np.log(np.maximum(signal, np.float32(_TISSUE))), np.zeros_like(signal)
    levels = np.quantile(logs[tissue], _FIRST_LEVELS).astype(np.float32).reshape(2, 1, 1, 1)
    for sigma_mm in _SIGMAS_MM:
        levels[0] = np.minimum(levels[0], levels[1] - _LEAST_CONTRAST)
        misfits = logs - gain - levels
        shares = np.exp(-np.square(misfits / np.float32(_SPREAD)) / 2) * tissue
        shares /= shares.sum(0) + np.float32(_NEITHER)
        total, weight = (
            regrid(Image(part.sum(0), grid), coarse, sigma_mm).array for part in (shares * (logs - levels), shares)
        )
        field = Image(total / (weight + np.float32(_DAMPING)), coarse)
        gain = regrid(field, grid, 0).array
        levels += (shares * misfits).sum((1, 2, 3), keepdims=True) / (shares.sum((1, 2, 3), keepdims=True) + 1)
    return regrid(field.like(np.exp(field.array + levels[0])), mr.grid, 0).array
