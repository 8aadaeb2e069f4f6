"""The shared array routines, against scipy."""

import numpy as np
import pytest
from scipy import ndimage

from sapct.image import Grid, Image
from sapct.numerics.bell import bell
from sapct.numerics.filters import blur, box_mean
from sapct.numerics.masks import dilate, erode, regions
from sapct.numerics.resampling import by_slabs, interpolated, nearest, onto, regrid

VALUES = np.random.default_rng(0).normal(size=(9, 14, 19)).astype("f4")
VOXEL = np.array([3.0, 2.0, 1.5])


def test_blur_is_a_gaussian_mean_over_what_is_inside():
    def gaussian(values):
        return ndimage.gaussian_filter(values, (0.8, 1.5, 2.0), mode="constant", truncate=3)

    np.testing.assert_allclose(blur(VALUES, (0.8, 1.5, 2.0)), gaussian(VALUES) / gaussian(VALUES * 0 + 1), atol=1e-5)


def test_a_box_mean_counts_cut_voxels_by_their_share():
    assert box_mean(VALUES, (0, 3, 5))[4, 6, 9] == pytest.approx(VALUES[4, 5:8, 7:12].mean(), abs=1e-6)
    assert box_mean(VALUES, (0, 0, 2))[4, 6, 9] == pytest.approx(VALUES[4, 6, 8:11] @ [0.25, 0.5, 0.25], abs=1e-6)


def test_regridding_is_itks_linear_interpolation():
    image = Image(VALUES, Grid((19, 14, 9), (1.5, 2, 3), (10, -20, 300)))
    grid = Grid.centred((20, 11, 15), (1.1, 2.2, 1.3), image.grid.centre)
    np.testing.assert_allclose(regrid(image, grid, 0).array, image.resampled(grid).array, atol=1e-5)


@pytest.mark.parametrize("radius", [0, 2, 4.6, 7])
def test_morphology_is_in_millimetres(radius):
    mask = VALUES > 2.6
    assert np.array_equal(dilate(mask, radius, VOXEL), ndimage.distance_transform_edt(~mask, VOXEL) <= radius)
    assert np.array_equal(erode(~mask, radius, VOXEL), ndimage.distance_transform_edt(~mask, VOXEL) > radius)


def test_regions_are_reported_largest_first_with_their_volume_and_place():
    mask = np.zeros((9, 9, 9), bool)
    mask[1, 1, 1] = mask[2, 4:7, 2] = mask[5:8, 5:8, 5:8] = True
    found = regions("void", "{:.0f} ml", Image(mask, Grid((9, 9, 9), (10, 10, 10), (100, 0, 0))), 2)
    assert [(one.message, one.position) for one in found] == [("27 ml", (160, 60, 60)), ("3 ml", (120, 50, 20))]


def test_the_bell_curve_is_the_exponential():
    squares = np.linspace(0, 100, 2001, dtype="f4")
    np.testing.assert_allclose([bell(square) for square in squares], np.exp(-squares / 2), atol=1e-5)


def test_interpolation_between_parallel_grids_is_that_of_itk(monkeypatch):
    monkeypatch.setattr("sapct.numerics.resampling._SLAB_VOXELS", 500)
    rng = np.random.default_rng(0)
    for _ in range(10):
        axes = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3)
        source = Grid((9, 12, 7), tuple(rng.uniform(1, 4, 3)), tuple(rng.uniform(-5, 5, 3)), tuple(axes.ravel()))
        grid = Grid.centred((14, 11, 16), rng.uniform(1, 4, 3), np.add(source.centre, rng.uniform(-5, 5, 3)))
        image = Image(rng.normal(size=source.shape).astype("f4"), source)
        np.testing.assert_allclose(interpolated(image, grid, -9).array, image.resampled(grid, -9).array, atol=1e-4)
        mask, labels = image.like(image.array > 0), image.like(rng.integers(1, 99, source.shape).astype("u2"))
        assert np.array_equal(nearest(labels, grid).array, labels.resampled(grid, labels=True).array)
        np.testing.assert_allclose(
            by_slabs(image, grid, lambda one: one.array, -9).array, onto(image, grid, -9).array, atol=1e-4
        )
        assert np.array_equal(interpolated(mask, grid).array, mask.resampled(grid).array)
