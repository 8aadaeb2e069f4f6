"""The steps of the SAP paper, against its equations and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scans import ball, chest, dice, target
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from sapct.image import Grid, Image
from sapct.library.storage import Library
from sapct.pipeline.prediction import Prediction
from sapct.pipeline.runner import StageRunner
from sapct.preprocess.scan import Scan
from sapct.registration.similarity import LocalCorrelation
from sapct.settings import Settings
from sapct.settings.sections import Clustering, Corrections, Selection
from sapct.synthesis.clustering import cluster, k_means
from sapct.synthesis.corrections import correct, lung_lesions
from sapct.synthesis.gaussian_process import KernelFeatures, Training, candidates, draw_samples, regress
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.methods import METHODS
from sapct.synthesis.selection import select_atlases
from sapct.synthesis.warped import WarpedAtlas

GRID = Grid.centred((40, 30, 16), (4, 4, 5), (0, 0, 0))
EVERYWHERE, NOWHERE = np.ones(GRID.shape, bool), np.zeros(GRID.shape, bool)


def texture(seed):
    return (1000 + 2000 * ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=GRID.shape), 1)).astype("f4")


def scan_of(mr, lungs=NOWHERE):
    return Scan(Image(mr, GRID), Image(EVERYWHERE, GRID), Image(lungs, GRID))


def test_lncc_is_the_correlation_under_a_gaussian_and_0_where_flat():
    first, second, voxel = texture(0), texture(0) + texture(1), (8, 14, 21)
    weights = np.exp(-np.square((np.indices(GRID.shape).T - voxel) * GRID.voxel_mm).sum(-1).T / (2 * 9**2))
    covariance = np.cov(first.ravel(), second.ravel(), aweights=weights.ravel())
    lncc = LocalCorrelation(Image(first, GRID), 9)
    assert lncc(second)[voxel] == pytest.approx(covariance[0, 1] / np.sqrt(np.diag(covariance).prod()), abs=2e-3)
    assert not lncc(np.full(GRID.shape, 700, "f4")).any()


def test_the_atlas_that_is_most_alike_and_has_a_vote_is_selected():
    mr, left, top = texture(0), np.arange(40) < 20, np.arange(16)[:, None, None] > 13
    atlases = [
        WarpedAtlas("a", np.where(left, 2 * mr, texture(1)), mr * 0 + 1, EVERYWHERE & ~top, NOWHERE),
        WarpedAtlas("b", np.where(left, texture(2), mr), mr * 0 + 2, EVERYWHERE, NOWHERE),
    ]
    composite = select_atlases(scan_of(mr), atlases, Selection())
    assert (composite.asm[:14, :, :15] == 1).all()
    assert (composite.asm[:, :, 25:] == 2).all()
    assert (composite.asm[14:] == 2).all()
    assert np.array_equal(composite.ct, composite.asm)


def test_k_means_is_scikit_learns():
    values = np.abs(texture(0)).ravel()
    start = np.linspace(0, values.max(), 13)[1::2, None]
    expected = KMeans(6, init=start, tol=0, max_iter=500).fit(values[:, None].astype(float)).cluster_centers_.ravel()
    np.testing.assert_allclose(k_means(values, Clustering(6, 500, 0.0)), np.sort(expected), rtol=1e-4)


def test_the_random_field_mends_levels_that_noise_has_tipped():
    truth = 1 + (texture(0) > 1000)
    mr, centres = 100.0 * truth + np.random.default_rng(0).normal(0, 35, GRID.shape), np.array([100, 200], "f4")
    plain, smoothed = (cluster(mr, EVERYWHERE, centres, Clustering(smoothing=reward)) for reward in (0, 0.5))
    assert np.array_equal(plain, 1 + (mr > 150))
    assert (smoothed != truth).mean() < 0.7 * (plain != truth).mean()


@pytest.mark.parametrize(("position", "volumes"), [(1 / 8, [0.0]), (0, [0.3, -0.8, 1.5])], ids=["eq5", "eq6"])
def test_the_regression_is_scikit_learns_on_the_same_samples(position, volumes):
    rng, count = np.random.default_rng(0), len(volumes)
    levels, own = np.stack([texture(n) / 4 for n in range(count)]), texture(9) / 4
    training = Training(levels[:, None], levels + texture(5) / 10 - 350, rng.random(levels.shape) < 0.8)
    features = KernelFeatures.of([(0, 0, 0, 0)], [1 / 60], GRID.voxel_mm * position, volumes)
    places, wanted = candidates(GRID.voxel_mm, 1, count, 8.0 * (count > 1)), rng.random(GRID.shape) < 0.001
    found = regress(own[None], 80 * wanted, training, features, places, 1, 0.5)
    assert wanted.sum() > 10
    for voxel in np.argwhere(wanted):
        samples = np.empty((80, 4), np.int64)
        assert draw_samples(training.usable, places, *voxel, samples) == 80
        at, step = tuple(samples.T), GRID.voxel_mm * position
        points = np.column_stack([levels[at] / 60, samples[:, 1:] * step, np.take(volumes, samples[:, 0])])
        process = GaussianProcessRegressor(RBF(1.0), alpha=0.25, optimizer=None).fit(points, training.residuals[at])
        expected = process.predict([[own[tuple(voxel)] / 60, *voxel * step, 0]])
        assert found[tuple(voxel)] == pytest.approx(expected[0], abs=0.05)


@pytest.fixture(scope="module")
def inputs(phantom, library):
    scan, atlases = target(chest(phantom.mr, phantom)).scan, Library(library)
    return Prediction(scan, atlases, atlases.entries(), Settings(), StageRunner()).inputs(METHODS["sap"])


def test_sap_finds_the_bone_and_the_density_of_the_lungs(inputs, phantom):
    ct, truth, lungs = (
        METHODS["sap"].estimate(inputs).values,
        chest(phantom.true_ct, phantom).array,
        inputs.target.lungs,
    )
    assert dice(ct > 140, truth > 140) > 0.6
    assert ct[lungs.array].mean() == pytest.approx(truth[lungs.array].mean(), abs=40)


def test_sharing_samples_in_blocks_changes_little(inputs):
    alone = replace(inputs, settings=Settings().changed({"regression.block_voxels": 1}))
    difference = np.abs(METHODS["sap"].estimate(inputs).values - METHODS["sap"].estimate(alone).values)
    assert 0 < difference[inputs.target.body.array].mean() < 6


def test_a_lesion_is_hot_wide_and_in_the_lung():
    lungs, suv = ball(GRID, (8, 15, 12), 35), np.ones(GRID.shape, "f4")
    lesion, warm, outside = (ball(GRID, index, 11) for index in ((8, 15, 9), (8, 15, 16), (8, 15, 32)))
    suv[lesion], suv[warm], suv[outside], suv[8, 21, 12] = 3, 2.4, 9, 50
    found = lung_lesions(Image(suv, GRID), Image(lungs, GRID), Corrections()).array
    assert np.array_equal(found, (ndimage.median_filter(suv, 3) > 2.5) & lungs)
    assert dice(found, lesion) > 0.6
    assert not lung_lesions(Image(suv, GRID), Image(lungs, GRID), Corrections(lesion_diameter_mm=40)).array.any()


def test_a_void_is_gas_only_where_an_atlas_has_gas():
    gas, metal, soft = ball(GRID, (8, 15, 8), 14), ball(GRID, (8, 15, 32), 14), np.full(GRID.shape, 40, "f4")
    atlas = WarpedAtlas("a", texture(0), np.where(ball(GRID, (8, 20, 7), 12), -1000, soft), EVERYWHERE, NOWHERE)
    found = correct(
        Estimate(soft), Inputs(scan_of(np.maximum(texture(0), 600) * ~gas * ~metal), [atlas], Settings()), ["gas"]
    )
    assert (found.values[gas] == -1000).all()
    assert (found.values[metal] == 40).all()
    assert [(one.kind, one.position) for one in found.findings] == [("void", GRID.point((8, 15, 32)))]
