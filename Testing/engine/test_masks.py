"""Body and lung masks against the phantom's truth."""

import numpy as np
import pytest
from scans import ball, cropped, dice, effusion, heights, kinds, left_lung, muscle_signal, painted, target
from scipy import ndimage

from sapct.errors import InputError
from sapct.numerics.masks import middle

ALL = slice(None)


def deepest(mask, grid):
    return grid.point(np.unravel_index(ndimage.distance_transform_edt(mask).argmax(), mask.shape))


def test_a_clean_scan_gives_its_body_and_lungs_and_no_finding(phantom):
    found = target(phantom.mr, water=phantom.water, fat=phantom.fat)
    assert dice(found.body.array, phantom.body.array) > 0.96
    assert dice(found.lungs.array, phantom.lungs.array) > 0.88
    assert found.body.array[phantom.lungs.array | phantom.gas.array].all()
    assert not found.lungs.array[phantom.gas.array].any()
    assert found.findings == ()


@pytest.mark.parametrize("cut", ["base", "apex", "side", "back"])
def test_lungs_that_the_edge_cuts_open_stay_in_the_body_and_are_found(phantom, cut):
    z, y, x = np.rint(ndimage.center_of_mass(left_lung(phantom))).astype(int)
    box = {"base": [slice(z, None)], "apex": [slice(z)], "side": [ALL, ALL, slice(x)], "back": [ALL, slice(y + 3)]}[cut]
    found, body, lungs = target(cropped(phantom.mr, *box)), cropped(phantom.body, *box), cropped(phantom.lungs, *box)
    assert dice(found.body.array, body.array) > 0.95
    assert dice(found.lungs.array, lungs.array) > 0.85
    assert not found.lungs.array[~body.array].any()
    assert found.scan.whole_lung_ml is None
    assert kinds(found) == (["truncation"] if cut in ("side", "back") else [])


@pytest.mark.parametrize("half", ["front", "back"])
def test_a_lung_that_opens_onto_a_corner_of_the_image_is_lung(phantom, half):
    _, y, x = np.rint(ndimage.center_of_mass(left_lung(phantom))).astype(int)
    box = ALL, slice(y) if half == "front" else slice(y, None), slice(x - 2, None)
    found, body, lungs = target(cropped(phantom.mr, *box)), cropped(phantom.body, *box), cropped(phantom.lungs, *box)
    assert found.body.array[lungs.array].mean() > 0.97
    assert dice(found.lungs.array, lungs.array) > 0.8
    assert dice(found.body.array, body.array) > 0.93


@pytest.mark.parametrize("part", ["belly", "head"])
def test_no_lungs_are_found_where_none_are_in_view(phantom, part):
    base, apex = heights(phantom.lungs)
    found = target(cropped(phantom.mr, slice(base - 1) if part == "belly" else slice(apex + 2, None)))
    assert not found.lungs.array.any()
    assert found.findings == ()


def test_gas_under_the_diaphragm_does_not_join_the_lung(phantom):
    lung = left_lung(phantom)
    _, y, x = np.rint(ndimage.center_of_mass(lung)).astype(int)
    dome = np.flatnonzero(lung[:, y, x])[0]
    gas = ball(phantom.mr.grid, (dome - 5, y, x - 2), 32) & ~ndimage.binary_dilation(lung)
    link = np.zeros_like(gas)
    link[dome - 5 : dome, y, x - 1] = True
    found = target(painted(phantom, gas | link, 0)).lungs.array
    assert found[gas].mean() < 0.05
    assert dice(found, phantom.lungs.array) > 0.87


def test_one_lung_is_found_and_reported(phantom):
    gone = left_lung(phantom)
    found = target(painted(phantom, gone, 0.9))
    assert dice(found.lungs.array, phantom.lungs.array & ~gone) > 0.87
    assert kinds(found) == ["one-lung"]
    assert "right only" in found.findings[0].message


@pytest.mark.parametrize("signal", [0.35, 0.5])
def test_an_effusion_as_dark_as_the_lung_threshold_is_not_lung(phantom, signal):
    fluid = effusion(phantom)
    found = target(painted(phantom, fluid, signal))
    assert found.lungs.array[fluid].mean() < 0.05
    assert dice(found.lungs.array, phantom.lungs.array & ~fluid) > 0.85
    assert kinds(found) == ["effusion"]


def test_a_lung_that_is_brighter_only_by_its_noise_is_no_effusion(phantom):
    left = left_lung(phantom)
    four_coils = np.sqrt(np.random.default_rng(0).chisquare(8, left.shape) / 8)
    noise = four_coils * np.where(left, 0.3, 0.04) * muscle_signal(phantom)
    found = target(phantom.mr.like(np.where(phantom.lungs.array, noise, phantom.mr.array).astype("f4")))
    assert found.lungs.array[left].mean() > 0.95
    assert found.findings == ()


def test_seeds_choose_their_own_lungs(phantom):
    left = left_lung(phantom)
    seeds = [deepest(lung, phantom.mr.grid) for lung in (left, phantom.lungs.array & ~left)]
    assert np.array_equal(target(phantom.mr, lung_seeds=seeds).lungs.array, target(phantom.mr).lungs.array)
    one = target(phantom.mr, lung_seeds=seeds[:1])
    assert dice(one.lungs.array, left) > 0.87
    assert kinds(one) == ["lung-mask-wrong", "one-lung"]


@pytest.mark.parametrize(
    ("place", "cause"),
    [("thigh", "not in a dark region"), ("room", "not in a dark region"), ("gas", "below the lungs")],
)
def test_a_seed_outside_the_lungs_is_refused_with_its_file(phantom, tmp_path, place, cause):
    grid = phantom.mr.grid
    gas = ball(grid, (heights(phantom.lungs)[0] - 14, 22, 32), 25)
    seed = {"thigh": grid.point((3, 25, 20)), "room": (0, 0, 5000), "gas": middle(gas, grid)}[place]
    with pytest.raises(InputError, match=f"seeds.fcsv: the lung seed .*{cause}"):
        _ = target(painted(phantom, gas, 0), lung_seeds=[seed], paths={"lung_seeds": tmp_path / "seeds.fcsv"}).lungs


def test_a_seed_in_a_small_pocket_is_followed_but_doubted(phantom):
    grid, base = phantom.mr.grid, heights(phantom.lungs)[0]
    gas = ball(grid, (base - 14, 22, 32), 25)
    found = target(cropped(painted(phantom, gas, 0), slice(base - 1)), lung_seeds=[middle(gas, grid)])
    assert found.lungs.array[gas[: base - 1]].mean() > 0.8
    assert "doubtful-seed" in kinds(found)


def test_given_masks_are_used_as_they_are(phantom):
    found = target(phantom.mr, body_mask=phantom.body, lung_mask=phantom.lungs)
    assert np.array_equal(found.body.array, phantom.body.array)
    assert np.array_equal(found.lungs.array, phantom.lungs.array)


def test_air_that_is_not_dark_is_reported(phantom):
    grey = phantom.mr.like(phantom.mr.array + phantom.mr.array.max())
    assert "body-implausible" in kinds(target(grey))
    assert "no-skin" in kinds(target(cropped(grey, ALL, slice(10, 40), slice(20, 50))))
