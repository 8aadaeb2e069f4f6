"""Hounsfield units to linear attenuation at 511 keV, and back.

The bilinear curves are those of Carney, Townsend, Rappoport and Bendriem, Medical Physics 33 (2006) 976:
μ = 9.6e-5·(HU + 1000) below the break, and a·(HU + 1000) + b above it.
"""

from bisect import bisect
from typing import NamedTuple

import numpy as np

from sapct.errors import InputError
from sapct.header import STANDARD_KVP
from sapct.image import AIR_HU, Array

_SOFT_SLOPE = 9.6e-5


class _BoneLine(NamedTuple):
    a: float
    b: float
    break_hu: float


_BONE_LINES = {
    80: _BoneLine(3.64e-5, 0.0626, 50),
    100: _BoneLine(4.43e-5, 0.0544, 52),
    110: _BoneLine(4.92e-5, 0.0488, 43),
    120: _BoneLine(5.10e-5, 0.0471, 47),
    130: _BoneLine(5.51e-5, 0.0424, 37),
    140: _BoneLine(5.64e-5, 0.0408, 30),
}
KNOWN_KVP = tuple(_BONE_LINES)
_LOWEST_KVP, _HIGHEST_KVP = 70, 150  # the range of clinical scanners


def hu_to_mu(hu: Array, kvp: float = STANDARD_KVP) -> Array:
    """Convert Hounsfield units to linear attenuation at 511 keV, by the bilinear curve of Carney et al. (2006).

    μ = 9.6e-5·(HU + 1000) below a break near 50 HU, and a·(HU + 1000) + b above it; a and b depend on `kvp`.

    Args:
        hu: CT numbers in HU, of any shape.
        kvp: The CT's tube voltage in kV, from 70 to 150. The published curves are interpolated linearly.

    Returns:
        μ in cm⁻¹ as float32, never negative.

    Raises:
        InputError: There is no curve for `kvp`.

    Example:
        >>> print(sapct.hu_to_mu(np.array([-1000, 0, 1000]), kvp=120).round(3))
        [0.    0.096 0.149]
    """
    if isinstance(hu, np.ndarray) and hu.dtype == np.int16 and hu.size > 2**16:
        # Looked up for each value, since at full size every temporary array is hundreds of megabytes.
        return hu_to_mu(np.arange(2**16).astype(np.int16), kvp)[hu.view(np.uint16)]
    line = _bone_line(kvp)
    above_air = np.maximum(np.asarray(hu, np.float32) - np.float32(AIR_HU), np.float32(0))
    mu = np.where(above_air < line.break_hu - AIR_HU, _SOFT_SLOPE * above_air, line.a * above_air + line.b)
    return mu.astype(np.float32, copy=False)


def mu_to_hu(mu: Array, kvp: float = STANDARD_KVP) -> Array:
    """The inverse of `hu_to_mu`, except within 2 HU of the break, where the published lines do not quite meet."""
    line = _bone_line(kvp)
    mu = np.maximum(np.asarray(mu, np.float32), np.float32(0))
    above_air = np.where(mu < _SOFT_SLOPE * (line.break_hu - AIR_HU), mu / _SOFT_SLOPE, (mu - line.b) / line.a)
    return (above_air + AIR_HU).astype(np.float32, copy=False)


def rescaled(hu: Array, source_kvp: float, kvp: float) -> Array:
    """The CT numbers that the same attenuation has at another tube voltage. Only those of bone change."""
    if source_kvp == kvp:
        return hu
    result, bone = hu.astype(np.float32), hu > min(_bone_line(source_kvp).break_hu, _bone_line(kvp).break_hu)
    result[bone] = mu_to_hu(hu_to_mu(hu[bone], source_kvp), kvp)
    return result


def check_kvp(kvp: float, name: object = "the CT") -> None:
    if not _LOWEST_KVP <= kvp <= _HIGHEST_KVP:
        raise InputError(f"{name} is of {kvp:g} kVp; attenuation is known from {_LOWEST_KVP} to {_HIGHEST_KVP} kVp")


def _bone_line(kvp: float) -> _BoneLine:
    """The line between the two nearest published ones, which is continued by 10 kV beyond the first and the last."""
    check_kvp(kvp)
    upper = min(max(bisect(KNOWN_KVP, kvp), 1), len(KNOWN_KVP) - 1)
    low, high = KNOWN_KVP[upper - 1 : upper + 1]
    share = (kvp - low) / (high - low)
    return _BoneLine(*((1 - share) * a + share * b for a, b in zip(_BONE_LINES[low], _BONE_LINES[high], strict=True)))
