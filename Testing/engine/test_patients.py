"""Metal and cut arms, as far as the masks."""

from dataclasses import replace

import numpy as np
import pytest
from scans import ball, cropped, dice, heights, kinds, painted, shoulder_void, target, uncorrected_pet

from sapct.errors import InputError
from sapct.image import Image
from sapct.phantom import make_patient
from sapct.preprocess.signal import SOFT_TISSUE

ALL = slice(None)


def hip_void(phantom):
    front = np.flatnonzero(phantom.body.array[19, :, 44])[0]
    return ball(phantom.mr.grid, (19, front + 3, 44), 40)


@pytest.mark.parametrize("make", [shoulder_void, hip_void])
def test_a_void_that_reaches_the_skin_stays_in_the_body(phantom, make):
    void = make(phantom)
    found, clean = target(painted(phantom, void, 0)), target(phantom.mr)
    assert (void & ~phantom.body.array).any()
    assert found.body.array[void & phantom.body.array].mean() > 0.97
    assert (found.body.array & ~clean.body.array).sum() < 0.25 * void.sum()
    assert np.median(found.scan.mr.array[void & phantom.body.array]) == SOFT_TISSUE
    assert kinds(found) == ["metal-void"]
    assert void[tuple(np.rint(phantom.mr.grid.index(found.findings[0].position)).astype(int))]


@pytest.mark.parametrize("radius_mm", [9, 13])
def test_a_small_void_at_the_skin_does_not_become_air(radius_mm):
    fine = make_patient(0, (4, 4, 5))
    void = ball(fine.mr.grid, (75, np.flatnonzero(fine.body.array[75, :, 66])[0] + 1, 66), radius_mm)
    found = target(cropped(painted(fine, void, 0), slice(60, 90)))
    assert found.body.array[(void & fine.body.array)[60:90]].mean() > 0.95
    assert kinds(found) == ["skin-void"]


def test_a_deep_void_with_a_narrow_mouth_is_filled_to_its_floor(phantom):
    front = np.flatnonzero(phantom.body.array[19, :, 42])[0]
    void = ball(phantom.mr.grid, (19, front + 6.3, 42), 50)
    found = target(painted(phantom, void, 0))
    assert (found.scan.mr.array[void & phantom.body.array] >= SOFT_TISSUE).mean() > 0.95
    assert kinds(found) == ["metal-void"]


def test_a_void_through_the_chest_wall_does_not_turn_the_lung_into_outside_air(phantom):
    z = sum(heights(phantom.lungs)) // 2
    void = ball(phantom.mr.grid, (z, np.flatnonzero(phantom.body.array[z, :, 42])[0] + 3, 42), 35)
    found = target(painted(phantom, void, 0))
    assert (void & phantom.lungs.array).any()
    assert found.body.array[void & phantom.body.array].mean() > 0.9
    assert dice(found.lungs.array, phantom.lungs.array) > 0.87
    assert kinds(found) == ["metal-void"]


@pytest.fixture(params=["cropped", "zeroed"])
def armless(request, phantom):
    narrow = cropped(phantom.mr, ALL, ALL, slice(10, -10))
    return narrow if request.param == "cropped" else narrow.resampled(phantom.mr.grid)


def test_cut_arms_are_reported(armless):
    (finding,) = target(armless).findings
    assert finding.kind == "truncation"
    assert "right, left." in finding.message
    assert abs(finding.position[0] - armless.grid.centre[0]) == pytest.approx(150, abs=8)


@pytest.mark.parametrize("role", ["nac_pet", "pet"])
def test_cut_arms_are_completed_from_whichever_pet_is_given(phantom, armless, role):
    found = target(armless, **{role: phantom.pet if role == "pet" else uncorrected_pet(phantom)})
    body, beyond = found.body.resampled(found.result_grid).resampled(phantom.mr.grid).array, np.r_[:10, -10:0]
    assert dice(body[..., beyond], phantom.body.array[..., beyond]) > 0.88
    assert kinds(found) == ["body-completed"] * 2
    assert found.result_grid.index(armless.grid.origin) % 1 == pytest.approx([0, 0, 0], abs=1e-6)


@pytest.mark.parametrize("role", ["nac_pet", "pet"])
def test_a_pet_changes_nothing_where_nothing_is_cut(phantom, role):
    found = target(phantom.mr, **{role: phantom.pet if role == "pet" else uncorrected_pet(phantom)})
    assert np.array_equal(found.body.array, target(phantom.mr).body.array)
    assert found.result_grid == phantom.mr.grid
    assert found.findings == ()


def test_an_uncorrected_pet_from_elsewhere_is_refused(phantom):
    pet = uncorrected_pet(phantom)
    moved = Image(pet.array, replace(pet.grid, origin=tuple(np.add(pet.grid.origin, (0, 120, 0)))))
    with pytest.raises(InputError, match=r"nac\.nii: its outline does not lie on"):
        _ = target(phantom.mr, nac_pet=moved, paths={"nac_pet": "nac.nii"}).body
