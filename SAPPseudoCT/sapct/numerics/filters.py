"""Separable linear filters: blur and box mean.

Each is a banded matrix along each axis, so one kernel serves all. scipy.ndimage does the same on one core, in double
precision and without SIMD, which made it the larger part of a run.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from sapct.image import Array
from sapct.numerics.parallel import kernel, split

Band = tuple[Array, Array, Array]
"""For each output index: the first input index, the number of inputs, and their weights."""


def blur(array: Array, sigma: ArrayLike, out: Array | None = None) -> Array:
    """Gaussian mean with `sigma` in voxels (z, y, x), over the part of the kernel that is inside the array."""
    sigmas = np.broadcast_to(sigma, 3).tolist()
    return apply_bands(array, [gaussian_band(n, n, 0.0, 1.0, s) for n, s in zip(array.shape, sigmas, strict=True)], out)


def box_mean(array: Array, width: ArrayLike) -> Array:
    """Mean in a box `width` voxels wide (z, y, x). Voxels that the box cuts count by their share."""
    return apply_bands(
        array, [_box(n, w) for n, w in zip(array.shape, np.broadcast_to(width, 3).tolist(), strict=True)]
    )


@lru_cache(maxsize=256)
def gaussian_band(inputs: int, outputs: int, first: float, step: float, sigma: float) -> Band:
    """A Gaussian blur followed by linear interpolation at the input positions first, first + step, …"""
    index = np.arange(inputs)
    distance = np.abs(index[:, None] - index)
    weights = np.exp(-0.5 * (distance / max(sigma, 1e-3)) ** 2) * (distance <= 3 * sigma + 0.5)
    weights /= weights.sum(1, keepdims=True)
    position = np.clip(np.round(first + step * np.arange(outputs), 6), 0, inputs - 1)
    below = position.astype(int)
    share = (position - below)[:, None]
    return _band((1 - share) * weights[below] + share * weights[np.minimum(below + 1, inputs - 1)])


@lru_cache(maxsize=64)
def _box(count: int, width: float) -> Band:
    index = np.arange(count)
    weights = np.clip(max(width, 1) / 2 + 0.5 - np.abs(index[:, None] - index), 0, 1)
    return _band(weights / weights.sum(1, keepdims=True))


def _band(matrix: Array) -> Band:
    used = matrix > 0
    first, length = used.argmax(1), used.sum(1)
    columns = np.minimum(first[:, None] + np.arange(length.max()), matrix.shape[1] - 1)
    return first, length, np.take_along_axis(matrix, columns, 1).astype(np.float32)


def apply_bands(array: Array, bands: list[Band], out: Array | None = None) -> Array:
    out = np.empty([len(band[0]) for band in bands], np.float32) if out is None else out
    split(_filter_planes, len(out), np.ascontiguousarray(array, np.float32), out, *bands)
    return out


@kernel
def _filter_planes(
    start: int, stop: int, source: Array, out: Array, along_z: Band, along_y: Band, along_x: Band
) -> None:
    depth, height, width = source.shape
    _, rows, columns = out.shape
    planes = source.reshape(depth, height * width)
    plane = np.empty((height, width), np.float32)
    row = np.empty(width, np.float32)
    turned = np.empty((width, rows), np.float32)
    column = np.empty(rows, np.float32)
    for z in range(start, stop):
        _combine(planes, along_z, z, plane.reshape(height * width))
        for y in range(rows):
            _combine(plane, along_y, y, row)
            for x in range(width):
                turned[x, y] = row[x]
        # Transposed, the x axis too is a sum of whole rows, which vectorises.
        for x in range(columns):
            _combine(turned, along_x, x, column)
            for y in range(rows):
                out[z, y, x] = column[y]


@kernel
def _combine(rows: Array, band: Band, index: int, out: Array) -> None:
    first, length, weights = band[0][index], band[1][index], band[2]
    weight = weights[index, 0]
    for i in range(len(out)):
        out[i] = weight * rows[first, i]
    for tap in range(1, length):
        weight = weights[index, tap]
        for i in range(len(out)):
            out[i] += weight * rows[first + tap, i]
