"""Tissue classes from the MR alone, and their attenuation (Martinez-Möller et al. 2009)."""

import numpy as np

from sapct.attenuation import mu_to_hu
from sapct.image import Array
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import soft_tissue_level, thinned

AIR, LUNG, FAT, MIXED, OTHER = range(5)
FIVE_CLASS_MU = np.array([0, 0.024, 0.086, 0.093, 0.101], np.float32)
LUNG_MU, SOFT_TISSUE_MU = 0.022, 0.098
"""The attenuation coefficients of the three-class map, in cm⁻¹."""

_FAT_FRACTIONS = (1 / 3, 2 / 3)
_FAT_SIGNALS = (1.4, 1.8)  # in soft-tissue signals, on a T1-weighted in-phase image
_PURE_FAT_QUANTILE = 0.95
_VOID_SIGNALS = (0.25, 0.5)


def five_classes(mr: Array, body: Array, lungs: Array, fat_fraction: Array | None, soft_tissue: float) -> Array:
    """Label air, lung, fat, mixed and other tissue. Fat is found by Dixon fat fraction, or else by brightness."""
    measure, (low, high) = (mr / soft_tissue, _FAT_SIGNALS) if fat_fraction is None else (fat_fraction, _FAT_FRACTIONS)
    classes = np.full(mr.shape, OTHER, np.uint8)
    # In a void the fraction is noise.
    bright = mr > soft_tissue / 2
    classes[bright & (measure > low)] = MIXED
    classes[bright & (measure > high)] = FAT
    classes[lungs] = LUNG
    classes[~body] = AIR
    return classes


def class_hu(classes: Array, kvp: int) -> Array:
    return mu_to_hu(FIVE_CLASS_MU, kvp)[classes]


def fat_water_hu(scan: Scan, kvp: int) -> Array:
    """A pseudo-CT of air, lung, and a mix of the fat and water classes by each voxel's fat fraction."""
    mu = FIVE_CLASS_MU[OTHER] + (FIVE_CLASS_MU[FAT] - FIVE_CLASS_MU[OTHER]) * _fat_fraction(scan)
    mu[scan.lungs.array] = FIVE_CLASS_MU[LUNG]
    return mu_to_hu(mu * scan.body.array, kvp)


def _fat_fraction(scan: Scan) -> Array:
    """From the best channels that the scan has."""
    signal = scan.mr.array / np.float32(soft_tissue_level(scan.mr.array))
    fraction = scan.fat_fraction
    if fraction is None:
        # Fat is two to four times as bright as muscle, depending on the sequence.
        pure_fat = max(float(np.quantile(thinned(signal[scan.body.array]), _PURE_FAT_QUANTILE)), _FAT_SIGNALS[1])
        fraction = _ramp(signal, 1, pure_fat)
        if scan.opposed_ratio:
            # |W − F| / (W + F) gives the lesser part; brightness says which of the two that is.
            lesser = np.maximum(1 - scan.opposed_ratio.array, 0) / 2
            fraction = np.where(fraction > 0.5, 1 - lesser, lesser)
    # In a void the fraction is noise, and bone and metal are nearer to water than to fat.
    return np.clip(fraction, 0, 1) * _ramp(signal, *_VOID_SIGNALS)


def _ramp(values: Array, low: float, high: float) -> Array:
    return np.clip((values - np.float32(low)) / np.float32(high - low), 0, 1)
