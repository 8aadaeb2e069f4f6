"""`evaluate` and `pet-bias` align a CT that is off, say so, and refuse another patient's."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pet_support import saved, write_dicom
from scipy import ndimage

import sapct
from sapct.cli import main
from sapct.errors import InputError
from sapct.image import Grid, Image
from sapct.phantom import make_patient
from sapct.preprocess.couch import ct_body

FAR = (40, -25, 300)


def call(*words):
    return main(list(map(str, words)))


def moved(image, mm):
    return Image(image.array, replace(image.grid, origin=tuple(np.add(image.grid.origin, mm).tolist())))


def errors(record, method):
    return [row["error_percent"] for row in record["rows"] if row["method"] == method]


def kinds(record):
    return [finding["kind"] for finding in record["findings"]]


@pytest.fixture(scope="module")
def person():
    return make_patient(4, (7.0, 7.0, 8.0))


@pytest.fixture(scope="module")
def truth(person):
    """The CT of the `small` patient as it would be in their MR's pose."""
    return person.true_ct.cropped(np.s_[56:76, :, :])


@pytest.fixture(scope="module")
def pet(truth):
    return truth.like(ct_body(truth).array * np.where(truth.array > 140, 2, 1).astype(np.float32))


@pytest.fixture(scope="module")
def result(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("result")
    sapct.run(sapct.Patient.read(small.patient / "mr.nii.gz"), small.library, out, method="wca")
    return out


@pytest.mark.parametrize("mm", [(15, 0, 0), (0, 0, -15), FAR])
def test_a_ct_that_is_only_shifted_scores_as_itself(truth, mm):
    evaluation = sapct.evaluate(moved(truth, mm), truth)
    assert evaluation.scores["bone"]["dice"] > 0.97
    assert evaluation.scores["body"]["mae_hu"] < 5
    assert f"lay {np.linalg.norm(mm):.0f} mm off" in evaluation.findings[0].message
    assert sapct.evaluate(moved(truth, mm), truth.like(truth.array >= 140)).scores["bone"]["dice"] > 0.9


def test_an_aligned_ct_is_scored_untouched(truth, result):
    pseudo_ct = sapct.read_ct(result / "pseudo_ct.nii.gz")
    for candidate in (
        pseudo_ct,
        pseudo_ct.like(np.minimum(pseudo_ct.array, 20)),
        pseudo_ct.like(pseudo_ct.array > 140),
    ):
        evaluation = sapct.evaluate(truth, candidate)
        assert (evaluation.scores, evaluation.findings) == (sapct.evaluate(truth, candidate, align=False).scores, ())


def test_a_mask_that_was_drawn_on_the_ct_moves_with_it(truth):
    bone = truth.like(truth.array > 300)
    for mask in (bone, moved(bone, FAR)):
        assert sapct.evaluate(moved(truth, FAR), truth, mask).scores["body"]["reference_hu"] > 300


def test_the_command_aligns_to_the_mr_that_a_run_kept_and_says_so(small, result, tmp_path, capsys):
    ct = saved(moved(sapct.read_ct(small.patient / "ct.nii.gz"), FAR), tmp_path / "ct.nii")
    pseudo_ct = sapct.read_ct(result / "pseudo_ct.nii.gz")
    aligned, _ = sapct.align(sapct.read_mr(small.patient / "mr.nii.gz"), sapct.read_ct(ct))
    fair, alone = sapct.evaluate(aligned, pseudo_ct, align=False).scores, saved(pseudo_ct, tmp_path / "alone.nii")
    for options, words in [
        ([result / "pseudo_ct.nii.gz"], "aligned to the MR"),
        ([alone, "--mr", small.patient / "mr.nii.gz"], "aligned to the MR"),
        ([alone], "the candidate"),
    ]:
        assert call("evaluate", "--reference", ct, "--json", "--candidate", *options) == 0
        said = capsys.readouterr()
        assert words in said.err
        assert json.loads(said.out)["body"]["mae_hu"] == pytest.approx(
            fair["body"]["mae_hu"], rel=0.05 if "MR" in words else 0.2
        )


def test_another_patients_ct_is_refused_by_its_anatomy_or_its_tags(small, truth, result, tmp_path):
    with pytest.raises(InputError, match="is it this patient's"):
        sapct.evaluate(sapct.read_ct(small.cases / "phantom-1/ct.nii.gz"), sapct.read_ct(result / "pseudo_ct.nii.gz"))
    stored = truth.like(truth.array + 1024)
    first, second = (
        sapct.read_ct(write_dicom(stored, tmp_path / who, "CT", PatientID=who, RescaleIntercept=-1024, RescaleSlope=1))
        for who in "AB"
    )
    with pytest.raises(InputError, match="Patient IDs differ"):
        sapct.evaluate(first, second)
    assert sapct.evaluate(first, second, same_patient=True).scores["bone"]["dice"] == 1


def limb(person, flattening):
    """An elliptic limb with one bone and a person's own streaks of fat."""
    _, y, x = np.indices((30, 64, 64)) - 32.0
    streaks = ndimage.gaussian_filter(np.random.default_rng(person).normal(size=(30, 128, 64)), 1.5)
    y *= flattening
    x /= flattening
    flesh = np.where(ndimage.map_coordinates(streaks, [np.indices(x.shape)[0], y + 64, x + 32]) > 0.03, -100, 40)
    hu = np.select([np.hypot(x - 6, y) < 4, np.hypot(x, y) < 22], [900, flesh], -1000)
    return Image(hu.astype(np.float32), Grid((64, 64, 30), (2.0, 2.0, 3.0)))


def test_without_the_mr_another_pose_is_undone_and_another_person_refused():
    candidate, own = limb(1, 1.0), limb(1, 1.2)
    as_it_lies, aligned = (sapct.evaluate(own, candidate, align=align) for align in (False, True))
    assert aligned.scores["body"]["mae_hu"] < 0.5 * as_it_lies.scores["body"]["mae_hu"]
    assert "may hide some of its errors" in aligned.findings[0].message
    with pytest.raises(InputError, match="without the MR"):
        sapct.evaluate(limb(2, 1.2), candidate)


def test_align_writes_the_ct_on_the_mrs_grid(small, truth, tmp_path, capsys):
    mr, ct = small.patient / "mr.nii.gz", saved(moved(truth, FAR), tmp_path / "ct.nii")
    assert call("align", "--mr", mr, "--ct", ct, "--out", tmp_path / "aligned.nii.gz") == 0
    aligned = sapct.read_ct(tmp_path / "aligned.nii.gz")
    assert aligned.grid.matches(sapct.read_mr(mr).grid)
    assert sapct.evaluate(truth, aligned, align=False).scores["bone"]["dice"] > 0.85
    assert "aligned to the MR" in capsys.readouterr().out
    assert call("align", "--mr", mr, "--ct", ct, "--out", ct, "--overwrite") == 2


@pytest.mark.parametrize("pet_lies", [(0, 0, 0), FAR], ids=["with the MR", "with the CT"])
def test_a_simulated_bias_is_that_of_the_aligned_images(truth, pet, tmp_path, pet_lies):
    candidates = {"flat": saved(truth.like(np.minimum(truth.array, 40)), tmp_path / "flat.nii")}

    def simulated(name, ct_mm, pet_mm):
        images = {"ct": moved(truth, ct_mm), "pet": moved(pet, pet_mm), "vois": moved(pet.like(pet.array > 1), pet_mm)}
        ct, activity, vois = (saved(image, tmp_path / f"{name}-{role}.nii") for role, image in images.items())
        return sapct.simulate_pet_bias(ct, activity, tmp_path / name, pseudo_cts=candidates, vois=vois)

    right, found = simulated("right", 0, 0), simulated("off", FAR, pet_lies)
    assert (kinds(right), kinds(found)) == ([], ["ct-aligned"])
    assert errors(right, "flat")[-1] < -1
    assert errors(found, "flat") == pytest.approx(errors(right, "flat"), abs=0.5)


def test_a_measured_bias_takes_its_tissues_from_the_ct_on_the_pet(truth, pet, tmp_path):
    reference, low = saved(pet, tmp_path / "pet.nii"), saved(pet.like(np.minimum(pet.array, 1.6)), tmp_path / "low.nii")
    for name, mm in (("right", 0), ("off", FAR)):
        ct = saved(moved(truth, mm), tmp_path / f"{name}.nii")
        record = sapct.measure_pet_bias(ct, reference, {"low": low}, tmp_path / name)
        assert kinds(record) == ["ct-aligned"] * (name == "off")
        assert errors(record, "low") == pytest.approx([0, 0, 0, -20], abs=2.5)
