"""Simulated soft-tissue tumours for training. A fatty one in its capsule looks much like a femoral head."""

import numpy as np

from sapct.image import Array
from sapct.numerics.filters import blur
from sapct.simulation.tissues import texture

_RADII_MM, _ELONGATION = (12, 40), (1.5, 1, 1)
_SOFT_HU, _CLEARANCE_MM = (-200, 100), 4.0
_SOLID_HU, _FAT_HU = 30, -100


def with_tumour(mr: Array, hu: Array, fat: float, voxel_mm: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """An MR and its CT with a tumour. Muscle is 1 in the MR, and fat is `fat`."""

    def pattern(sigma_mm: float) -> Array:
        return texture(mr.shape, sigma_mm / voxel_mm, random)

    share = mass(hu, random.uniform(*_RADII_MM), voxel_mm, random)
    fatty = np.clip(random.uniform(-0.3, 1.3) + random.uniform(0, 0.3) * pattern(random.uniform(1.5, 6)), 0, 1)
    fatty *= 1 - random.uniform(0, 0.8) * np.exp(-np.square(pattern(8) / 0.15))  # septa
    signal = random.uniform(0.7, 1.4) * (1 - fatty) + fat * fatty
    capsule = 1 - random.uniform(0, 2) * share * (1 - share)
    return (mr + share * (signal - mr)) * capsule, hu + share * (_SOLID_HU + (_FAT_HU - _SOLID_HU) * fatty - hu)


def mass(
    hu: Array, radius_mm: float, voxel_mm: Array, random: np.random.Generator, shape: tuple[float, ...] = _ELONGATION
) -> Array:
    """Each voxel's share of a lobulated mass that spares bone and air."""
    radii = radius_mm * np.exp(random.normal(0, 0.25, 3)) * shape / voxel_mm
    axes = ((np.arange(n) - n * random.uniform(0.15, 0.85)) / radius for n, radius in zip(hu.shape, radii, strict=True))
    depth = 1 - np.sqrt(sum(np.square(axis, dtype=np.float32) for axis in np.ix_(*axes)))
    depth = depth + 0.15 * texture(hu.shape, 7 / voxel_mm, random)
    spared = blur((hu < _SOFT_HU[0]) | (hu > _SOFT_HU[1]), _CLEARANCE_MM / voxel_mm)
    return np.clip(10 * depth, 0, 1) * np.clip(1 - 12 * spared, 0, 1)
