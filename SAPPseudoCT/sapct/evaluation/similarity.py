"""PSNR, SSIM and multi-scale SSIM inside a mask, as the SynthRAD challenges of 2023 and 2025 define them."""

import math

import numpy as np

from sapct.image import Array
from sapct.numerics.masks import bounding_box
from sapct.numerics.parallel import kernel, split

SSIM_RADIUS = 3

_WIDTH, _FITTING = 2 * SSIM_RADIUS + 1, slice(SSIM_RADIUS, -SSIM_RADIUS)
_C1, _C2 = np.float32(0.01**2), np.float32(0.03**2)
_LOWEST_HU, _HIGHEST_HU = -1024.0, 3000.0
_RANGE = _HIGHEST_HU - _LOWEST_HU
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_LEAST_SIDE = 97  # the window then fits at the fifth scale


def psnr(reference: Array, candidate: Array, mask: Array) -> float | None:
    """Peak signal-to-noise ratio in dB; None for an empty mask, and for equal images."""
    planes = zip(reference, candidate, mask, strict=True)
    total = sum(np.square(_scaled(b[inside]) - _scaled(a[inside])).sum(dtype=np.float64) for a, b, inside in planes)
    return -10 * math.log10(total / np.count_nonzero(mask)) if total else None


def ssim(reference: Array, candidate: Array, mask: Array) -> float | None:
    """Structural similarity (Wang et al. 2004) in a uniform 7³ window; None if no masked voxel's window fits."""
    return _mean_ssim(reference, candidate, mask, is_hu=True)


def ms_ssim(reference: Array, candidate: Array, mask: Array) -> float | None:
    """SynthRAD2025's multi-scale SSIM. It depends on the whole grid, so the arrays must not be cropped.

    None if the mask has no voxel left at some scale.
    """
    a, b, lacking = reference, candidate, [max(_LEAST_SIDE - n, 0) for n in mask.shape]
    if any(lacking):
        a, b, mask = (np.pad(one, [(n // 2, n - n // 2) for n in lacking], "edge") for one in (a, b, mask))
    product = 1.0
    for scale, weight in enumerate(_SCALE_WEIGHTS):
        # The challenge weighs luminance at every scale, and not only at the coarsest as Wang et al. (2003) do.
        if (mean := _mean_ssim(a, b, mask, weight, is_hu=not scale)) is None:
            return None
        product *= min(mean, 1)
        a, b = (_halved(one, mask, is_hu=not scale) for one in (a, b))
        mask = mask[::2, ::2, ::2]
    return product


def _halved(values: Array, mask: Array, *, is_hu: bool) -> Array:
    """The mean of every other voxel and the one before it, which beyond the edge is 0."""
    out = np.zeros([(n + 1) // 2 for n in values.shape], np.float32)
    for z, plane in enumerate(values[: 2 * len(out) - 1]):
        plane = np.pad(_scaled(plane) * mask[z] if is_hu else plane, (1, 0))
        plane = plane[:-1:2] + plane[1::2]
        out[(z + 1) // 2] += (plane[:, :-1:2] + plane[:, 1::2]) / 8
    return out


def _mean_ssim(a: Array, b: Array, mask: Array, power: float = 1, *, is_hu: bool) -> float | None:
    """Over the masked voxels whose window fits. With a `power`, of the values above 0 raised to it."""
    box = bounding_box(mask, SSIM_RADIUS)
    a, b, mask = a[box], b[box], mask[box]
    if min(mask.shape) < _WIDTH:
        return None

    def of_planes(start: int, stop: int) -> tuple[float, int]:
        window, total, count = np.empty((4, _WIDTH, *mask.shape[1:]), np.float32), 0.0, 0
        for z in range(start, stop + _WIDTH - 1):
            one, other = (_scaled(image[z]) * mask[z] if is_hu else image[z] for image in (a, b))
            for planes, values in zip(window, (one, other, one * other, one * one + other * other), strict=True):
                planes[z % _WIDTH] = values
            if z >= start + _WIDTH - 1:
                found = _local_ssim(window)[mask[z - SSIM_RADIUS, _FITTING, _FITTING]]
                total += float((found if power == 1 else np.maximum(found, 0) ** power).sum(dtype=np.float64))
                count += len(found)
        return total, count

    total, count = np.sum(split(of_planes, len(mask) - _WIDTH + 1), 0)
    return float(total / count) if count else None


@kernel
def _local_ssim(window: Array) -> Array:
    """In the middle one of seven planes of a, b, ab and a² + b²."""
    _, _, rows, columns = window.shape
    out = np.empty((rows - _WIDTH + 1, columns - _WIDTH + 1), np.float32)
    deep = np.zeros((4, rows, columns), np.float32)
    line, means = np.empty(columns, np.float32), np.empty((4, out.shape[1]), np.float32)
    for term in range(4):
        for z in range(_WIDTH):
            for y in range(rows):
                _add(window[term, z, y], deep[term, y])
    for y in range(len(out)):
        means[:] = 0
        for term in range(4):
            line[:] = 0
            for step in range(_WIDTH):
                _add(deep[term, y + step], line)
            for step in range(_WIDTH):
                _add(line[step:], means[term])
        share, unbiased = np.float32(1 / _WIDTH**3), np.float32(_WIDTH**3 / (_WIDTH**3 - 1))
        for x in range(out.shape[1]):
            mean_a, mean_b = share * means[0, x], share * means[1, x]
            product, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
            covariance, variances = (
                unbiased * (share * means[2, x] - product),
                unbiased * (share * means[3, x] - squares),
            )
            luminance = (product + product + _C1) / (squares + _C1)
            out[y, x] = luminance * (covariance + covariance + _C2) / (variances + _C2)
    return out


@kernel
def _add(values: Array, total: Array) -> None:
    for n in range(len(total)):
        total[n] += values[n]


def _scaled(hu: Array) -> Array:
    """The challenge's range of HU as 0 to 1."""
    return (hu.astype(np.float32, copy=False).clip(_LOWEST_HU, _HIGHEST_HU) - _LOWEST_HU) / _RANGE
