"""The MR signals of water and fat in each voxel of a CT."""

from typing import Any

import numpy as np

from sapct.image import AIR_HU, Array
from sapct.numerics.filters import blur
from sapct.simulation.contrast import Contrast

_FAT_HU = -100.0
_DETAIL_MM, _MARROW_MM, _ORGAN_MM = 2.0, 2.0, 2.5
_AIRY_HU, _AIR_SHARE = -250.0, (0.02, 0.12)
_FLUID_HU, _TENDON_HU, _BONE_HU = (30.0, 10.0), (65.0, 110.0), (60.0, 160.0)
_MUSCLE_HU, _MUSCLE_SHARE = (15.0, 75.0), (0.6, 1.0)
_RIDGE_HU, _VALLEY_HU = (20.0, 220.0), (-30.0, -110.0)
_SHARPENING = 0.6
_LEAST_SIGNAL = 0.08


def water_and_fat(
    hu: Array, skeleton: Array, voxel_mm: Array, contrast: Contrast, random: np.random.Generator | None = None
) -> tuple[Array, Array]:
    """The signals, with muscle at 1. `skeleton` is the bones with their marrow.

    With `random`, tissues also vary from place to place in ways that the CT does not show.
    """

    def varied(deviation: float, finest_mm: float, coarsest_mm: float) -> Any:
        """A factor around 1, on a scale between two lengths."""
        if random is None:
            return np.float32(1)
        pattern = texture(hu.shape, random.uniform(finest_mm, coarsest_mm) / voxel_mm, random)
        return np.exp(pattern * np.float32(random.uniform(0, deviation)))

    floored = np.maximum(hu, np.float32(_FAT_HU))
    detail = floored - blur(floored, _DETAIL_MM / voxel_mm)
    # At the skin and in the lungs, tissue with some air has the HU of fat.
    solid = 1 - ramp(blur(hu < _AIRY_HU, 0.7), *_AIR_SHARE)
    fat = ramp(hu + 50 * (varied(0.3, 1, 2.5) - 1), *contrast.fat_hu[::-1])
    fat = solid * fat + (1 - solid) * blur(solid * fat, 1) / (blur(solid, 1) + np.float32(0.02))

    organ = blur(np.minimum(floored, np.float32(_TENDON_HU[1])), _DETAIL_MM / voxel_mm)
    fluid = ramp(organ, *_FLUID_HU) * (1 - ramp(blur(fat, _ORGAN_MM / voxel_mm), 0.03, 0.2))
    tendon = np.minimum(ramp(hu, *_TENDON_HU) * varied(0.6, 3, 8), 1)
    water = (1 - fat) * varied(0.2, 2, 12) * _mixed(1, contrast.fluid, fluid) * _mixed(1, contrast.tendon, tendon)

    # Cartilage is a valley between two cortices, and the skeleton may enclose muscle or the spinal canal.
    marrow = ramp(blur(skeleton, _MARROW_MM / voxel_mm), contrast.marrow_depth, contrast.marrow_depth + 0.3)
    marrow *= 1 - np.float32(contrast.cartilage) * ramp(detail, *_VALLEY_HU) * ramp(hu, *_BONE_HU)
    marrow *= 1 - ramp(blur((hu > _MUSCLE_HU[0]) & (hu < _MUSCLE_HU[1]), _ORGAN_MM / voxel_mm), *_MUSCLE_SHARE)
    yellow = np.maximum(np.minimum(np.float32(contrast.marrow_fat) * varied(0.35, 2, 10), 1), fat)
    spongy = np.exp(-np.maximum(hu, 0) / np.float32(contrast.trabecular_hu)) * varied(0.15, 2, 6)
    spongy *= np.float32(contrast.marrow_signal)
    water, fat = _mixed(water, (1 - yellow) * spongy, marrow), _mixed(fat, yellow * spongy, marrow)

    left = _mixed(1, _LEAST_SIGNAL, ramp(hu + np.float32(_SHARPENING) * detail, *contrast.cortex_hu))
    left *= 1 - np.minimum(np.float32(contrast.rim) * varied(0.5, 3, 8), 0.9) * ramp(detail, *_RIDGE_HU) * ramp(
        hu, *_BONE_HU
    )
    density = ramp(hu, AIR_HU, _FAT_HU)
    left *= density * _mixed(contrast.lung, 1, density**3)
    return water * left, fat * left * np.float32(contrast.fat)


def texture(shape: tuple[int, ...], sigma: Array, random: np.random.Generator) -> Array:
    """Smooth noise with a mean of 0 and a standard deviation of 1. `sigma` is in voxels."""
    noise = blur(random.standard_normal(shape, np.float32), sigma)
    return (noise - noise.mean()) / noise.std()


def ramp(values: Array, zero: float, one: float) -> Array:
    return np.clip((values - np.float32(zero)) / np.float32(one - zero), 0, 1)


def _mixed(first: Any, second: Any, share: Array) -> Array:
    return first + (second - first) * share
