"""Wrong inputs fail or are refused, and a failed run's images are kept from the scanner."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scans import QUICK, chest, cropped, heights, kinds, left_lung, muscle_signal, target

import sapct
from sapct.cli import main
from sapct.errors import InputError
from sapct.findings import Finding
from sapct.header import REJECTED_MARK
from sapct.image import Image
from sapct.numerics.masks import middle
from sapct.phantom import make_patient
from sapct.quality.estimate import checked
from sapct.quality.verdict import verdict_of
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.methods import METHODS


def moved(image, *mm):
    return Image(image.array, replace(image.grid, origin=tuple(np.add(image.grid.origin, mm))))


def grade(one, part):
    return verdict_of(one.findings)[part]


def echo(phantom, snr):
    noise = np.random.default_rng(0).normal(0, muscle_signal(phantom) / snr, (2, *phantom.mr.grid.shape))
    return phantom.mr.array + noise[0] + 1j * noise[1]


def test_each_part_takes_the_grade_of_its_gravest_finding():
    findings = [Finding("stations-stitched", "a"), Finding("one-lung", "b"), Finding("wrong-library", "c")]
    expected = {"overall": "fail", "body": "pass", "lungs": "check", "bone": "fail", "reasons": ["c", "b"]}
    assert verdict_of(findings) == expected
    assert verdict_of(findings[:1])["overall"] == "pass"


WRONG_MR = {
    "noise": lambda p: p.mr.like(np.abs(echo(p, 4))),
    "ghost": lambda p: p.mr.like(p.mr.array + 0.25 * np.roll(p.mr.array, p.mr.grid.size[1] // 2, 1)),
    "water": lambda p: p.water,
    "fat": lambda p: p.fat,
    "opposed": lambda p: p.out_phase,
    "phase": lambda p: p.mr.like(np.angle(echo(p, 30) * np.exp(1j * np.arange(p.mr.grid.size[0]) / 20)) + np.pi),
    "pet": lambda p: p.pet,
    "mumap": lambda p: p.mr.like(sapct.hu_to_mu(p.true_ct.array) * 10_000),
    "classes": lambda p: p.mr.like(np.where(p.lungs.array, 224, 1000 * p.body.array)),
}


@pytest.mark.parametrize("name", WRONG_MR)
def test_what_is_no_clean_in_phase_mr_fails(phantom, name):
    image = WRONG_MR[name](phantom)
    assert grade(target(image.like(image.array.astype("f4"))), "body") == "fail"


def test_moderate_noise_and_every_right_channel_pass(phantom):
    others = {role: getattr(phantom, role) for role in ("water", "fat", "out_phase", "pet")}
    found = target(phantom.mr.like(np.abs(echo(phantom, 12)).astype("f4")), **others)
    assert found.scan.mr.grid == phantom.mr.grid
    assert grade(found, "overall") == "pass"


WRONG_CHANNELS = {
    "exchanged": lambda p: {"mr": p.out_phase, "out_phase": p.mr},
    "pet as water": lambda p: {"mr": p.mr, "water": p.pet.resampled(p.mr.grid)},
    "pet as water, with fat": lambda p: {"mr": p.mr, "water": p.pet.resampled(p.mr.grid), "fat": p.fat},
    "μ-map as water": lambda p: {"mr": p.mr, "water": p.mr.like(sapct.hu_to_mu(p.true_ct.array))},
    "μ-map as water, with fat": lambda p: {"mr": p.mr, "water": WRONG_MR["mumap"](p), "fat": p.fat},
    "in-phase as water": lambda p: {"mr": p.mr, "water": p.mr},
    "another's fat": lambda p: {"mr": p.mr, "water": p.water, "fat": p.mr.like(make_patient(1, (7, 7, 8)).fat.array)},
    "pet beside the body": lambda p: {"mr": p.mr, "pet": moved(p.pet, 0, 70, 0)},
    "pet elsewhere": lambda p: {"mr": p.mr, "pet": moved(p.pet, 0, 0, 2000)},
}


@pytest.mark.parametrize("name", WRONG_CHANNELS)
def test_channels_that_do_not_belong_together_are_refused(phantom, name):
    with pytest.raises(InputError, match=r"^(water|fat|out_phase|pet): "):
        _ = target(**WRONG_CHANNELS[name](phantom)).scan


def test_a_pet_may_show_body_where_the_mr_is_padded(phantom):
    padded = phantom.mr.array.copy()
    padded[:50, :22] = 0
    assert target(phantom.mr.like(padded), pet=phantom.pet).scan.pet is phantom.pet


@pytest.mark.parametrize("factor", [3.5, 0.003])
def test_a_pet_that_is_not_in_suv_fails_the_lungs(phantom, factor):
    assert kinds(target(phantom.mr, pet=phantom.pet.like(phantom.pet.array * factor))) == ["pet-not-suv"]


WRONG_MASKS = {
    "half": lambda p: {"body_mask": p.body.like(p.body.array & (np.arange(112) < 56)[:, None, None])},
    "holes": lambda p: {"body_mask": p.body.like(p.body.array & ~p.lungs.array)},
    "one hole": lambda p: {"body_mask": p.body.like(p.body.array & ~left_lung(p))},
    "shifted body": lambda p: {"body_mask": moved(p.body, 0, 21, 0)},
    "empty": lambda p: {"lung_mask": p.lungs.like(np.zeros_like(p.lungs.array))},
    "shifted lungs": lambda p: {"lung_mask": moved(p.lungs, 0, 0, 40)},
    "one seed": lambda p: {"lung_seeds": [middle(left_lung(p), p.lungs.grid)]},
}


@pytest.mark.parametrize("name", WRONG_MASKS)
def test_a_wrong_mask_fails_its_part(phantom, name):
    given = WRONG_MASKS[name](phantom)
    assert grade(target(phantom.mr, **given), "body" if "body_mask" in given else "lungs") == "fail"


def test_the_right_mask_does_not_hide_a_ghost_that_upsets_the_lung_threshold(phantom):
    ghost = 0.25 * np.roll(phantom.mr.array, phantom.mr.grid.size[1] // 2, 1) * ~phantom.body.array
    assert kinds(target(phantom.mr.like(phantom.mr.array + ghost), body_mask=phantom.body)) == ["body-implausible"]


def test_a_regional_scan_passes_and_cut_arms_are_to_be_checked(phantom):
    thigh = target(cropped(phantom.mr, slice(15), slice(15, 40), slice(35, 58)))
    assert (kinds(thigh), grade(thigh, "body")) == (["regional-scan"], "pass")
    assert grade(target(cropped(phantom.mr, slice(None), slice(None), slice(10, -10))), "body") == "check"


def test_too_much_bone_fails_and_lungs_of_tissue_get_a_fixed_value(phantom):
    inputs, hu = Inputs(target(phantom.mr).scan, [], QUICK), phantom.true_ct.array
    lungs, method = inputs.target.lungs.array, METHODS["sap-plus"]
    assert checked(Estimate(hu), inputs, method).findings == ()
    assert kinds(checked(Estimate(np.where(hu > 30, 400, hu)), inputs, method)) == ["bone-implausible"]
    mended = checked(Estimate(np.where(lungs, 0, hu)), inputs, method)
    assert kinds(mended) == ["lung-density", "wrong-library"]
    assert sapct.hu_to_mu(mended.values[lungs]) == pytest.approx(0.024, abs=1e-4)


@pytest.fixture(scope="module")
def thighs(tmp_path_factory):
    """A library of one pair of thighs."""
    folder, other = tmp_path_factory.mktemp("thighs"), make_patient(1, (7, 7, 8))
    for name, image in (("mr", other.mr), ("ct", other.true_ct)):
        sapct.write_image(cropped(image, slice(18)), folder / f"case/{name}.nii")
    return sapct.build_library(folder / "case", folder / "library", settings=QUICK).folder


def test_a_library_of_thighs_fails_on_a_chest_unless_the_method_needs_none(phantom, thighs, tmp_path):
    patient = sapct.Patient(chest(phantom.mr, phantom))
    verdict = sapct.run(patient, thighs, tmp_path / "a", method="gla", settings=QUICK)["verdict"]
    assert (verdict["body"], verdict["bone"]) == ("pass", "fail")
    assert sapct.run(patient, thighs, tmp_path / "b", method="three-class")["verdict"]["overall"] == "pass"


def test_a_library_refuses_a_water_image_as_its_mr(phantom, tmp_path):
    for name, image in (("mr", phantom.water), ("ct", phantom.true_ct)):
        sapct.write_image(cropped(image, slice(*heights(phantom.lungs))), tmp_path / f"case/{name}.nii")
    with pytest.raises(InputError, match=r"mr\.nii: The MR is no in-phase"):
        sapct.build_library(tmp_path / "case", tmp_path / "library", settings=QUICK)


def run(mr, library, out, *options):
    sapct.write_image(mr, path := out.with_name("mr.nii"))
    return main(["run", f"--mr={path}", f"--library={library}", f"--out={out}", "--method=three-class", *options])


@pytest.fixture
def failed(phantom, thighs, tmp_path):
    assert run(chest(phantom.water, phantom), thighs, tmp_path / "out") == 3
    return tmp_path / "out"


def test_a_failed_run_says_so_everywhere_and_keeps_its_images_apart(capsys, failed, phantom, thighs):
    assert "Verdict: FAIL (body fail, lungs pass, bone pass)" in capsys.readouterr().out
    assert "no in-phase" in json.loads((failed / "run.json").read_text())["verdict"]["reasons"][0]
    page = (failed / "report.html").read_text("utf-8")
    assert page.index("Verdict: FAIL") < page.index("<h2>")
    assert not list(failed.glob("*.nii.gz"))
    assert (failed / "rejected/mumap.nii.gz").is_file()
    assert run(chest(phantom.mr, phantom), thighs, failed, "--overwrite") == 0
    assert not (failed / "rejected").exists()
    assert not sapct.read_mumap(failed / "mumap.nii.gz").rejected


def test_rejected_images_are_exported_only_on_request_and_then_marked(failed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(failed / "rejected/mumap.nii.gz", "copy.nii.gz")
    assert main(["mumap", "out/rejected/pseudo_ct.nii.gz", "converted.nrrd"]) == 0
    for words in (
        ["ct", "out/rejected/pseudo_ct.nii.gz", "dicom"],
        ["mumap", "out/rejected/mumap.nii.gz", "mu.hv", "--axis", "0", "0"],
        ["mumap", "copy.nii.gz", "mu.nii"],
        ["mumap", "converted.nrrd", "mu.mha"],
    ):
        assert main(["export", *words]) == 2
        assert not (tmp_path / words[2]).exists()
        assert main(["export", *words, "--allow-rejected"]) == 0
    assert pydicom.dcmread("dicom/0001.dcm").SeriesDescription == REJECTED_MARK
    assert sitk.ReadImage("mu.nii").GetMetaData("descrip") == REJECTED_MARK
    assert all(REJECTED_MARK.encode() in (tmp_path / name).read_bytes() for name in ("mu.hv", "mu.mha"))


def test_a_rejected_mumap_of_half_the_body_is_exported_for_its_pet_on_request(phantom, tmp_path):
    half = sapct.hu_to_mu(phantom.true_ct.array) * (np.arange(112) < 56)[:, None, None]
    sapct.write_image(phantom.mr.like(half).marked(True), tmp_path / "mu.nii")
    sapct.write_image(phantom.pet, tmp_path / "pet.nii")
    sapct.export_mumap(tmp_path / "mu.nii", tmp_path / "out.nii", pet=tmp_path / "pet.nii", allow_rejected=True)
    assert sapct.read_image(tmp_path / "out.nii").rejected


def test_a_patient_is_refused_as_hardware_and_a_couch_is_added(phantom, tmp_path):
    mu = phantom.mr.like(sapct.hu_to_mu(phantom.true_ct.array))
    couch = np.zeros_like(mu.array)
    couch[:, -2] = 0.1
    for name, image in {"mu": mu, "other": moved(mu, 30, 0, 60), "couch": mu.like(couch)}.items():
        sapct.write_image(image, tmp_path / f"{name}.nii")
    for names in (["mu"], ["other"], ["couch", "couch"]):
        with pytest.raises(InputError, match="is no couch or coil"):
            sapct.export_mumap(tmp_path / "mu.nii", tmp_path / "a.nii", hardware=[tmp_path / f"{n}.nii" for n in names])
    sapct.export_mumap(tmp_path / "mu.nii", tmp_path / "a.nii", hardware=[tmp_path / "couch.nii"])
    assert np.allclose(sapct.read_image(tmp_path / "a.nii").array, mu.array + couch)
