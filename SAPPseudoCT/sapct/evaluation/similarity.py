"""PSNR and SSIM inside a mask, as the SynthRAD2023 challenge defines them."""

import math

import numpy as np
from scipy import ndimage

from sapct.image import Array

SSIM_RADIUS = 3

_LOWEST_HU, _HIGHEST_HU = -1024.0, 3000.0
_RANGE = _HIGHEST_HU - _LOWEST_HU


def psnr(reference: Array, candidate: Array, mask: Array) -> float | None:
    """Peak signal-to-noise ratio in dB; None for an empty mask, and for equal images."""
    error = _scaled(candidate[mask]) - _scaled(reference[mask])
    return -10 * math.log10(np.square(error).mean(dtype=np.float64)) if error.any() else None


def ssim(reference: Array, candidate: Array, mask: Array) -> float | None:
    """Structural similarity (Wang et al. 2004) in a uniform 7³ window; None if no masked voxel's window fits."""
    width = 2 * SSIM_RADIUS + 1
    fitting = (slice(SSIM_RADIUS, -SSIM_RADIUS),) * 3
    centres = mask[fitting]
    if not centres.any():
        return None

    def local_mean(values: Array) -> Array:
        return ndimage.uniform_filter(values, width)[fitting][centres]

    a, b = _scaled(reference) * mask, _scaled(candidate) * mask
    mean_a, mean_b = local_mean(a), local_mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    unbiased = width**3 / (width**3 - 1)
    covariance = unbiased * (local_mean(a * b) - product)
    variances = unbiased * (local_mean(a * a + b * b) - squares)
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return float((luminance * structure).mean(dtype=np.float64))


def _scaled(hu: Array) -> Array:
    """The challenge's range of HU as 0 to 1."""
    return (hu.astype(np.float32, copy=False).clip(_LOWEST_HU, _HIGHEST_HU) - _LOWEST_HU) / _RANGE
