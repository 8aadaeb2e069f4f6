"""The first guess: the best of all translations, whatever the origins and fields of view."""

import numpy as np
from scipy import fft

from sapct.errors import RegistrationError
from sapct.image import Array, Image
from sapct.numerics.resampling import regrid

_VOXEL_MM = 10.0
_TISSUE = 0.4
_LEAST_OVERLAP = 0.25


def roughly(image: Image) -> Image:
    """As coarse as the first guess needs it."""
    return regrid(image, image.grid.with_spacing(_VOXEL_MM))


def best_translation(fixed: Image, moving: Image) -> Array:
    """The shift (z, y, x; mm) from a point of `fixed` to its place in `moving`. Soft tissue is 1 in both.

    Correlation inside the overlap, for every shift at once by Fourier transforms (Padfield 2012). It is weighed by
    the tissue in the overlap, since small overlaps correlate by chance.
    """
    fixed, moving = roughly(fixed), roughly(moving)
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
    spread = np.sqrt(np.maximum((ff - f * f / count) * (mm - m * m / count), 1e-6))
    score = (fm - f * m / count) / spread * np.sqrt(tissue.ravel()[shifts])
    index = np.array(np.unravel_index(shifts[score.argmax()], shape)) - (np.array(fixed.grid.shape) - 1)
    return index * _VOXEL_MM + np.subtract(moving.grid.origin, fixed.grid.origin)[::-1]
