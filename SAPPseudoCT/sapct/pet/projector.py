"""Parallel projections of axial slices, as a scanner's direct planes give them.

A bin is a strip one pixel wide, and its value the mean of the line integrals within it. All slices share one sparse
matrix, so a volume is held as [pixel, slice] and projected by one product.
"""

import math

import numpy as np
from scipy import sparse

from sapct.image import Array

_BINS_PER_PIXEL = 3


def bin_count(shape: tuple[int, ...]) -> int:
    """The number of radial bins: odd, so that one is central, and enough to cover the slice's corners."""
    return 2 * math.ceil(math.hypot(*shape) / 2 + 1) + 1


def system_matrix(shape: tuple[int, ...], pixel_mm: float, angles: Array) -> sparse.csr_array:
    """[view × bin, y × x], in centimetres. A point lies at x·cos(angle) + y·sin(angle) from the middle bin."""
    y, x = (np.indices(shape).reshape(2, -1).T - (np.array(shape) - 1) / 2).T
    bins, views = bin_count(shape), []
    starts = _BINS_PER_PIXEL * np.arange(len(x) + 1, dtype=np.int32)
    for cos, sin in zip(np.cos(angles), np.sin(angles), strict=True):
        centre = (x * cos + y * sin + bins // 2)[:, None]
        first = np.rint(centre) - 1
        edges = first - 0.5 + np.arange(_BINS_PER_PIXEL + 1) - centre
        shares = np.diff(_area_before(edges, abs(cos), abs(sin)))
        lengths = np.where(shares > 1e-6, shares * pixel_mm / 10, 0).astype(np.float32)
        rows = (first + np.arange(_BINS_PER_PIXEL)).astype(np.int32)
        views.append(sparse.csc_array((lengths.ravel(), rows.ravel(), starts), (bins, len(x))).tocsr())
    matrix = sparse.vstack(views, "csr")
    matrix.eliminate_zeros()
    return matrix


def _area_before(offset: Array, a: float, b: float) -> Array:
    """The area of a unit pixel on one side of a ray. Its projection is the convolution of boxes `a` and `b` wide."""
    a, b = max(a, 1e-4), max(b, 1e-4)

    def ramp(shift: float) -> Array:
        return np.maximum(offset + shift / 2, 0) ** 2

    return (ramp(a + b) - ramp(a - b) - ramp(b - a) + ramp(-a - b)) / (2 * a * b)
