"""PSNR, SSIM and multi-scale SSIM inside a mask, as the SynthRAD challenges of 2023 and 2025 define them."""

import math

import numpy as np
from scipy import ndimage

from sapct.image import Array
from sapct.numerics.masks import bounding_box

SSIM_RADIUS = 3

_LOWEST_HU, _HIGHEST_HU = -1024.0, 3000.0
_RANGE = _HIGHEST_HU - _LOWEST_HU
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_LEAST_SIDE = 97  # the window then fits at the fifth scale


def psnr(reference: Array, candidate: Array, mask: Array) -> float | None:
    """Peak signal-to-noise ratio in dB; None for an empty mask, and for equal images."""
    error = _scaled(candidate[mask]) - _scaled(reference[mask])
    return -10 * math.log10(np.square(error).mean(dtype=np.float64)) if error.any() else None


def ssim(reference: Array, candidate: Array, mask: Array) -> float | None:
    """Structural similarity (Wang et al. 2004) in a uniform 7³ window; None if no masked voxel's window fits."""
    values = _local_ssim(_scaled(reference) * mask, _scaled(candidate) * mask, mask)
    return None if values is None else float(np.multiply(*values).mean(dtype=np.float64))


def ms_ssim(reference: Array, candidate: Array, mask: Array) -> float | None:
    """SynthRAD2025's multi-scale SSIM. It depends on the whole grid, so the arrays must not be cropped.

    None if the mask has no voxel left at some scale.
    """
    lacking = [max(_LEAST_SIDE - n, 0) for n in mask.shape]
    padding = [(n // 2, n - n // 2) for n in lacking]
    a, b, mask = (np.pad(one, padding, "edge") for one in (_scaled(reference) * mask, _scaled(candidate) * mask, mask))
    product = 1.0
    for weight in _SCALE_WEIGHTS:
        box = bounding_box(mask, SSIM_RADIUS)
        if (values := _local_ssim(a[box], b[box], mask[box])) is None:
            return None
        # The challenge weighs luminance at every scale, and not only at the coarsest as Wang et al. (2003) do.
        product *= min(float((np.maximum(np.multiply(*values), 0) ** weight).mean(dtype=np.float64)), 1)
        a, b, mask = _halved(a), _halved(b), mask[::2, ::2, ::2]
    return product


def _halved(values: Array) -> Array:
    """The mean of every other voxel and the one before it, which beyond the edge is 0."""
    for _ in range(3):
        halved = values[::2] / 2
        halved[1:] += values[1::2][: len(halved) - 1] / 2
        values = halved.transpose(1, 2, 0)
    return np.ascontiguousarray(values)


def _local_ssim(a: Array, b: Array, mask: Array) -> tuple[Array, Array] | None:
    """The luminance term, and that of contrast and structure, at each masked voxel whose window fits."""
    width = 2 * SSIM_RADIUS + 1
    fitting = (slice(SSIM_RADIUS, -SSIM_RADIUS),) * 3
    centres = mask[fitting]
    if not centres.any():
        return None

    def local_mean(values: Array) -> Array:
        return ndimage.uniform_filter(values, width)[fitting][centres]

    mean_a, mean_b = local_mean(a), local_mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    unbiased = width**3 / (width**3 - 1)
    covariance = unbiased * (local_mean(a * b) - product)
    variances = unbiased * (local_mean(a * a + b * b) - squares)
    return (2 * product + 0.01**2) / (squares + 0.01**2), (2 * covariance + 0.03**2) / (variances + 0.03**2)


def _scaled(hu: Array) -> Array:
    """The challenge's range of HU as 0 to 1."""
    return (hu.astype(np.float32, copy=False).clip(_LOWEST_HU, _HIGHEST_HU) - _LOWEST_HU) / _RANGE
