"""What keeps the trunk's bone right: the atlases' place in an obese body, simulated viscera, and the atlases' veto."""

import numpy as np
import pytest
from scipy import ndimage

from sapct.image import Grid, Image
from sapct.numerics.masks import bounding_box
from sapct.phantom import make_patient
from sapct.registration.fast.poses import first_guesses
from sapct.synthesis.fusion import Fused
from sapct.synthesis.methods.sap_plus import trunk
from sapct.synthesis.methods.sap_plus.implausible import implausible
from sapct.synthesis.methods.sap_plus.model import _allowance

VOXEL = np.array([3.0, 2.5, 2.5])


def test_an_obese_patient_who_fills_the_view_is_no_giant_and_is_not_turned(phantom):
    def unit(one):
        return np.minimum(one.mr.array / np.quantile(one.mr.array[one.body.array], 0.3), 2.5).astype("f4")

    other = make_patient(1, phantom.mr.grid.spacing)
    base = bounding_box(phantom.lungs.array)[0].start
    fat = np.where(ndimage.binary_erosion(phantom.body.array), unit(phantom), np.float32(2.5))
    obese = phantom.mr.like(fat).cropped(np.s_[base - 35 : base + 12, :, :])
    guesses = first_guesses(obese, other.mr.like(unit(other)), (False,), search=True)
    assert {one.pose.scale for one in guesses} == {1}
    (straight,) = (one for one in guesses if not one.pose.quarter_turns)
    here, there = (one.mr.grid.point(np.argwhere(one.lungs.array).mean(0)) for one in (phantom, other))
    assert straight.array.mean((1, 2, 3)) == pytest.approx(np.subtract(there, here)[::-1], abs=50)


def test_stool_fills_the_bowel_around_its_gas_and_spares_bone_and_lung():
    hu = np.full((16, 48, 48), 40, np.float32)
    hu[:, 8:14, 8:14], hu[:, 8:14, 18:24], hu[:, 34:, 30:] = -900, 700, -800
    gas = trunk.bowel_gas(hu, {"body": np.ones_like(hu), "lungs": hu == -800}, VOXEL)
    assert np.array_equal(gas, hu == -900)
    for seed in range(5):
        water, _, ct = trunk.with_stool(np.ones_like(hu), 0 * hu, hu, gas, VOXEL, np.random.default_rng(seed))
        assert water[:, 7, 8:14].mean() < 0.95
        assert np.array_equal(ct[np.isin(hu, (700, -800))], hu[np.isin(hu, (700, -800))])
        assert (ct[water != 1] < 140).all()


GRID = Grid((60, 50, 80), (4, 4, 5))
SPINE, RIB, STOOL, ARM = (
    np.s_[:, 36:44, 26:34],
    np.s_[58:60, 12:38, 10:12],
    np.s_[20:26, 14:22, 16:24],
    np.s_[:, 22:28, :4],
)


def mask(*boxes):
    made = np.zeros(GRID.shape, np.float32)
    for box in boxes:
        made[box] = 1
    return made


def believed(of_atlases):
    found, lungs = mask(SPINE, RIB, STOOL, ARM), mask(np.s_[50:, 10:40, 10:24], np.s_[50:, 10:40, 36:50]) > 0
    fused = Fused(of_atlases, of_atlases, of_atlases, np.ones(GRID.shape, np.uint16), lungs, lungs)
    no = implausible(found, found, fused, Image(lungs, GRID))
    return [float((~no[box]).mean()) for box in (SPINE, RIB, STOOL, ARM)]


def test_the_atlases_veto_bone_in_the_bowel_but_neither_a_rib_between_theirs_nor_an_arm_that_they_lack():
    assert believed(mask(SPINE, np.s_[61:64, 12:38, 10:12])) == [1, 1, 0, 1]


def test_atlases_that_miss_the_spine_have_no_veto():
    assert believed(mask(np.s_[:, 2:10, 40:48])) == [1, 1, 1, 1]


@pytest.mark.parametrize(("millions", "most"), [((2, 3, 100), 45), ((40, 40), 25), ((10, 30, 30), 20)])
def test_training_gives_large_patients_the_voxels_that_small_ones_leave(millions, most):
    assert _allowance([size * 10**6 for size in millions]) == most * 10**6
