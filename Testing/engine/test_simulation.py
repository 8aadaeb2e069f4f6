"""The MR that is simulated from a CT, against hand-made anatomy and against the phantom's own MR."""

import numpy as np
import pytest

from sapct.preprocess.skeleton import ct_skeleton
from sapct.simulation.contrast import Contrast
from sapct.simulation.scanner import chemical_shift, dixon_images
from sapct.simulation.tissues import water_and_fat

VOXEL_MM = np.full(3, 2.0)
RADIUS = 2 * np.hypot(*(np.indices((8, 100, 100))[1:] - 49.5))
RINGS = {"marrow": (18, 220), "cortex": (23, 1300), "muscle": (50, 45), "fat": (75, -100), "air": (999, -1000)}
LIMB = np.select([mm > RADIUS for mm, _ in RINGS.values()], [hu for _, hu in RINGS.values()]).astype("f4")


def at(values, mm):
    return np.median(values[np.abs(RADIUS - mm) < 1])


def test_spongy_bone_is_bright_inside_a_dark_rim():
    water, fat = water_and_fat(LIMB, RADIUS < 23, VOXEL_MM, Contrast())
    marrow, cortex, muscle, subcutaneous, air = (at(water + fat, mm) for mm in (8, 20.5, 36, 62, 90))
    assert (muscle, subcutaneous, air) == pytest.approx((1, 2.5, 0), abs=0.01)
    assert marrow == pytest.approx((0.15 + 0.85 * 2.5) * np.exp(-220 / 720), rel=0.01)
    assert cortex < 0.15
    assert at(fat, 36) == at(water, 62) == 0


def test_tissue_beside_air_is_not_taken_for_fat():
    hu = np.select([RADIUS < 30, RADIUS < 32], [-800, -120], 45).astype("f4")
    water, fat = water_and_fat(hu, hu > 140, VOXEL_MM, Contrast())
    assert at(fat, 31) < 0.1
    assert at(water, 10) < 0.1


@pytest.mark.parametrize("seed", range(20))
def test_any_contrast_keeps_cortex_dark_and_fat_bright(seed):
    random = np.random.default_rng(seed)
    water, fat = water_and_fat(LIMB, RADIUS < 23, VOXEL_MM, Contrast.draw(random), random)
    assert min(water.min(), fat.min()) >= 0
    assert at(water + fat, 20.5) < at(water + fat, 36) < at(water + fat, 62)


def test_the_simulation_resembles_the_mr_of_the_phantom_which_is_made_from_tissues(phantom):
    ct, body = phantom.true_ct, phantom.body.array
    water, fat = water_and_fat(ct.array, ct_skeleton(ct)[0], ct.grid.voxel_mm, Contrast())
    assert np.corrcoef((water + fat)[body], phantom.mr.array[body])[0, 1] > 0.75
    assert np.corrcoef(fat[body], phantom.fat.array[body])[0, 1] > 0.75


def test_the_dixon_channels_are_sums_and_differences_with_rician_noise():
    water, fat = np.full((2, 20, 50, 50), np.array([3, 1], "f4").reshape(2, 1, 1, 1))
    images = dixon_images(water, fat, 0, np.random.default_rng(0))
    assert {name: one.mean() for name, one in images.items()} == {"mr": 4, "out_phase": 2, "water": 3, "fat": 1}
    air = dixon_images(0 * water, 0 * fat, 2, np.random.default_rng(0))["mr"]
    assert air.mean() == pytest.approx(2 * np.sqrt(np.pi / 2), rel=0.01)


def test_chemical_shift_moves_fat_by_part_of_a_voxel():
    assert chemical_shift(np.array([[0, 4, 0]], "f4"), 1, 0.25).tolist() == [[1, 3, 0]]
    assert chemical_shift(np.array([[0, 4, 0]], "f4"), 1, -0.25).tolist() == [[0, 3, 1]]
