"""`sap-plus`: its parts against plain arithmetic, and the whole on a patient whom the library has not seen."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scans import ball, chest, dice, heights, painted, predicted, target
from scipy import ndimage

import sapct
from sapct.cli import main
from sapct.files.cases.folders import find_case
from sapct.image import Grid, Image
from sapct.library.storage import Library
from sapct.pipeline.prediction import Prediction
from sapct.pipeline.runner import StageRunner
from sapct.quality.verdict import verdict_of
from sapct.registration.pose import Pose
from sapct.registration.similarity import LocalCorrelation
from sapct.settings import Settings
from sapct.storage.stage_cache import StageCache
from sapct.study.fold import folds
from sapct.synthesis.bone_quality import atlas_quality, graded, judged_by_atlases
from sapct.synthesis.covering import choose
from sapct.synthesis.fusion import Fused, fuse
from sapct.synthesis.methods import METHODS
from sapct.synthesis.methods.sap_plus import inference, network, patches, pooled, training, volume_keeping_cut
from sapct.synthesis.methods.sap_plus.choice import viscera
from sapct.synthesis.methods.sap_plus.confidence import agreement, bone_quality
from sapct.synthesis.methods.sap_plus.layers import ALWAYS, in_units, stacked, target_layers
from sapct.synthesis.methods.sap_plus.lung_density import by_signal, inflated, lung_signal, signal_gain, volume_line
from sapct.synthesis.methods.sap_plus.model import Model
from sapct.synthesis.methods.sap_plus.shading import muscle_signal
from sapct.synthesis.methods.sap_plus.tumours import with_tumour
from sapct.synthesis.warped import WarpedAtlas

GRID = Grid.centred((17, 17, 15), (4, 4, 5), (0, 0, 0))


def test_fusion_weighs_each_atlas_by_its_smoothed_local_correlation():
    def blur(values, mm):
        top, bottom = (
            ndimage.gaussian_filter(a, mm / GRID.voxel_mm, mode="constant", truncate=3)
            for a in (values, values * 0 + 1)
        )
        return top / bottom

    def some(low, high):
        return rng.uniform(low, high, GRID.shape).astype("f4")

    rng = np.random.default_rng(0)
    mr = Image(some(500, 2000), GRID)
    atlases = [
        WarpedAtlas("", mr.array + some(-n, n), some(-900, 900), some(0, 1) > 0.1, some(0, 1) > 2)
        for n in (900, 500, 2000)
    ]
    fits = [LocalCorrelation(mr, 9)(atlas.mr) * atlas.votes for atlas in atlases]
    weights = np.array(
        [np.exp(10 * (blur(fit, 5) + blur(fit, 15))) * one.votes for fit, one in zip(fits, atlases, strict=True)]
    )
    fused, seen, cts = fuse(mr, atlases), weights.any(0), np.array([atlas.ct for atlas in atlases])
    np.testing.assert_allclose(fused.ct[seen], np.average(cts[:, seen], 0, weights[:, seen]), atol=1)
    assert np.array_equal(fused.asm, (weights.argmax(0) + 1) * seen)


def test_the_choice_serves_every_region_before_it_takes_another_good_atlas_for_one():
    upper, lower = np.repeat([[0.8, 0.0], [0.0, 0.6]], 50, 1).astype("f4")
    merits = np.array([upper, 0.99 * upper, 0.98 * upper, lower, 0.1 * lower])
    assert choose(merits, 2) == [0, 3]


def test_a_mirrored_atlas_has_no_vote_on_heart_liver_and_lungs_but_has_on_bone(library):
    atlas = Library(library).load(Library(library).entries()[0])
    region, lungs = viscera(atlas), atlas.scan.lungs
    base, apex = heights(lungs)
    assert region[lungs.array].all()
    assert region[(base + apex) // 2].sum() > 1.15 * lungs.array[(base + apex) // 2].sum()
    assert region[base - 5].any()
    assert not region[(atlas.ct.array > 300) & ~lungs.array].any()


def test_the_stacked_convolution_is_a_three_dimensional_one():
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=(4, 6, 5, 2)).astype("f4"), rng.normal(size=(3, 3, 3, 2)).astype("f4")
    found = network.convolved(x, kernel.transpose(1, 2, 0, 3).reshape(-1, 1))[..., 0]
    expected = sum(ndimage.correlate(x[..., n], kernel[..., n], mode="constant") for n in range(2))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def sample_of(library):
    atlas = Library(library).load(Library(library).entries()[0])
    layers = target_layers(atlas.scan) | {"truth": in_units(atlas.ct.array), "known": atlas.covered.array}
    return patches.Sample(stacked(layers, [*ALWAYS, "fat fraction", "opposed ratio", "truth", "known"]), atlas.ct.grid)


def test_a_patch_keeps_the_ct_on_its_mr(library):
    for seed in range(10):
        for layers, _, truth, known in patches.batch([sample_of(library)], np.random.default_rng(seed)):
            lungs = (layers[ALWAYS.index("lungs")] > 0.99) & (known > 0)
            assert known.any()
            assert not lungs.any() or np.median(truth[lungs]) < -1


def test_an_interrupted_training_goes_on_to_the_same_weights(library, tmp_path, monkeypatch):
    def interrupt(done):
        if done == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", -1)
    samples, told = [sample_of(library)], []
    with pytest.raises(KeyboardInterrupt):
        training.fit(samples, 5, 140, tmp_path / "state.npz", interrupt)
    resumed = training.fit(samples, 5, 140, tmp_path / "state.npz", told.append)
    whole = training.fit(samples, 5, 140, None, lambda done: None)
    assert told == [4, 5]
    assert all(np.array_equal(resumed[name], whole[name]) for name in whole)
    assert whole["head"].any()


@pytest.fixture(scope="module")
def model(library):
    return Model.of(Library(library).read_model("sap-plus"))


def test_the_network_gives_a_turned_and_mirrored_patient_the_same_result(model, phantom):
    scan, pose = target(chest(phantom.mr, phantom)).scan, Pose(True, 1)
    layers = target_layers(scan)
    plain = inference.opinion(model, layers, scan.mr.grid)
    turned = inference.opinion(model, {name: pose.voxels(one) for name, one in layers.items()}, pose.grid(scan.mr.grid))
    np.testing.assert_allclose(turned.median, pose.voxels(plain.median), atol=0.5)


@pytest.mark.parametrize(
    "damage",
    [
        {"weights/head": np.zeros(7)},
        {"spacing": np.full(3, 1e9)},
        {"lung_line": np.full(4, np.nan)},
        {"layers": np.array(3)},
    ],
)
def test_a_model_that_is_not_whole_is_not_used(model, damage):
    assert Model.of(model.as_arrays())
    assert Model.of(model.as_arrays() | damage) is None


def test_a_study_trains_a_few_networks_and_none_on_its_own_patients(library):
    atlases = Library(library)
    turns = folds(atlases, atlases.entries(), None, Settings().changed({"plus.folds": 2}), StageCache(None))
    assert len({tuple(entry.id for entry in fold.training) for fold in turns}) == 2
    assert all(fold.entry not in fold.training and len(fold.training) == 2 for fold in turns)


def test_bone_quality_is_the_expected_dice_and_the_agreement_with_the_atlases():
    chance, alone, of_atlases = np.array([[1, 0.6, 0.4, 0], [1, 1, 0, 0], [1, 0, 1, 0]])
    assert agreement(alone, of_atlases) == pytest.approx(0.5)
    assert bone_quality(chance, chance > 0.5, 0.5) == pytest.approx((2 * 1.6 / 4 + 0.5) / 2)


def test_the_atlases_judge_bone_by_their_fit_around_it_and_by_their_vote():
    bone, body = np.zeros((2, *GRID.shape), bool)
    bone[7:9, 6:10, 6:10], body[...] = True, True
    fit = np.where(ndimage.binary_dilation(bone, np.ones((3, 3, 3)), 4), 0.9, 0.1).astype("f4")
    fused = Fused(fit, bone.astype("f4"), fit, body, body, body)
    half = bone & (np.arange(GRID.shape[0]) == 7)[:, None, None]
    coarse = Grid(GRID.size, (8, 8, 8))
    assert atlas_quality(Image(bone, coarse), body, fused) == pytest.approx((2 * 0.9 + 0.7) / 3)
    assert atlas_quality(Image(half, coarse), body, fused) == pytest.approx((2 * 0.9 + 2 / 3) / 3)
    assert judged_by_atlases(Image(bone, coarse), body, fused).kind == "bone-quality"
    assert judged_by_atlases(Image(bone, coarse), body, replace(fused, fit=fit / 2)).kind == "bone-unreliable"

    # A Gaussian of σ = 3 mm leaves 2 / (3 √(2π)) of a plate 2 mm thick.
    plate, grid = np.zeros(body.shape, bool), Grid(GRID.size, (2, 2, 2))
    plate[:, :, body.shape[2] // 2] = True
    thin = atlas_quality(Image(plate, grid), body, replace(fused, bone=plate.astype("f4"), fit=np.full_like(fit, 0.9)))
    assert thin == pytest.approx((2 * 0.9 + 0.7) / 3 - 0.3 * (0.7 - 0.266), abs=0.003)


def test_a_quality_is_never_said_to_lie_below_itself():
    assert "is 0.56 out of 1, below 0.57" in graded(0.568, (0.57, 0.77), 100).message
    assert "is 0.57 out of 1, below 0.77" in graded(0.57, (0.57, 0.77), 100).message


def test_shading_is_taken_out_of_an_obese_body_without_taking_fat_for_muscle():
    grid = Grid.centred((80, 80, 20), (4, 4, 4), (0, 0, 0))
    _, y, x = np.indices(grid.shape) - 39.5
    body, muscle = np.hypot(x, y) < 38, (np.hypot(x, y) < 24) & (np.sin(x / 1.5) > -0.5)
    gain = np.exp(0.35 * y / 38).astype("f4")
    found = muscle_signal(Image(np.where(muscle, 1, 2.6).astype("f4") * body * gain, grid), body)
    np.testing.assert_allclose(found[muscle], gain[muscle], rtol=0.1)


def test_a_simulated_tumour_changes_the_mr_and_the_ct_alike_and_spares_bone():
    hu = np.full((16, 48, 48), 40, np.float32)
    hu[:, 20:28, 20:28] = 900
    for seed in range(5):
        mr, ct = with_tumour(np.ones_like(hu), hu, 3.0, np.array([3, 2, 2]), np.random.default_rng(seed))
        assert (mr != 1).any()
        assert np.array_equal(ct > 140, hu > 140)
        assert (ct[mr > 2.5] < -50).all()


def test_opinions_are_pooled_by_the_librarys_share_of_cts_alone():
    found, alone, of_atlases, asm = np.array([[0.2, 0.2], [0.6, 0.6], [1, 0], [1, 0]], "f4")
    fused = Fused(found, of_atlases, found, asm, asm, asm)
    assert pooled(found, alone, fused, 1) == pytest.approx([0.45 * 0.2 + 0.35 * 0.6 + 0.2, 0.65 * 0.2 + 0.35 * 0.6])
    assert pooled(found, alone, fused, 0.5)[0] == pytest.approx(0.35)
    assert pooled(found, alone, fused, 0) is found
    assert pooled(found, alone, replace(fused, bone=0 * of_atlases), 1) == pytest.approx(alone)


def test_the_cut_keeps_the_expected_volume_of_bone():
    chances = np.concatenate([np.linspace(0.2, 0.6, 1000), np.ones(200), np.zeros(5000)])
    assert (chances >= volume_keeping_cut(chances)).sum() == 600


def test_lung_volume_sets_the_density_only_where_the_library_shows_that_it_does():
    volumes, hu = np.array([2500, 3000, np.nan, 4000, 5000]), np.array([-900.0, -800.0, -700.0, 30.0])
    line = volume_line(volumes, 8e5 / volumes - 1000)
    found = inflated(hu, 3200, line)
    assert found.mean() == pytest.approx(8e5 / 3200 - 1000)
    assert found[-1] == 30
    unrelated = volume_line(volumes, np.array([-780, -740, -700, -800, -750]))
    for volume, unfit in ((None, line), (1200, line), (3200, unrelated)):
        assert np.array_equal(inflated(hu, volume, unfit), hu)


def test_the_lungs_signal_is_measured_above_the_noise_floor(phantom):
    scan = target(chest(phantom.mr, phantom)).scan
    mr = np.where(scan.lungs.array, 50, np.where(scan.body.array, 1000, 30)).astype("f4")
    assert lung_signal(replace(scan, mr=scan.mr.like(mr))) == pytest.approx(40)
    assert lung_signal(replace(scan, mr=scan.mr.like(mr * scan.body.array))) == pytest.approx(50)
    assert np.isnan(lung_signal(replace(scan, mr=scan.mr.like(np.full_like(mr, 30)))))


def test_lung_signal_sets_the_density_only_as_far_as_the_library_shows_that_it_does():
    signals, hu = np.array([40, 50, np.nan, 60, 70]), np.array([-900.0, -800.0, -700.0])
    gain = signal_gain(signals, 4 * signals - 1000)
    assert gain == pytest.approx([4, 0.75])
    assert by_signal(hu, 75, gain).mean() == pytest.approx(200 * 1.5**0.75 - 1000)
    unrelated = signal_gain(signals, np.array([-720, -760, -700, -830, -800]))
    for signal, unfit in ((np.nan, gain), (300, gain), (75, unrelated), (75, signal_gain(signals[:3], hu))):
        assert np.array_equal(by_signal(hu, signal, unfit), hu)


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
    assert not {"void", "bone-doubtful", "bone-unreliable", "poor-fit", "wrong-library"} & {
        one.kind for one in plus.findings
    }


def test_a_library_with_dixon_channels_serves_a_target_without(unseen, phantom):
    inputs, truth = unseen.inputs(METHODS["sap-plus"]), phantom.true_ct.array >= 140
    bare = Prediction(
        replace(inputs.target, water=None, fat=None), unseen.library, unseen.entries, Settings(), unseen.stages
    )
    found, wca = bare.estimate(METHODS["sap-plus"]), unseen.estimate(METHODS["wca"])
    assert dice(found.bone(140), truth) > dice(wca.bone(140), truth) - 0.02


def test_two_atlases_are_enough(phantom, library):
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


def test_the_bone_of_a_patient_unlike_the_library_does_not_pass(phantom, library):
    mr = chest(phantom.mr, phantom)
    noise = np.exp(4 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=mr.grid.shape), 1)).astype("f4")
    found = prediction(library, mr.like(mr.array * noise)).estimate(METHODS["sap-plus"])
    assert dice(found.bone(140), chest(phantom.true_ct, phantom).array >= 140) < 0.7
    assert verdict_of(found.findings)["bone"] != "pass"
    assert any(one.kind == "doubtful-region" and one.position for one in found.findings)


def kinds(record):
    return [finding["kind"] for finding in record["findings"]]


def test_an_untrained_library_fuses_and_says_so_until_one_command_trains_it(small, tmp_path):
    library, patient = (
        shutil.copytree(small.library, tmp_path / "library"),
        sapct.Patient.read(small.patient / "mr.nii.gz"),
    )
    (library / "corrector.npz").write_bytes(b"the model of format 1")
    before = sapct.run(patient, library, tmp_path / "before")
    assert "not-learned" in kinds(before)
    assert before["verdict"]["bone"] == "check"
    assert main(["library", "train", str(library), "--effort", "0.004"]) == 0
    assert "not-learned" not in kinds(sapct.run(patient, library, tmp_path / "after"))
    assert list((tmp_path / "after").rglob("uncertainty.nii.gz"))
    assert [path.name for path in library.rglob("*.npz")] == ["sap-plus.npz"]

    own = sapct.Patient.read(small.cases / "phantom-1" / "mr.nii.gz")
    assert "target-in-training" in kinds(sapct.run(own, library, tmp_path / "own", exclude=["phantom-1"]))
    sapct.share_library(library, tmp_path / "shared")
    assert Model.of(Library(tmp_path / "shared").read_model("sap-plus"))
    trained = Library(library).model_hash("sap-plus")
    assert sapct.add_atlases(library, [find_case(small.patient)]).model_hash("sap-plus") == trained
    assert "added-since-training" in kinds(sapct.run(own, library, tmp_path / "added"))
    before, steps = Model.of(Library(library).read_model("sap-plus")), set()
    after = sapct.train_library(library, progress=lambda stage, _, total: stage == "learn" and steps.add(total))
    assert max(steps) == before.steps // 3 == 2
    assert len(after.read_model("sap-plus")["patients"]) == len(after.entries())
    assert np.corrcoef(after.read_model("sap-plus")["weights/head"].ravel(), before.weights["head"].ravel())[0, 1] > 0.9
    remaining = sapct.remove_atlases(library, ["phantom-1"])
    assert list(remaining.read_model("sap-plus")["patients"]) == [entry.mr_sha256 for entry in remaining.entries()]


def test_the_learning_settings_of_the_first_release_are_still_read(tmp_path):
    (tmp_path / "old.toml").write_text(
        "[learning]\npatients = 16\natlases = 4\nsamples = 600000\nsteps = 12000\n[plus]\ndixon = false\n"
    )
    assert sapct.read_settings(tmp_path / "old.toml") == Settings().changed({"plus.dixon": False})
