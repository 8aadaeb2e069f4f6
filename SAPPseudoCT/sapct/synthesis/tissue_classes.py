"""Tissue classes from the MR alone, and their attenuation (Martinez-Möller et al. 2009)."""

import numpy as np

from sapct.attenuation import mu_to_hu
from sapct.image import Array

AIR, LUNG, FAT, MIXED, OTHER = range(5)
FIVE_CLASS_MU = np.array([0, 0.024, 0.086, 0.093, 0.101], np.float32)
LUNG_MU, SOFT_TISSUE_MU = 0.022, 0.098
"""The attenuation coefficients of the three-class map, in cm⁻¹."""

_FAT_FRACTIONS = (1 / 3, 2 / 3)
_FAT_SIGNALS = (1.4, 1.8)  # in soft-tissue signals, on a T1-weighted in-phase image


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
