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
    split(_filter_planes, len(out), np.ascontiguousarray(array, np.float32), out, *bands, _rim(bands[2]))
    return out


def _rim(band: Band) -> int:
    """Within so many outputs of either end, the band is not one kernel that slides by one input; −1 if nowhere."""
    first, _, weights = band
    rim = weights.shape[1] // 2
    inner = slice(rim, len(first) - rim)
    slides = 4 * rim < len(first) and (np.diff(first[inner]) == 1).all() and (band[1][inner] == weights.shape[1]).all()
    return rim if slides and (weights[inner] == weights[rim]).all() else -1


@kernel
def _filter_planes(
    start: int, stop: int, source: Array, out: Array, along_z: Band, along_y: Band, along_x: Band, rim: int
) -> None:
    _, height, width = source.shape
    _, rows, columns = out.shape
    voxels, (first, length, weights) = source.ravel(), along_x
    plane, row = np.empty(height * width, np.float32), np.empty(width, np.float32)
    turned, column = np.empty(width * rows, np.float32), np.empty(rows, np.float32)
    for z in range(start, stop):
        _combine(voxels, len(plane), along_z, z, plane)
        for y in range(rows):
            _combine(plane, width, along_y, y, row)
            if rim < 0:
                for x in range(width):
                    turned[x * rows + y] = row[x]
                continue
            _combine(row, 1, along_x, rim, out[z, y, rim : columns - rim])
            for edge in range(2 * rim):
                x, total = edge if edge < rim else columns - 2 * rim + edge, np.float32(0)
                for tap in range(length[x]):
                    total += weights[x, tap] * row[np.uint64(first[x] + tap)]
                out[z, y, x] = total
        # Transposed, any band along x is a sum of whole rows too, which vectorises.
        for x in range(columns if rim < 0 else 0):
            _combine(turned, rows, along_x, x, column)
            for y in range(rows):
                out[z, y, x] = column[y]


@kernel
def _combine(values: Array, stride: int, band: Band, index: int, out: Array) -> None:
    """A weighted sum of rows that begin `stride` apart. Four at a time spare most passes over `out`."""
    first, length, w = band[0][index], band[1][index], band[2][index]
    out[:] = 0
    for tap in range(0, length - 3, 4):
        a = values[(first + tap) * stride :]
        b, c, d = a[stride:], a[2 * stride :], a[3 * stride :]
        wa, wb, wc, wd = w[tap], w[tap + 1], w[tap + 2], w[tap + 3]
        for i in range(len(out)):
            out[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for tap in range(length // 4 * 4, length):
        a, wa = values[(first + tap) * stride :], w[tap]
        for i in range(len(out)):
            out[i] += wa * a[i]
