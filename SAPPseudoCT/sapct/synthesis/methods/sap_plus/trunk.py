"""What an MR of the trunk shows and its CT does not. Each of these can be mistaken for bone."""

from collections.abc import Mapping

import numpy as np

from sapct.image import Array
from sapct.numerics.filters import blur
from sapct.simulation.tissues import ramp, texture
from sapct.synthesis.methods.sap_plus.tumours import mass

_GAS_HU, _STOOL_HU, _BONE_HU = -200.0, -40.0, 100.0
_CLEARANCE_MM = 4.0
_LUMEN_MM, _STOOL_SIGNAL, _KEEPS_GAS = (2.5, 7), (0.15, 0.85), 0.4
_VESSEL_RADII_MM, _VESSEL_ELONGATION, _BLOOD_SIGNAL = (4, 15), (12, 1, 1), (0.3, 4.5)
_NOISE = (0.05, 0.3)


def bowel_gas(hu: Array, layers: Mapping[str, Array], voxel_mm: Array) -> Array:
    """Air that is clear of the skin and the lungs."""
    outside = (layers["body"] < 0.5) | (layers["lungs"] > 0.5)
    return (hu < _GAS_HU) & (blur(outside, _CLEARANCE_MM / voxel_mm) < 0.02)


def with_stool(
    water: Array, fat: Array, hu: Array, gas: Array, voxel_mm: Array, random: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The signals and the CT with dark, mottled stool. The CT's gas tells where the colon is."""

    def pattern(finest_mm: float, coarsest_mm: float, deviation: float) -> Array:
        return np.exp(texture(hu.shape, random.uniform(finest_mm, coarsest_mm) / voxel_mm, random) * deviation)

    share = ramp(blur(gas, random.uniform(*_LUMEN_MM) / voxel_mm) * pattern(3, 6, 0.6), 0.02, 0.07)
    share *= 1 - ramp(blur(hu > _BONE_HU, _CLEARANCE_MM / voxel_mm), 0.02, 0.1)
    share *= (hu > _GAS_HU) | gas & (random.random() > _KEEPS_GAS)
    signal = random.uniform(*_STOOL_SIGNAL) * pattern(1, 5, random.uniform(0.1, 0.5))
    return water + share * (signal - water), fat * (1 - share), hu + share * (_STOOL_HU - hu)


def with_vessel(
    water: Array, fat: Array, hu: Array, voxel_mm: Array, random: np.random.Generator
) -> tuple[Array, Array, Array]:
    """With a vessel along the body. Inflowing blood is as bright as marrow, and its wall as dark as a thin cortex."""
    share = mass(hu, random.uniform(*_VESSEL_RADII_MM), voxel_mm, random, _VESSEL_ELONGATION)
    signal = float(np.exp(random.uniform(*np.log(_BLOOD_SIGNAL))))
    near = blur(share, 1.5 / voxel_mm)
    wall = 1 - random.uniform(0, 3.5) * near * (1 - near)
    return (water + share * (signal - water)) * wall, fat * (1 - share) * wall, hu * (1 - share)


def with_noise(water: Array, fat: Array, voxel_mm: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Far from the coils, parallel imaging leaves strong, streaky noise in patches."""
    level = random.uniform(*_NOISE) * np.exp(0.3 * texture(water.shape, 15 / voxel_mm, random))
    grain = random.uniform(0, 0.8, 3)
    return water + level * texture(water.shape, grain, random), fat + level * texture(fat.shape, grain, random)
