"""`correct-pet`: the factor, the files that it is read from, and the DICOM series that it writes."""

import csv
import json
import re

import nibabel
import numpy as np
import pydicom
import pytest
from pet_support import call, needs, positions, saved, write_dicom

import sapct
from sapct.cli import main
from sapct.export.series import dataset
from sapct.image import Grid, Image
from sapct.pet.correction import correction
from sapct.pet.osem import Acquisition
from sapct.pet.projector import Projector
from sapct.settings.pet import Simulation

GRID = Grid.centred((61, 55, 6), 4, (10, -150, 300))
X, Y, Z = positions(GRID) - np.reshape(GRID.centre, (3, 1, 1, 1))
TRACER = {
    "RadiopharmaceuticalInformationSequence": [
        dataset(RadionuclideTotalDose=3.5e8, RadionuclideHalfLife=6586, RadiopharmaceuticalStartTime="090000")
    ],
    "PatientWeight": 70,
    "DecayCorrection": "ADMIN",
    "PatientID": "a",
    "FrameOfReferenceUID": "1.2.3",
}


def disc(radius, x=0, y=0):
    return np.clip((radius - np.hypot(X - x, Y - y)) / 4 + 0.5, 0, 1).astype(np.float32)


BODY, BONE = disc(80), disc(20, 30, 15)
OLD, NEW = Image(0.096 * BODY, GRID), Image(0.096 * BODY + 0.04 * BONE, GRID)
PET = Image(5000 * BODY + 25000 * BONE, GRID)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, image in {"pet": PET, "old": OLD, "new": NEW}.items():
        saved(image, tmp_path / f"{name}.nii")
    return tmp_path


def correct(*options, pet="pet.nii", old="old.nii", out="out.nii"):
    return main(["correct-pet", "--pet", pet, "--old-mumap", old, "--mumap", "new.nii", "--out", out, *options])


def test_a_time_of_flight_projection_of_a_point_is_a_gaussian_of_the_stated_width_at_its_place():
    point = np.zeros((61, 55), np.float32)
    point[40, 20] = 1
    for angle, along in ((0, 40), (np.pi / 2, 28)):
        projector = Projector(point.shape, 4, np.array([angle]), 400)
        sinogram = projector.forward(point.reshape(-1, 1))
        profile = sinogram.sum((1, 2))
        mm = 30 * (np.arange(len(profile)) - len(profile) // 2)
        assert sinogram.sum(0) == pytest.approx(projector.lines @ point.reshape(-1, 1), abs=1e-6)
        assert np.average(mm, weights=profile) == pytest.approx(along, abs=0.5)
        assert 2.355 * np.average((mm - along) ** 2, weights=profile) ** 0.5 == pytest.approx(60, rel=0.1)


def test_backprojection_is_the_adjoint():
    random, projector = np.random.default_rng(0), Projector((20, 30), 4, np.array([0.3, 2.0]), 300)
    volume = random.random((600, 2), np.float32)
    sinogram = random.random(projector.forward(volume).shape, np.float32)
    assert np.vdot(projector.forward(volume), sinogram) == pytest.approx(
        np.vdot(volume, projector.back(sinogram)), 1e-4
    )


def test_a_source_in_the_middle_gains_the_attenuation_that_was_missing_along_a_diameter():
    factor, _ = correction(OLD.like(1e4 * disc(8)), OLD, OLD.like(0.106 * BODY), Simulation())
    assert factor.resampled(GRID).array[disc(4) == 1].mean() == pytest.approx(np.exp(0.01 * 16), rel=0.005)


@pytest.mark.parametrize(("tof", "least_bias"), [(0, 0.1), (400, 0.05)])
def test_a_pet_that_lacked_bone_becomes_the_one_that_had_it(tof, least_bias):
    scanner = Acquisition(PET.array, NEW.array, 4, Simulation(tof_ps=tof, iterations=3, subsets=14))
    wrong, right = (scanner.reconstruct(mu.array) for mu in (OLD, NEW))
    factor = correction(PET.like(wrong), OLD, NEW, Simulation(tof_ps=tof))[0].resampled(GRID, 1).array
    assert wrong[BONE == 1].mean() < (1 - least_bias) * right[BONE == 1].mean()
    assert (factor * wrong)[BONE == 1].mean() == pytest.approx(right[BONE == 1].mean(), rel=0.01)


def test_an_arm_and_slices_that_only_the_old_map_has_change_nothing():
    arm = disc(12, -105)
    old, short = OLD.like(OLD.array + 0.096 * np.maximum(arm, disc(25, 105, -80))), OLD.cropped(np.s_[:4, :, :])
    factor, findings = correction(PET.like(PET.array + 5000 * arm), old, short, Simulation())
    assert factor.array == pytest.approx(1, abs=1e-4)
    assert "misses 8 mm" in findings[0].message


def test_gas_that_the_old_map_filled_is_not_taken_for_hardware():
    factor, findings = correction(PET, OLD, OLD.like(OLD.array * (1 - disc(30, -30))), Simulation())
    assert factor.resampled(GRID).array[disc(10, -30) == 1].max() < 0.7
    assert not findings


def test_the_change_is_mapped_and_tabulated_for_each_voi(here, capsys):
    saved(Image((BONE == 1).astype(np.uint8), GRID), here / "vois.nii")
    assert correct("--vois", "vois.nii") == 0
    after, change = (sapct.read_image(name).array for name in ("out.nii", "out-change.nii.gz"))
    assert change[BODY == 1] == pytest.approx(100 * (after / np.maximum(PET.array, 1) - 1)[BODY == 1], abs=0.01)
    row = list(csv.DictReader((here / "out-change.csv").open(encoding="utf-8-sig")))[-1]
    assert float(row["mean_before"]) == pytest.approx(30000)
    assert float(row["max_after"]) == pytest.approx(after[BONE == 1].max())
    assert float(row["change_percent"]) == pytest.approx(100 * (after[BONE == 1].mean() / 30000 - 1), abs=0.01)
    assert "none was modelled" in capsys.readouterr().out
    assert (correct(), correct("--overwrite", "--tof", "400")) == (2, 0)
    assert sapct.read_image("out.nii").array[BONE == 1].mean() < after[BONE == 1].mean()


def philips(to_suv, to_activity):
    def add(file, n):
        block = file.private_block(0x7053, "Philips PET Private Group", create=True)
        block.add_new(0x00, "DS", to_suv)
        block.add_new(0x09, "DS", to_activity)

    return add


@pytest.mark.parametrize(
    ("units", "change"),
    [
        ("BQML", lambda file, n: file.update({"RescaleSlope": 1 + n / 8})),
        ("BQML", philips(2e-4, 1)),
        ("CNTS", philips(4e-4, 2)),
    ],
)
def test_a_dicom_series_has_the_suv_of_the_image_file(here, units, change):
    write_dicom(PET.like(2 * PET.array), here / "pet", "PT", change, Units=units, RescaleSlope=1, **TRACER)
    assert (correct(pet="pet"), correct(pet="pet", out="series")) == (0, 0)
    before, as_file, as_series = (sapct.read_suv(name).array for name in ("pet", "out.nii", "series"))
    assert as_series == pytest.approx(as_file, abs=2e-4 * float(as_file.max()))
    assert as_file[BONE == 1].mean() > 1.1 * before[BONE == 1].mean()
    own, new = pydicom.dcmread(here / "pet/0.dcm"), pydicom.dcmread(here / "series/0001.dcm")
    assert new.SeriesInstanceUID != own.SeriesInstanceUID and new.ImageType[0] == "DERIVED"
    assert (new.PatientID, new.Units) == ("a", units)
    assert correct(pet="series", out="twice.nii") == 2


@needs("dcm2niix")
def test_another_program_reads_the_corrected_activity(here):
    write_dicom(PET, here / "pet", "PT", Units="BQML", RescaleSlope=1, RescaleIntercept=0, **TRACER)
    assert (correct(), correct(pet="pet", out="series")) == (0, 0)
    call("dcm2niix", "-o", here, "-f", "theirs", "-b", "n", here / "series")
    ours, theirs = (nibabel.as_closest_canonical(nibabel.load(name)).get_fdata() for name in ("out.nii", "theirs.nii"))
    assert theirs == pytest.approx(ours, abs=3)


@pytest.mark.parametrize(
    ("model", "method", "ps"),
    [
        ("SIGNA PET/MR", "VPFXS", 390),
        ("SIGNA PET/MR", "VPHD", 0),
        ("Biograph_mMR", "OP-OSEM", 0),
        ("X", "PSF+TOF", None),
    ],
)
def test_the_timing_comes_from_the_scanners_name_and_is_never_guessed(here, capsys, model, method, ps):
    write_dicom(PET, here / "pet", "PT", ManufacturerModelName=model, ReconstructionMethod=method)
    assert correct(pet="pet") == (2 if ps is None else 0)
    if ps is None:
        assert "--tof" in capsys.readouterr().err
    else:
        record = json.loads((here / "out-change.json").read_bytes())
        assert record["simulation"]["tof_ps"] == ps
        assert [finding["kind"] for finding in record["findings"]] == ["no-suv"]


@pytest.mark.parametrize("position", ["HFS", "FFP"])
def test_the_old_map_may_be_the_scanners_dicom_or_interfile(here, position):
    old = saved(OLD.like(OLD.array - 0.01 * disc(25, -30, 20) * (Z > 0)), here / "old.nii")
    write_dicom(OLD.like(1e4 * sapct.read_image(old).array), here / "scanner", "MR", SeriesDescription="MRAC_UMAP")
    sapct.export_mumap(old, "old.hv", pet="pet.nii", position=position)
    assert [correct(old=name, out=f"by-{name}.nii") for name in ("old.nii", "scanner", "old.hv")] == [0, 0, 0]
    for name in ("scanner", "old.hv"):
        assert sapct.read_image(f"by-{name}.nii").array == pytest.approx(
            sapct.read_image("by-old.nii.nii").array, 0.003
        )


def test_without_the_old_map_that_of_dixon_stands_in_and_the_output_says_so(phantom, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sapct.run(sapct.Patient(phantom.mr, water=phantom.water, fat=phantom.fat), None, "run", method="dixon")
    record = sapct.correct_pet(saved(phantom.pet, tmp_path / "pet.nii"), "run/mumap.nii.gz", "out.nii", tof=0)
    assert [finding["kind"] for finding in record["findings"]][:1] == ["assumed-mumap"]
    assert [row["change_percent"] for row in record["rows"]] == pytest.approx([0] * len(record["rows"]), abs=0.2)
    with pytest.raises(sapct.InputError, match="--old-mumap"):
        sapct.correct_pet("pet.nii", saved(sapct.read_image("run/mumap.nii.gz"), tmp_path / "mu.nii"), "other.nii")


@pytest.mark.parametrize(
    ("options", "more", "message"),
    [
        ({"old": "ct.nii"}, [], "Hounsfield"),
        ({"old": "aside.nii"}, [], "not of one examination"),
        ({"old": "missing.hv"}, [], "does not exist"),
        ({"pet": "nac"}, [], "no attenuation correction"),
        ({"pet": "a", "old": "b"}, [], "different patients"),
        ({"out": "series"}, [], "only a DICOM PET"),
        ({"out": "pet.nii"}, ["--overwrite"], "is an input"),
        ({}, ["--tof", "0.4"], "picoseconds"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_file(here, capsys, options, more, message):
    saved(OLD.like(1000 * BODY - 1000), here / "ct.nii")
    saved(OLD.like(0.096 * disc(80, 90)), here / "aside.nii")
    write_dicom(PET, here / "nac", "PT", CorrectedImage=["DECY"])
    write_dicom(PET, here / "a", "PT", PatientID="a")
    write_dicom(OLD.like(1e4 * OLD.array), here / "b", "MR", PatientID="b", SeriesDescription="UMAP")
    before = set(here.iterdir())
    assert correct(*more, **options) == 2
    assert re.fullmatch(f"sapct: .*{message}.*\n", capsys.readouterr().err)
    assert set(here.iterdir()) == before
