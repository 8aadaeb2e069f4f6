"""The first guess: the best of all translations, whatever the origins and fields of view."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from sapct.errors import RegistrationError
from sapct.image import Array, Image
from sapct.numerics.resampling import regrid

_TISSUE = 0.4
_FLAT = 0.01  # a smaller variance is noise
_LEAST_OVERLAP = 0.25


class Shift(NamedTuple):
    mm: Array
    """From a point of the fixed image to its place in the moving one: z, y, x."""
    score: float
    """At most 1: the correlation, times the root of the share of the fixed image's tissue that is overlapped."""
    correlation: float


def best_translation(fixed: Image, moving: Image, voxel_mm: float = 10.0) -> Shift:
    """The best of all translations. Soft tissue is 1 in both images.

    Correlation inside the overlap, for every shift at once by Fourier transforms (Padfield 2012). It is weighed by
    the tissue in the overlap, since small overlaps correlate by chance.
    """
    fixed, moving = (_at(image, voxel_mm) for image in (fixed, moving))
    shape = [fft.next_fast_len(f + m - 1, real=True) for f, m in zip(fixed.grid.shape, moving.grid.shape, strict=True)]

    def spectra(values: Array) -> list[Array]:
        parts = np.ones_like(values), values - 1, (values - 1) ** 2, (values > _TISSUE).astype(np.float32)
        return [fft.rfftn(part, shape) for part in parts]

    of_fixed, of_moving = spectra(fixed.array[::-1, ::-1, ::-1]), spectra(moving.array)

    def total(f: int, m: int) -> Array:
        return fft.irfftn(of_fixed[f] * of_moving[m], shape)

    tissue = total(3, 3)
    if tissue.max() < 1:
        raise RegistrationError("one of the images holds no tissue")
    shifts = np.flatnonzero(tissue >= _LEAST_OVERLAP * tissue.max())
    count, f, m, ff, mm, fm = (
        total(*pair).ravel()[shifts] for pair in ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
    )
    spread = np.sqrt(np.maximum(ff - f * f / count, _FLAT * count) * np.maximum(mm - m * m / count, _FLAT * count))
    correlation = (fm - f * m / count) / spread
    score = correlation * np.sqrt(tissue.ravel()[shifts] / np.count_nonzero(fixed.array > _TISSUE))
    index = np.array(np.unravel_index(shifts[score.argmax()], shape)) - (np.array(fixed.grid.shape) - 1)
    shift = index * voxel_mm + np.subtract(moving.grid.origin, fixed.grid.origin)[::-1]
    return Shift(shift, float(score.max()), float(correlation[score.argmax()]))


def _at(image: Image, voxel_mm: float) -> Image:
    return image if np.allclose(image.grid.spacing, voxel_mm) else regrid(image, image.grid.with_spacing(voxel_mm))
