"""Landmarks of an MR's intensity scale, which has no unit."""

import numpy as np

from sapct.image import Array

SOFT_TISSUE = 1000.0
"""The soft-tissue signal of a preprocessed MR."""
_MOST_VALUES = 400_000


def thinned(values: Array) -> Array:
    """A regular subsample of the values, large enough for quantiles and histograms."""
    values = values.ravel()
    return values[:: (values.size // _MOST_VALUES) | 1]


def soft_tissue_level(values: Array) -> float:
    """About the signal of muscle: the lower quartile of all that is clearly brighter than air.

    Otsu's threshold would do for a body in air, but in a cropped image it parts muscle from fat instead.
    """
    values = thinned(values)
    signal = values[values > 0]
    if not signal.size:
        return 1.0
    return float(np.quantile(signal[signal > 0.15 * np.quantile(signal, 0.98)], 0.25))


def noise_level(array: Array, mask: Array) -> float:
    """The noise's standard deviation, from the median difference between neighbours."""
    pairs = mask[..., 1:] & mask[..., :-1]
    if not pairs.any():
        return 0.0
    return float(np.median(np.abs(thinned(np.diff(array)[pairs])))) * 1.4826 / 2**0.5
