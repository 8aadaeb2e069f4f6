"""The patient's own earlier CT, against the phantom's truth and against bones whose motion is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from earlier_visit import ENHANCED_HU, earlier_ct, turned
from scans import QUICK, dice, kinds, target
from scipy import ndimage
from scipy.spatial.transform import Rotation

import sapct
from sapct.cli import main
from sapct.files.images import read_image, write_image
from sapct.findings import Finding
from sapct.header import Header
from sapct.image import Grid, Image
from sapct.phantom import make_patient
from sapct.pipeline.graph import STAGES, Dependencies
from sapct.preprocess.scan import Scan
from sapct.preprocess.skeleton import ct_skeleton
from sapct.quality.verdict import verdict_of
from sapct.registration.alignment import prepare_ct
from sapct.registration.bones import move_bones
from sapct.registration.bones.motion import Pairs, moved
from sapct.registration.warp import Warp, positions
from sapct.synthesis.earlier_ct.judging import judge
from sapct.synthesis.earlier_ct.merging import merged
from sapct.synthesis.earlier_ct.placement import place
from sapct.synthesis.inputs import Estimate
from sapct.synthesis.tissue_classes import fat_water_hu

SEED, SPACING = 7, (5.0, 5.0, 6.0)
BONE, AROUND, FILLED = 1, 2, 3
LIMB = Grid.centred((40, 40, 80), 2.0, (0, 0, 0))


@pytest.fixture(scope="module")
def today():
    return make_patient(SEED, SPACING)


@pytest.fixture(scope="module")
def scan(today):
    return target(today.mr, water=today.water, fat=today.fat).scan


@pytest.fixture(scope="module")
def posed(scan):
    return place(scan, earlier_ct(SEED, SPACING), QUICK)


@pytest.fixture(scope="module")
def arms_up(scan):
    return place(scan, earlier_ct(SEED, SPACING, arm_degrees=160), QUICK)


def result(scan, placement, method=None, kvp=120):
    return merged(method or Estimate(fat_water_hu(scan, 120)), scan, placement, kvp, QUICK)


def arm_bones(today):
    """Between the shoulders and the hips, far from the middle."""
    z, _, x = (positions(today.mr.grid) - today.mr.grid.centre[::-1]).T.reshape(3, *today.mr.grid.shape)
    return (today.true_ct.array >= 140) & (np.abs(x) > 150) & (z < 50) & (z > -250)


def test_bones_come_from_the_ct_and_gas_and_outline_from_the_mr(today, scan, posed):
    estimate, sources = result(scan, posed)
    hu = estimate.values
    assert dice(hu >= 140, today.true_ct.array >= 140) > 0.86
    assert (hu[arm_bones(today)] >= 140).mean() > 0.8
    assert (hu[today.gas.array] < -500).mean() > 0.7
    old_gas = (posed.aligned_hu < -500) & (today.true_ct.array > -120)
    assert old_gas.sum() > 50
    assert (hu[old_gas] > -200).mean() > 0.85
    assert (hu[~scan.body.array] == -1000).all()
    assert np.array_equal(sources > 0, scan.body.array)
    assert verdict_of(estimate.findings)["bone"] != "fail"


def test_arms_that_were_up_are_left_to_the_method(today, scan, arms_up):
    arms = arm_bones(today)
    alone, sources = result(scan, arms_up)
    assert (sources[arms] == FILLED).mean() > 0.9
    assert "bone-missing" in kinds(alone)
    assert verdict_of(alone.findings)["bone"] == "check"
    filled, _ = result(scan, arms_up, Estimate(today.true_ct.array))
    assert (filled.values[arms] >= 140).mean() > 0.9
    assert "bone-missing" not in kinds(filled)


def test_a_methods_findings_remain_only_where_its_bone_does(today, scan, posed, arms_up):
    def somewhere(mask):
        return scan.mr.grid.point(np.argwhere(mask)[mask.sum() // 2])

    findings = (
        Finding("bone-doubtful", "all"),
        Finding("doubtful-region", "arm", somewhere(arm_bones(today) & posed.holds & ~arms_up.holds)),
        Finding("doubtful-region", "trunk", somewhere(posed.bone & arms_up.bone)),
        Finding("lungs-cut", "lungs"),
    )
    method, own = Estimate(today.true_ct.array, findings), {one.message for one in findings}
    left = [own & {one.message for one in result(scan, ct, method)[0].findings} for ct in (posed, arms_up)]
    assert left == [{"lungs"}, {"all", "arm", "lungs"}]


def test_a_method_that_failed_does_not_fill_in(today, scan, arms_up):
    estimate, sources = result(scan, arms_up, Estimate(today.true_ct.array, (Finding("wrong-library", "Wrong."),)))
    assert estimate.values[sources == FILLED].max() < 140
    assert {"method-unused", "bone-missing"} <= set(kinds(estimate))
    assert verdict_of(estimate.findings)["bone"] == "check"


def test_a_method_that_yields_a_mask_gets_the_same_bone(scan, posed):
    mask = result(scan, posed, Estimate(np.zeros_like(scan.body.array)))[0].values
    assert mask.dtype == bool
    assert np.array_equal(mask, result(scan, posed)[0].values >= 140)


def test_bone_keeps_the_attenuation_that_it_has_at_the_cts_voltage(scan, posed):
    dense = posed.bone & (posed.bone_hu > 200)
    mu = sapct.hu_to_mu(result(scan, posed, kvp=80)[0].values[dense], 120)
    np.testing.assert_allclose(mu, 3.64e-5 * (posed.bone_hu[dense] + 1000) + 0.0626, rtol=1e-4)


def test_a_ct_from_before_growth_is_not_used(today, scan):
    unchecked = QUICK.changed({"earlier_ct.check_person": False})
    placement = place(scan, earlier_ct(SEED, SPACING, size=0.88), unchecked)
    assert "larger than in the earlier CT" in placement.findings[0].message
    assert verdict_of(result(scan, placement)[0].findings)["bone"] == "fail"
    estimate, _ = result(scan, placement, Estimate(today.true_ct.array))
    assert np.array_equal(estimate.values, today.true_ct.array)
    assert verdict_of(estimate.findings)["bone"] == "check"


def test_contrast_agent_is_not_taken_for_bone():
    plain, enhanced = (prepare_ct(earlier_ct(SEED, (4.0, 4.0, 5.0), contrast=one), 2) for one in (False, True))
    agent = (enhanced.array > 0.6 * ENHANCED_HU) & (plain.array < 80)
    skeleton = ct_skeleton(enhanced)[0]
    assert agent.sum() > 2000
    assert skeleton[agent].mean() < 0.1
    assert skeleton[plain.array > 200].mean() > 0.95


def test_a_rigid_motion_is_recovered_from_pairs_of_points():
    rng, motion = np.random.default_rng(0), np.eye(4)
    motion[:3] = np.column_stack([Rotation.from_rotvec((0.3, -0.2, 0.5)).as_matrix(), (40, -7, 12)])
    sources = rng.normal(300, 20, (200, 3))
    pairs = Pairs.of(sources, moved(motion, sources), rng.uniform(-0.5, 0.5, (200, 3)))
    np.testing.assert_allclose(pairs.motion(), motion, atol=1e-5)
    assert Pairs.of(sources, 1.1 * sources, np.zeros((200, 3))).scale == pytest.approx(1.1)


def straightened(points, degrees):
    """Points of a limb whose upper half is bent at a joint in the middle, as they lie when it is straight."""
    return np.where(points[:, :1] > 0, turned(points, 0, (0, degrees, 0)), points)


def limb(degrees):
    """The MR and CT of two hollow shafts in muscle."""
    z, y, x = straightened(positions(LIMB), degrees).T.reshape(3, *LIMB.shape)
    radius = np.where((np.abs(z) > 3) & (np.abs(z) < 70), np.hypot(y, x), 99)
    mr, ct = (
        Image(ndimage.gaussian_filter(np.select([radius < 7, radius < 13], *values).astype("f4"), 0.5), LIMB)
        for values in (([2200, 100], 1000), ([-40, 1200], 45))
    )
    return Scan(mr, mr.like(mr.array > 0), mr.like(mr.array < 0)), ct


def moved_limb(scan, ct, degrees):
    """From a warp that is 3 mm off."""
    shifts = straightened(positions(LIMB), degrees) - positions(LIMB) + (0, 3, 0)
    warp = Warp(np.ascontiguousarray(shifts.T.reshape(3, *LIMB.shape), "f4"), LIMB)
    return move_bones(scan, ct, ct_skeleton(ct)[0], warp)


def test_two_bones_move_each_by_itself_with_their_marrow():
    (scan, truth), ct = limb(15), limb(0)[1]
    bones = moved_limb(scan, ct, 15)
    assert dice(bones.hu > 500, truth.array > 500) > 0.92
    assert bones.inside[truth.array < -30].mean() > 0.98
    below, above = (np.unique(bones.pieces[part][truth.array[part] > 500]) for part in (np.s_[:34], np.s_[46:]))
    assert len(below) == len(above) == 1
    assert below != above
    assert kinds(judge(scan, bones, 0.15)) == ["earlier-ct-fit"]


@pytest.mark.parametrize("signal", [1000, 50], ids=["resected", "implant"])
def test_bone_that_the_mr_no_longer_shows_is_named_and_left_out(signal):
    scan, ct = limb(0)
    scan.mr.array[50:68] = np.random.default_rng(0).normal(signal, 20, (18, 40, 40))
    judgement = judge(scan, moved_limb(scan, ct, 0), 0.15)
    assert judgement.changed[56:62][ct.array[56:62] > 500].mean() > 0.8
    assert not judgement.changed[:36].any()
    (place_of,) = (one.position for one in judgement.findings if one.kind == "earlier-ct-changed")
    assert 50 < LIMB.index(place_of)[0] < 68
    assert verdict_of(judgement.findings)["bone"] == "check"


def test_a_run_needs_no_library_and_shows_its_sources(small, tmp_path):
    images = f"--mr={small.patient / 'mr.nii.gz'}", f"--earlier-ct={small.patient / 'ct.nii.gz'}"
    assert main(["run", *images, f"--out={tmp_path}"]) == 0
    record = json.loads((tmp_path / "run.json").read_bytes())
    sources, hu = sapct.read_image(tmp_path / "sources.nii.gz").array, sapct.read_ct(tmp_path / "pseudo_ct.nii.gz")
    assert record["method"] == "dixon"
    assert (sources[hu.array >= 300] == BONE).mean() > 0.95
    percent = [100 * (sources[sources > 0] == label).mean() for label in (BONE, AROUND, FILLED)]
    assert list(record["earlier_ct"]["sources"].values()) == pytest.approx(percent, abs=0.1)
    assert "<h2>Sources</h2>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert hu.kvp is None
    assert "tube-voltage" in [one["kind"] for one in record["findings"]]


def test_the_library_fills_in_where_the_ct_does_not_reach(small, tmp_path):
    mr, ct = sapct.read_mr(small.patient / "mr.nii.gz"), sapct.read_ct(small.patient / "ct.nii.gz")
    patient = sapct.Patient(mr, earlier_ct=replace(ct.cropped(np.s_[:12, :, :]), header=Header(kvp=100)))
    for name, one in {"with": patient, "without": sapct.Patient(mr)}.items():
        sapct.run(one, small.library, tmp_path / name, method="gla", stages=tmp_path / "stages")
    merged_ct, of_atlases = (sapct.read_ct(tmp_path / name / "pseudo_ct.nii.gz").array for name in ("with", "without"))
    sources = sapct.read_image(tmp_path / "with/sources.nii.gz").array
    assert np.isin(sources[15:], (0, FILLED)).all()
    assert np.array_equal(merged_ct[15:], of_atlases[15:])
    assert (sources[2:9] == FILLED).mean() < 0.05
    other_voltage = patient.changed(earlier_ct=replace(patient.earlier_ct, header=Header(kvp=120)))
    with pytest.raises(sapct.InputError, match="holds other results"):
        sapct.run(other_voltage, small.library, tmp_path / "with", method="gla")


def test_another_persons_ct_is_refused_by_its_content(small, tmp_path, capsys):
    # All phantoms have one anatomy, so this one is turned from back to front within its outline.
    ct, other = read_image(small.cases / "phantom-1" / "ct.nii.gz"), tmp_path / "ct.nii.gz"
    write_image(ct.like(ct.array[:, ::-1]), other)
    mr, out = small.patient / "mr.nii.gz", tmp_path / "out"
    assert main(["run", f"--mr={mr}", f"--earlier-ct={other}", f"--out={out}"]) == 2
    assert f"{other} is refused as the patient's earlier CT" in capsys.readouterr().err


def test_the_tags_must_be_of_the_same_person_but_not_of_the_same_day(phantom):
    def patient(patient_id, **options):
        mr = replace(phantom.mr, header=Header(patient_id="A"))
        header = Header(patient_id=patient_id, study_date="20200101", study_uid="1.2", frame_of_reference_uid="1.3")
        pet = replace(phantom.pet, header=Header(frame_of_reference_uid="1.4"))
        return sapct.Patient(mr, pet=pet, earlier_ct=replace(phantom.ct, header=header), **options)

    assert patient("A").identity() == patient("A").changed(earlier_ct=None).identity()
    assert patient("B", same_patient=True).earlier_ct
    with pytest.raises(sapct.InputError, match="different patients"):
        patient("B")


def test_an_earlier_ct_makes_only_the_last_stage_stale():
    before, after = (Dependencies(QUICK, inputs).keys(*STAGES) for inputs in ({}, {"earlier_ct": "a"}))
    assert [name for name in STAGES if before[name] != after[name]] == ["mumap"]


@pytest.mark.parametrize(("densest_hu", "shift_mm"), [(45, 0), (1200, 500)], ids=["no bone", "out of view"])
def test_a_ct_that_has_no_bone_in_view_is_not_used(densest_hu, shift_mm):
    scan, ct = limb(0)
    ct = ct.like(np.minimum(ct.array, densest_hu))
    bones = move_bones(scan, ct, ct_skeleton(ct)[0], Warp.translation((shift_mm, 0, 0), LIMB))
    assert kinds(judge(scan, bones, 0.15)) == ["earlier-ct-unused"]


def test_a_short_tilted_ct_is_neither_stretched_nor_refused(today, scan):
    ct = earlier_ct(SEED, SPACING).cropped(np.s_[8:58, :, :])
    tilt = tuple(Rotation.from_rotvec((5, 3, 0), degrees=True).as_matrix().ravel().tolist())
    placement = place(scan, Image(ct.array, replace(ct.grid, direction=tilt)), QUICK)
    assert not placement.holds[64:].any()
    assert dice(placement.bone_hu[12:54] >= 140, today.true_ct.array[12:54] >= 140) > 0.8
