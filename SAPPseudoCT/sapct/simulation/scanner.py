"""From the signals of water and fat to the images of a Dixon scan."""

import numpy as np

from sapct.image import Array


def dixon_images(water: Array, fat: Array, noise: float, random: np.random.Generator) -> dict[str, Array]:
    """The four channels, from two complex echoes with Gaussian noise: every magnitude made from them is Rician."""
    echoes = random.standard_normal((2, *water.shape, 2), np.float32).view(np.complex64)[..., 0] * np.float32(noise)
    echoes.real += np.stack([water + fat, water - fat])
    in_phase, out_phase = echoes
    return {
        "mr": np.abs(in_phase),
        "out_phase": np.abs(out_phase),
        "water": np.abs(in_phase + out_phase) / 2,
        "fat": np.abs(in_phase - out_phase) / 2,
    }


def chemical_shift(fat: Array, axis: int, voxels: float) -> Array:
    """The fat image, displaced by up to one voxel either way. It leaves a dark line on one side of each muscle."""
    neighbours = fat.take(np.arange(fat.shape[axis]) + int(np.sign(voxels)), axis, mode="clip")
    return fat + np.float32(abs(voxels)) * (neighbours - fat)
