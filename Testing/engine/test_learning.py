"""`sap-plus`: its parts against plain arithmetic, and the whole on a patient whom the library has not seen."""

from dataclasses import replace

import numpy as np
import pytest
from scans import ball, chest, dice, heights, painted, predicted, target
from scipy import ndimage
from scipy.optimize import approx_fprime
from scipy.special import log_softmax

from sapct.image import Grid, Image
from sapct.library.storage import Library
from sapct.pipeline.prediction import Prediction
from sapct.pipeline.runner import StageRunner
from sapct.preprocess.scan import Scan
from sapct.settings import Settings
from sapct.synthesis.methods import METHODS
from sapct.synthesis.methods.sap_plus import distribution, network
from sapct.synthesis.methods.sap_plus.features import IN_PHASE, UNIT, Layout, VoxelFeatures
from sapct.synthesis.methods.sap_plus.fusion import fuse
from sapct.synthesis.methods.sap_plus.lung_density import inflated, volume_line
from sapct.synthesis.warped import WarpedAtlas

GRID = Grid.centred((17, 17, 15), (2, 2, 3), (0, 0, 0))


def fused_scene(turn=lambda array: array):
    rng = np.random.default_rng(0)

    def some(low, high):
        return np.ascontiguousarray(turn(rng.uniform(low, high, GRID.shape).astype("f4")))

    scan = Scan(*(Image(array, GRID) for array in (some(500, 2000), some(0, 1) > 0.1, some(0, 1) > 0.9)))
    atlases = [
        WarpedAtlas("", scan.mr.array + some(-n, n), some(-900, 900), some(0, 1) > 0.2, some(0, 1) > 0.9)
        for n in (300, 150, 600)
    ]
    return scan, atlases, fuse(scan.mr.array, 1000, GRID, atlases, 50)


def test_fusion_weighs_each_atlas_by_its_inverse_squared_misfit():
    def blur(values, sigma):
        top, bottom = (ndimage.gaussian_filter(a, sigma, mode="constant", truncate=3) for a in (values, values * 0 + 1))
        return top / bottom

    scan, atlases, fused = fused_scene()
    near = [blur(np.square((atlas.mr - scan.mr.array) / 1000), 1) for atlas in atlases]
    votes, cts = np.array([atlas.votes for atlas in atlases]), np.array([atlas.ct for atlas in atlases])
    weights, some = votes / np.square([one + blur(one, 2.8) / 2 + 0.003 for one in near]), votes.any(0)
    np.testing.assert_allclose(fused.ct[some], np.average(cts[:, some], 0, weights[:, some]), atol=0.1)
    squashed = np.ma.array(1.5 * cts / (np.abs(cts) + 250), mask=~votes)
    np.testing.assert_allclose(fused.spread[some], squashed.std(0)[some], atol=2e-3)
    assert np.array_equal(fused.asm, np.select(votes[[1, 0, 2]], [2, 1, 3]))


def test_a_mirrored_patient_has_the_same_features_in_a_mirrored_order():
    def middle(turn):
        scan, _, fused = fused_scene(turn)
        features = VoxelFeatures(scan, 1000, fused, GRID.voxel_mm, layout, IN_PHASE)
        return scan, features.at(np.array([np.ravel_multi_index((7, 8, 8), GRID.shape)]), np.int16)[0]

    layout = Layout(IN_PHASE)
    (scan, plain), (_, mirrored) = middle(lambda array: array), middle(lambda array: array[::-1].swapaxes(1, 2))
    np.testing.assert_allclose(plain[:27] / UNIT, scan.mr.array[6:9, 7:10, 7:10].ravel() / 1000, atol=1e-3)
    assert [np.abs(plain[order] - mirrored).max() <= 1 for order in layout.mirrors()].count(True) == 1


def test_the_gradient_is_that_of_the_cross_entropy():
    rng, widths = np.random.default_rng(0), (4, 6, 5, 3)
    inputs, labels = rng.normal(size=(10, 4)), rng.dirichlet(np.ones(3), 10)
    parameters = rng.normal(size=network.parameter_count(widths))

    def loss(flat):
        values = inputs
        for number, layer in enumerate(network.layers(flat, widths)):
            values = (np.maximum(values, 0) if number else values) @ layer[:-1] + layer[-1]
        return -(labels * log_softmax(values, axis=1)).sum(1).mean()

    gradient = np.empty_like(parameters)
    network.back_propagate(network.layers(parameters, widths), inputs, labels, network.layers(gradient, widths))
    np.testing.assert_allclose(gradient, approx_fprime(parameters, loss), atol=1e-5)


def test_an_unsure_voxel_is_bone_or_muscle_and_not_their_mean():
    muscle, bone = distribution.soft_labels(np.array([50.0, 700.0]))
    probabilities = np.array([0.7 * muscle + 0.3 * bone, 0.3 * muscle + 0.7 * bone], "f4")
    summary = distribution.Summary(*distribution.summarise(probabilities, 140))
    np.testing.assert_allclose([summary.bone, summary.mean], [[0.3, 0.7], [245, 505]], rtol=1e-5)
    lungs = np.zeros(2, bool)
    values = distribution.chosen(summary, lungs, 0.5)
    np.testing.assert_allclose(values, [50, 700], atol=2)
    error = np.sqrt([0.3 * (650**2 + 100**2), 0.3 * 650**2 + 0.7 * 100**2])
    np.testing.assert_allclose(distribution.uncertainty(summary, lungs, values, np.ones(3)), error, rtol=0.01)


def test_the_cut_keeps_the_expected_volume_of_bone():
    chances = np.concatenate([np.linspace(0.2, 0.6, 1000), np.ones(200), np.zeros(5000)])
    assert (chances >= distribution.volume_keeping_cut(chances)).sum() == 600


def test_calibration_finds_how_much_too_sure_a_network_is():
    rng, is_bone = np.random.default_rng(0), np.arange(40000) % 4 == 0
    values, lungs = np.where(is_bone, 800.0, 0.0), np.arange(40000) % 4 == 1
    summary = distribution.Summary(1.0 * is_bone, values, values, values, np.full(len(values), 20.0**2))
    hu = rng.normal(values, np.select([is_bone, lungs], [40, 28], 16))
    scales = distribution.calibrated_scales(summary, lungs, hu, np.ones(len(hu)), 140)
    np.testing.assert_allclose(scales, [0.8, 2, 1.4], rtol=0.04)


def test_lung_volume_sets_the_density_only_where_the_library_shows_that_it_does():
    volumes, hu = np.array([2500, 3000, np.nan, 4000, 5000]), np.array([-900.0, -800.0, -700.0, 30.0])
    line = volume_line(volumes, 8e5 / volumes - 1000)
    found = inflated(hu, 3200, line)
    assert found.mean() == pytest.approx(8e5 / 3200 - 1000)
    assert found[-1] == 30
    unrelated = volume_line(volumes, np.array([-780, -740, -700, -800, -750]))
    for volume, unfit in ((None, line), (1200, line), (3200, unrelated)):
        assert np.array_equal(inflated(hu, volume, unfit), hu)


def prediction(library, mr, **others):
    atlases = Library(library)
    return Prediction(target(mr, Settings(), **others).scan, atlases, atlases.entries(), Settings(), StageRunner())


@pytest.fixture(scope="module")
def unseen(phantom, library):
    return prediction(library, phantom.mr, water=phantom.water, fat=phantom.fat)


def test_sap_plus_beats_wca_and_knows_its_error(unseen, phantom):
    plus, wca = (unseen.estimate(METHODS[name]) for name in ("sap-plus", "wca"))
    truth, body = phantom.true_ct.array, phantom.body.array
    errors = [np.abs(one.values - truth) for one in (plus, wca)]
    assert dice(plus.bone(140), truth >= 140) > dice(wca.bone(140), truth >= 140)
    assert errors[0][body].mean() < 0.9 * errors[1][body].mean()
    assert plus.bone(140).sum() == pytest.approx((truth >= 140).sum(), rel=0.15)
    for region in (body, truth >= 140):
        assert 0.82 < (errors[0] <= 1.645 * plus.uncertainty)[region].mean() < 0.98
    assert not {"void", "unlike-library"} & {one.kind for one in plus.findings}


def test_a_library_with_dixon_channels_serves_a_target_without(unseen, phantom):
    inputs, truth = unseen.inputs(METHODS["sap-plus"]), phantom.true_ct.array >= 140
    bare = replace(inputs, target=replace(inputs.target, water=None, fat=None))
    found, wca = METHODS["sap-plus"].estimate(bare), unseen.estimate(METHODS["wca"])
    assert dice(found.bone(140), truth) > dice(wca.bone(140), truth) - 0.02


def test_two_atlases_are_enough(phantom, library):
    """Each is then taught through one other, so the atlases' spread is 0 in training and not in use."""
    ct, _ = predicted(target(chest(phantom.mr, phantom)), library, count=2)
    assert dice(ct.array >= 140, chest(phantom.true_ct, phantom).array >= 140) > 0.75


def test_a_library_without_lungs_gives_them_a_fixed_value_and_says_so(unseen, phantom):
    inputs = unseen.inputs(METHODS["sap-plus"])
    atlases = [replace(atlas, lungs=atlas.lungs & False) for atlas in inputs.atlases]
    found = METHODS["sap-plus"].estimate(replace(inputs, atlases=atlases))
    assert found.values[inputs.target.lungs.array] == pytest.approx(-750)
    assert "lungs-unmatched" in [one.kind for one in found.findings]


def test_a_void_in_the_thigh_is_reported_and_does_not_become_air(phantom, library):
    z = heights(phantom.body)[0] + 5
    depth = ndimage.distance_transform_edt(phantom.body.array[z])
    index = (z, *np.unravel_index(depth.argmax(), depth.shape))
    void = ball(phantom.mr.grid, index, 25)
    found = prediction(library, painted(phantom, void, 0)).estimate(METHODS["sap-plus"])
    assert found.values[void].min() >= 0
    (place,) = [one.position for one in found.findings if one.kind == "void"]
    assert np.linalg.norm(np.subtract(place, phantom.mr.grid.point(index))) < 15


def test_a_patient_unlike_the_library_is_told(phantom, library):
    noise = np.random.default_rng(0).lognormal(0, 0.4, phantom.mr.grid.shape).astype("f4")
    found = prediction(library, phantom.mr.like(phantom.mr.array * noise)).estimate(METHODS["sap-plus"])
    assert any(one.kind == "unlike-library" and one.position for one in found.findings)
