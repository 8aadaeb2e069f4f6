"""What must hold for any input, tried on seeded random ones."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scans import QUICK, chest, dice, predicted, target
from scipy import ndimage
from scipy.spatial.transform import Rotation

from sapct.evaluation.scores import evaluate
from sapct.files.formats import WRITABLE
from sapct.files.images import read_image, write_image
from sapct.image import AIR_HU, Grid, Image
from sapct.numerics.resampling import antialias_mm, onto
from sapct.pipeline.patient import Patient
from sapct.preprocess.grid import working_grid
from sapct.settings import Settings

DEFAULTS = Settings()


def restored(image, rng):
    """The same image in one of the 48 orders in which a file can store it."""
    turned = sitk.PermuteAxes(image.to_sitk(), rng.permutation(3).tolist())
    return Image.from_sitk(sitk.Flip(turned, (rng.random(3) < 0.5).tolist()))


def shifted(image, shift):
    return Image(image.array, replace(image.grid, origin=tuple(np.add(image.grid.origin, shift).tolist())))


@pytest.fixture(scope="module")
def clean(phantom, library):
    found = target(chest(phantom.mr, phantom), DEFAULTS)
    return found, predicted(found, library)[0]


@pytest.mark.parametrize("seed", range(4))
def test_storage_order_position_scale_and_format_do_not_change_the_pseudo_ct(clean, library, tmp_path, seed):
    rng, (found, ct) = np.random.default_rng(seed), clean
    mr, shift = found.patient.mr, rng.uniform(-600, 600, 3)
    path = tmp_path / f"mr{WRITABLE[seed]}"
    write_image(shifted(restored(mr.like(mr.array * np.float32(10 ** rng.uniform(-5, 5))), rng), shift), path)
    other = target(Patient.read(path).mr, DEFAULTS)
    assert other.mr.grid.matches(shifted(ct, shift).grid)
    assert dice(other.body.array, found.body.array) > 0.9995
    assert dice(other.lungs.array, found.lungs.array) > 0.999
    # Rounding of the positions tips a few of the registration's discrete choices.
    assert np.abs(predicted(other, library)[0].array - ct.array)[found.body.array].mean() < 5


def test_an_oblique_scan_gives_the_pseudo_ct_of_an_upright_one_as_nearly_as_its_voxels_allow(phantom, library):
    upright = chest(phantom.mr, phantom)
    turn = Rotation.from_euler("x", 15, degrees=True).as_matrix()
    size, spacing = np.array([64, 51, 44]), np.array(upright.grid.spacing)
    origin = upright.grid.centre - turn @ ((size - 1) / 2 * spacing)
    grid = Grid(*(tuple(values.ravel().tolist()) for values in (size, spacing, origin, turn)))
    found, truth = target(phantom.mr.resampled(grid)), chest(phantom.true_ct, phantom)
    where = chest(phantom.body, phantom).array & found.patient.mr.field_of_view(truth.grid)
    errors = [
        np.abs(predicted(one, library)[0].resampled(truth.grid, AIR_HU).array - truth.array)[where].mean()
        for one in (target(upright), found)
    ]
    assert errors[1] < 1.3 * errors[0]
    assert dice(found.lungs.resampled(phantom.mr.grid).array, phantom.lungs.array) > 0.88
    assert found.findings == ()


def test_channels_whose_origins_differ_by_rounding_keep_their_very_voxels(phantom):
    water, fat = shifted(phantom.water, 1e-5), restored(shifted(phantom.fat, -1e-5), np.random.default_rng(0))
    scan = target(phantom.mr, QUICK, water=water, fat=fat).scan
    assert np.array_equal(scan.water.array, phantom.water.array)
    assert np.allclose(scan.fat.array, phantom.fat.array, atol=0.05)


@pytest.mark.parametrize("seed", range(8))
def test_a_fine_image_in_any_storage_order_is_averaged_as_scipy_does_it(seed):
    rng = np.random.default_rng(seed)
    image = Image(rng.random((20, 30, 40), "f4"), Grid((40, 30, 20), tuple(rng.uniform(0.7, 1.2, 3)), (5, -9, 80)))
    grid = working_grid(image.grid, 2)
    sigma = antialias_mm(image.grid.voxel_mm, grid.voxel_mm) / image.grid.voxel_mm
    wanted = image.like(ndimage.gaussian_filter(image.array, sigma, truncate=3)).resampled(grid).array
    inner = (slice(2, -2),) * 3
    assert np.allclose(onto(restored(image, rng), grid).array[inner], wanted[inner], atol=2e-3)


@pytest.mark.parametrize("extension", WRITABLE)
@pytest.mark.parametrize("seed", range(5))
def test_any_image_survives_every_format(tmp_path, extension, seed):
    rng = np.random.default_rng(seed)
    axes = Rotation.from_rotvec(rng.normal(0, 2, 3)).as_matrix() * rng.choice([-1, 1], 3)
    parts = rng.integers(2, 12, 3), rng.uniform(0.3, 8, 3), rng.uniform(-2000, 2000, 3), axes.ravel()
    grid = Grid(*(tuple(part.tolist()) for part in parts))
    image = Image((rng.random(grid.shape) * 250).astype(["u1", "i2", "u2", "i4", "f4"][seed]), grid)
    write_image(image, tmp_path / f"a{extension}")
    read = read_image(tmp_path / f"a{extension}")
    assert read.grid.matches(grid)
    assert np.array_equal(read.array, image.array)


@pytest.mark.parametrize("seed", range(4))
def test_the_measures_obey_their_identities(seed):
    rng = np.random.default_rng(seed)
    grid = Grid((20, 18, 16), tuple(rng.uniform(1, 4, 3)))
    a, b = (Image(ndimage.gaussian_filter(rng.normal(0, 4000, grid.shape), 2).astype("f4"), grid) for _ in "ab")
    everywhere = a.like(np.ones(grid.shape, bool))
    one, back, same = (evaluate(x, y, everywhere).scores["bone"] for x, y in ((a, b), (b, a), (a, a)))
    assert one["jaccard"] == pytest.approx(one["dice"] / (2 - one["dice"]))
    assert one["dice"] == pytest.approx(2 / (1 / one["sensitivity"] + 1 / one["precision"]))
    assert one["rvd_percent"] == pytest.approx(100 * (one["sensitivity"] / one["precision"] - 1))
    assert one["sensitivity"] == pytest.approx(back["precision"])
    assert max(one["masd_mm"], one["hausdorff95_mm"]) <= one["hausdorff_mm"]
    assert abs(one["me_hu"]) <= one["mae_hu"]
    for name in ("dice", "masd_mm", "hausdorff_mm", "hausdorff95_mm"):
        assert one[name] == pytest.approx(back[name])
    assert (same["dice"], same["hausdorff_mm"], same["mae_hu"]) == (1, 0, 0)
    turned = evaluate(*(restored(image, np.random.default_rng(seed)) for image in (a, b, everywhere))).scores["bone"]
    assert turned == pytest.approx(one)
