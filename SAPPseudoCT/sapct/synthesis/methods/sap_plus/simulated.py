"""An MR of random contrast for a training patch of a CT-only atlas."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sapct.image import AIR_HU, Array
from sapct.numerics.filters import blur
from sapct.preprocess.skeleton import BLOOD_HU
from sapct.simulation.contrast import Contrast
from sapct.simulation.scanner import chemical_shift, dixon_images
from sapct.simulation.tissues import texture, water_and_fat
from sapct.synthesis.methods.sap_plus import trunk
from sapct.synthesis.methods.sap_plus.layers import HU_UNIT, dixon_layers
from sapct.synthesis.methods.sap_plus.tumours import mass

_THICK_SLICES = 0.6
_WITHOUT_DIXON = (0.7, 0.3)  # of limbs, and of trunks
_WITH_GAS, _WITH_DARK_MASS, _DARK_RADII_MM = 0.1, 0.25, (5, 25)
_WITH_STOOL, _WITH_VESSEL, _NOISY, _WITH_RED_MARROW = 0.75, 0.35, 0.4, 0.6


def simulate(
    layers: Mapping[str, Array], truth: Array, voxel_mm: Array, random: np.random.Generator, *, is_trunk: bool = False
) -> float:
    """Fill in the MR layers, of which "mr" holds the skeleton until then. Returns the brightest signal.

    `truth` is the CT, and changes where a mass is added.
    """
    contrast = Contrast.draw(random)
    if is_trunk and random.random() < _WITH_RED_MARROW:
        contrast = replace(contrast, marrow_fat=random.uniform(0.15, 0.7), marrow_signal=random.uniform(0.4, 1))
    hu = truth * np.float32(HU_UNIT)
    water, fat = water_and_fat(hu, layers["mr"], voxel_mm, contrast, random)
    if is_trunk:
        if random.random() < _WITH_STOOL and (gas := trunk.bowel_gas(hu, layers, voxel_mm)).any():
            water, fat, hu = trunk.with_stool(water, fat, hu, gas, voxel_mm, random)
        if random.random() < _WITH_VESSEL:
            water, fat, hu = trunk.with_vessel(water, fat, hu, voxel_mm, random)
        truth[...] = hu / HU_UNIT
    # Else all that is dark would be cortex. Scar, old blood and flow are dark too, and no CT shows that.
    if (chance := random.random()) < _WITH_GAS + _WITH_DARK_MASS:
        is_gas = chance < _WITH_GAS
        share = mass(hu, random.uniform(*_DARK_RADII_MM), voxel_mm, random) * (1 - layers["mr"])
        pattern = np.exp(
            texture(hu.shape, random.uniform(2, 6) / voxel_mm, random) * np.float32(random.uniform(0, 0.5))
        )
        water += share * (random.uniform(*((0, 0.25) if is_gas else (0.3, 0.9))) * pattern - water)
        fat *= 1 - share
        truth += share * ((AIR_HU if is_gas else BLOOD_HU) / HU_UNIT - truth)
    fat = chemical_shift(fat, int(random.integers(1, 3)), random.normal(0, 0.3))
    sigma_mm = np.full(3, random.uniform(0, 1))
    if random.random() < _THICK_SLICES:
        sigma_mm[random.choice(3, p=(0.7, 0.15, 0.15))] = random.uniform(1, 3)
    shading = np.exp(texture(truth.shape, 12 / voxel_mm, random) * np.float32(random.uniform(0, 0.1)))
    water, fat = (blur(signal * shading, sigma_mm / voxel_mm) for signal in (water, fat))
    if is_trunk and random.random() < _NOISY:
        water, fat = trunk.with_noise(water, fat, voxel_mm, random)
    images = dixon_images(water, fat, 0.01 * 12 ** random.random(), random)
    layers["mr"][...] = images["mr"]
    is_shown = random.random() > _WITHOUT_DIXON[is_trunk]
    for name, values in dixon_layers(images["fat"] / (images["water"] + images["fat"] + np.float32(1e-9))).items():
        layers[name][...] = values * is_shown
    return contrast.fat * random.uniform(0.9, 1.15)
