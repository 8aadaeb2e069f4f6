"""Parallel projections of axial slices, as a scanner's direct planes give them.

A bin is a strip one pixel wide, and its value the mean of the line integrals within it. All slices share one sparse
matrix, so a volume is held as [pixel, slice] and projected by one product.
"""

import math

import numpy as np
from scipy import sparse

from sapct.image import Array

_BINS_PER_PIXEL = 3
_MM_PER_PS = 0.15  # half the speed of light
_TIME_BINS_PER_FWHM = 2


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


class Projector:
    """The views of one subset, with time-of-flight bins if `tof_ps`, the timing resolution as FWHM, is not 0.

    A pixel is shared between its two nearest time bins, and the rest of the Gaussian is applied to the sinogram. That
    takes twice the work of a plain projection, at any resolution.
    """

    def __init__(self, shape: tuple[int, ...], pixel_mm: float, angles: Array, tof_ps: float = 0) -> None:
        self.lines = self._timed = system_matrix(shape, pixel_mm, angles)
        self._spread: Array | None = None
        if not tof_ps:
            return
        step = tof_ps * _MM_PER_PS / pixel_mm / _TIME_BINS_PER_FWHM
        count = 2 * math.ceil(math.hypot(*shape) / 2 / step) + 3
        entries = self.lines.tocoo()
        angle = angles[entries.row // bin_count(shape)]
        y, x = (index - (n - 1) / 2 for index, n in zip(np.unravel_index(entries.col, shape), shape, strict=True))
        first, late = np.divmod((y * np.cos(angle) - x * np.sin(angle)) / step + count // 2, 1)
        rows = np.concatenate([(first + n) * entries.shape[0] + entries.row for n in (0, 1)]).astype(np.int32)
        lengths = np.concatenate([entries.data * (1 - late), entries.data * late]).astype(np.float32)
        size = count * entries.shape[0], entries.shape[1]
        self._timed = sparse.csr_array((lengths, (rows, np.tile(entries.col, 2))), size)
        # Sharing between two bins has a variance of 1/6 already.
        variance = _TIME_BINS_PER_FWHM**2 / (8 * math.log(2)) - 1 / 6
        apart = np.subtract.outer(np.arange(count), np.arange(count))
        spread = np.exp(-(apart**2) / (2 * variance)) * (np.abs(apart) <= 2 * _TIME_BINS_PER_FWHM)
        self._spread = (spread / spread.sum(0)).astype(np.float32)

    def forward(self, volume: Array) -> Array:
        """[time bin, view × bin, slice], from [pixel, slice]. Its sum over time is `lines @ volume`."""
        sinogram = (self._timed @ volume).reshape(-1, self.lines.shape[0], volume.shape[1])
        return sinogram if self._spread is None else np.tensordot(self._spread, sinogram, 1)

    def back(self, sinogram: Array) -> Array:
        timed = sinogram if self._spread is None else np.tensordot(self._spread.T, sinogram, 1)
        return self._timed.T @ timed.reshape(-1, sinogram.shape[2])
