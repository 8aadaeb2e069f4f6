"""An MR of random contrast for a training patch of a CT-only atlas."""

from collections.abc import Mapping

import numpy as np

from sapct.image import Array
from sapct.numerics.filters import blur
from sapct.simulation.contrast import Contrast
from sapct.simulation.scanner import chemical_shift, dixon_images
from sapct.simulation.tissues import texture, water_and_fat
from sapct.synthesis.methods.sap_plus.layers import HU_UNIT, dixon_layers

_THICK_SLICES, _WITHOUT_DIXON = 0.6, 0.6
_FIT = (0.7, 1.0)  # two simulated MRs are more alike than one is to a real MR


def simulate(layers: Mapping[str, Array], truth: Array, voxel_mm: Array, random: np.random.Generator) -> float:
    """Fill in the MR layers, of which "mr" holds the skeleton until then. Returns the brightest signal."""
    contrast = Contrast.draw(random)
    water, fat = water_and_fat(truth * np.float32(HU_UNIT), layers["mr"], voxel_mm, contrast, random)
    fat = chemical_shift(fat, int(random.integers(1, 3)), random.normal(0, 0.3))
    sigma_mm = np.full(3, random.uniform(0, 1))
    if random.random() < _THICK_SLICES:
        sigma_mm[random.choice(3, p=(0.7, 0.15, 0.15))] = random.uniform(1, 3)
    shading = np.exp(texture(truth.shape, 12 / voxel_mm, random) * np.float32(random.uniform(0, 0.1)))
    water, fat = (blur(signal * shading, sigma_mm / voxel_mm) for signal in (water, fat))
    images = dixon_images(water, fat, 0.01 * 12 ** random.random(), random)
    layers["mr"][...] = images["mr"]
    layers["fit"][...] *= random.uniform(*_FIT)
    is_shown = random.random() > _WITHOUT_DIXON
    for name, values in dixon_layers(images["fat"] / (images["water"] + images["fat"] + np.float32(1e-9))).items():
        layers[name][...] = values * is_shown
    return contrast.fat * random.uniform(0.9, 1.15)
