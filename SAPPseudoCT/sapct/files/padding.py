"""Padding: one value, outside the image's own range, in the voxels that were never measured."""

import numpy as np

from sapct.files.plausibility import is_hounsfield, sample
from sapct.image import Array

RINGING = 0.05
"""Of the bright signal: a magnitude image goes no further below zero."""

_LEAST_SHARE = 0.001
_LOWEST_TOP = 4095  # padding at the top is the largest value of 12 or 16 bits
_FEWEST_LEVELS = 16  # a label map or a map of tissue classes has fewer


def without_high_padding(voxels: Array, background: float) -> Array:
    """Replace a highest value that fills a corner and is far above all others, such as 65535."""
    top = voxels[tuple(slice(None, None, max(n - 1, 1)) for n in voxels.shape)].max()
    if top < _LOWEST_TOP or top < voxels.max():
        return voxels
    values = sample(voxels)
    rest = values[values < top]
    is_padding = _has_levels(rest) and top > 2 * np.quantile(rest, 0.999)
    return np.where(voxels == top, np.float32(background), voxels) if is_padding else voxels


def without_low_padding(voxels: Array) -> Array:
    """Raise the negative padding of an MR or a PET to its background."""
    low = voxels.min()
    if low >= 0:
        return voxels
    values = sample(voxels)
    rest = values[values > low]
    if not _has_levels(rest) or is_hounsfield(rest) or abs(values.mean()) < 0.01 * values.std() < 0.1:
        return voxels  # a CT, or an image that was normalised to zero mean and unit variance
    lowest, bright = rest.min(), np.quantile(rest, 0.98)
    dark = RINGING * bright
    is_padding = low < -bright or (low < -dark and rest.size < (1 - _LEAST_SHARE) * values.size)
    # Resampling leaves a rim of values between the padding and the air, but far fewer than there is air.
    if is_padding and np.count_nonzero(rest < -dark) <= np.count_nonzero(np.abs(rest) <= dark) / 2:
        return np.maximum(voxels, 0)
    return np.maximum(voxels, lowest) if lowest - low > bright - lowest else voxels


def _has_levels(values: Array) -> bool:
    return len(np.unique(values[:: max(values.size // 10_000, 1)])) >= _FEWEST_LEVELS
