"""Gaussian smoothing, with the width given as FWHM."""

import math

from sapct.errors import InputError
from sapct.image import Image
from sapct.numerics.filters import blur

_WIDEST_MM = 50


def smoothed(image: Image, fwhm_mm: float) -> Image:
    if not 0 <= fwhm_mm <= _WIDEST_MM:
        raise InputError(f"the width of the smoothing must be from 0 to {_WIDEST_MM} mm, not {fwhm_mm:g}")
    sigma_mm = fwhm_mm / math.sqrt(8 * math.log(2))
    return image.like(blur(image.array, sigma_mm / image.grid.voxel_mm)) if fwhm_mm else image
