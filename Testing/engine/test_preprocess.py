"""Diffusion, bias correction and the common intensity scale."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from sapct.image import Grid, Image
from sapct.preprocess.correction import preprocess
from sapct.preprocess.diffusion import diffuse
from sapct.preprocess.intensity import fuzzy_c_means, landmarks, standardise
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import SOFT_TISSUE
from sapct.settings.sections import Intensity, Preprocess


@pytest.mark.parametrize("conductance", [0.5, 4.0])
def test_diffusion_is_itks(conductance):
    rng, grid = np.random.default_rng(0), Grid((23, 17, 14), (1.0, 1.5, 3.0))
    blobs = ndimage.gaussian_filter(rng.normal(size=grid.shape), 2) > 0
    mr = Image((1000 * blobs + rng.normal(0, 50, grid.shape)).astype("f4"), grid)
    expected = sitk.GetArrayFromImage(sitk.GradientAnisotropicDiffusion(mr.to_sitk(), 0.05, conductance, 1, 10))
    assert np.abs(expected - mr.array).max() > 50
    settings = Preprocess(diffusion_conductance=conductance, diffusion_time_step=0.05)
    np.testing.assert_allclose(diffuse(mr, settings).array, expected, atol=0.05)


def test_a_smooth_bias_is_taken_out_and_soft_tissue_is_put_at_its_level():
    grid = Grid.centred((60, 60, 40), 4, (0, 0, 0))
    z, y, x = np.indices(grid.shape)
    radius = np.hypot(y - 30, x - 30)
    muscle, fat = radius < 22, (radius >= 22) & (radius < 26)
    biased = 7 * (muscle + 2 * fat) * np.exp(0.005 * (x + z)) + np.random.default_rng(0).normal(0, 0.1, grid.shape)
    corrected = preprocess(Image(biased.astype("f4"), grid), Preprocess()).array[radius < 20]
    assert corrected.std() / corrected.mean() < 0.5 * biased[radius < 20].std() / biased[radius < 20].mean()
    assert corrected.mean() == pytest.approx(SOFT_TISSUE, rel=0.05)


def scan_of(values, water=None):
    mr = Image(values.astype("f4").reshape(20, 20, -1), Grid((values.size // 400, 20, 20), (2, 2, 2)))
    water = None if water is None else mr.like(water.reshape(mr.grid.shape))
    return Scan(mr, mr.like(mr.array > 0), mr.like(np.zeros(mr.grid.shape, bool)), water)


def test_matching_undoes_a_change_of_contrast_whatever_the_background():
    tissue = np.random.default_rng(0).uniform(600, 2500, 40000)
    other = scan_of(np.concatenate([1000 * (tissue / 1000) ** 1.4, np.zeros(60000)]))
    matched = standardise(other, landmarks(scan_of(tissue), Intensity()), Intensity()).mr.array.ravel()
    assert np.quantile(np.abs(matched[:40000] - tissue), 0.97) < 10
    assert not matched[40000:].any()


def test_matching_leaves_the_signal_of_lung_as_it_is():
    rng = np.random.default_rng(0)
    tissue = rng.uniform(600, 2500, 40000)
    gassy = np.concatenate([rng.uniform(50, 300, 8000), tissue])
    matched = standardise(scan_of(gassy), landmarks(scan_of(tissue), Intensity()), Intensity()).mr.array.ravel()
    np.testing.assert_allclose(matched[:8000], gassy[:8000], atol=0.51)


def test_water_normalisation_puts_water_at_the_soft_tissue_level():
    rng, settings = np.random.default_rng(0), Intensity(water_normalisation=True)
    water = np.repeat([20.0, 400.0, 900.0], 4000) + rng.normal(0, 10, 12000)
    scan = scan_of(np.repeat([2400.0, 1800.0, 1250.0], 4000) + rng.normal(0, 10, 12000), water)
    np.testing.assert_allclose(fuzzy_c_means(water, 3), [20, 400, 900], atol=3)
    normalised = standardise(scan, landmarks(scan, settings), settings).mr.array.ravel()
    assert normalised[8000:].mean() == pytest.approx(SOFT_TISSUE, rel=0.01)
