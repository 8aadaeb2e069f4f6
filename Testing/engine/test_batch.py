"""`batch`: finding each patient's series, going on after a failure or a kill, and the list by verdict."""

import csv
import json
import shutil

import numpy as np
import pytest
from pet_support import saved, write_dicom

import sapct
from sapct.cli import main
from sapct.export.series import dataset
from sapct.files.cases.patients import find_patients
from sapct.library import storage

TAGS = {"PatientID": "007", "StudyDate": "20260131", "StudyInstanceUID": "1.2", "FrameOfReferenceUID": "1.2.3"}
SUV = {"Units": "BQML", "RescaleSlope": 1, "DecayCorrection": "ADMIN", "PatientWeight": 70}
SUV["RadiopharmaceuticalInformationSequence"] = [dataset(RadionuclideTotalDose=3.5e8)]
CHEST = np.s_[56:76, :, :]


@pytest.fixture
def day(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a #1", "b"):
        shutil.copytree(small.patient, tmp_path / "day" / name)
    return tmp_path / "day"


def batch(*options, patients="day"):
    return main(
        ["batch", patients, "--out", "out", "--method", "dixon", "--set", "preprocess.n4_iterations=0", *options]
    )


def test_a_bad_patient_does_not_stop_the_rest_and_the_worst_come_first(day, phantom, tmp_path):
    (day / "<empty>").mkdir()
    assert batch() == 2
    saved(phantom.water.cropped(CHEST), day / "water only" / "mr.nii")
    assert batch() == 3
    with (tmp_path / "out/summary.csv").open(encoding="utf-8-sig") as stream:
        listed = [(row["id"], row["verdict"]) for row in csv.DictReader(stream)]
    assert listed[:2] == [("'<empty>", "error"), ("water only", "fail")]
    assert [name for name, _ in listed[2:]] == ["a #1", "b"]
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert "<empty>" not in page and 'href="./a%20%231/report.html"' in page
    assert (tmp_path / "out/water only/rejected/mumap.nii.gz").is_file()


def test_a_patients_results_are_those_of_run_and_the_library_is_opened_once(day, small, monkeypatch):
    opened, read = [], storage.read_manifest
    monkeypatch.setattr(storage, "read_manifest", lambda folder: opened.append(folder) or read(folder))
    options = {"method": "msp", "settings": sapct.read_settings(small.settings)}
    sapct.batch(day, small.library, "out", **options)
    assert len(opened) == 1
    sapct.run(sapct.Patient.read(day / "b/mr.nii.gz"), small.library, "alone", stages="out/stages", **options)
    assert (day.parent / "alone/mumap.nii.gz").read_bytes() == (day.parent / "out/b/mumap.nii.gz").read_bytes()


def test_only_what_is_unfinished_is_run_again_and_nothing_edited_is_lost(day, tmp_path, monkeypatch):
    read, original = [], sapct.Patient.read

    def reading(mr, **others):
        read.append(mr.parent.name)
        if read == ["a #1", "b"]:
            raise KeyboardInterrupt
        return original(mr, **others)

    monkeypatch.setattr(sapct.Patient, "read", reading)
    with pytest.raises(KeyboardInterrupt):
        sapct.batch(day, None, "out", method="dixon")
    sapct.batch(day, None, "out", method="dixon")
    assert read == ["a #1", "b", "b"]
    (tmp_path / "out/b/lungs.nii.gz").write_text("mine")
    worst = sapct.batch(day, None, "out", method="dixon")["patients"][0]
    assert (worst["id"], worst["verdict"], (tmp_path / "out/b/lungs.nii.gz").read_text()) == ("b", "error", "mine")


def test_a_changed_mr_never_passes_for_its_old_result(day, small):
    assert batch() == 0
    shutil.copy(small.cases / "phantom-1/mr.nii.gz", day / "b")
    assert (batch(), batch("--overwrite")) == (2, 0)


def test_series_are_found_by_their_tags_under_any_names(phantom, tmp_path):
    (folder := tmp_path / "day" / "x").mkdir(parents=True)
    series = {"5": ("MRAC_in", phantom.mr), "6": ("MRAC_W", phantom.water), "7": ("MRAC_F", phantom.fat)}
    series |= {"MR_T1": ("t1_vibe_dixon_in", phantom.mr.like(phantom.mr.array / 2)), "9": ("t2_haste", phantom.fat)}
    for name, (text, image) in series.items():
        write_dicom(image.cropped(CHEST), folder / name, "MR", SeriesDescription=text, **TAGS)
    pet = phantom.pet.like(5000 * phantom.pet.array.clip(0, 13))
    write_dicom(pet, folder / "other day", "PT", **TAGS | SUV | {"FrameOfReferenceUID": "4.5"})
    write_dicom(pet, folder / "PT", "PT", **TAGS | SUV)
    (patient,) = find_patients(tmp_path / "day", tmp_path / "out")
    assert {role: path.parent.name for role, path in patient.files().items()} == {"mr": "5", "pet": "PT"}
    (row,) = sapct.batch(tmp_path / "day", None, tmp_path / "out", method="dixon")["patients"]
    assert (row["patient_id"], set(row["inputs"].split())) == ("007", {"mr", "water", "fat", "pet"})


def test_a_pair_is_found_by_its_tags_too(phantom, tmp_path):
    (folder := tmp_path / "cases" / "x").mkdir(parents=True)
    write_dicom(phantom.mr.cropped(CHEST), folder / "MR_T1", "MR")
    write_dicom(phantom.ct.like(phantom.ct.array + 1024), folder / "CT_120", "CT", RescaleIntercept=-1024)
    settings = sapct.Settings().changed({"learning.effort": 0, "preprocess.n4_iterations": 0})
    (entry,) = sapct.build_library(tmp_path / "cases", tmp_path / "library", settings=settings).entries()
    assert (entry.id, entry.ct_only) == ("x", False)


def test_a_list_may_have_a_missing_file_and_ids_that_are_no_folder_names(day, tmp_path):
    lines = ["Patient ID;In-phase", "../up;day/b/mr.nii.gz", "stages;day\\b\\mr.nii.gz", "gone;day/c/mr.nii.gz"]
    (tmp_path / "list.csv").write_text("\r\n".join(lines), "utf-16")
    assert batch(patients="list.csv") == 2
    listed = json.loads((tmp_path / "out/batch.json").read_bytes())["patients"]
    assert [row["report"] for row in listed] == [None, "_._up/report.html", "_stages/report.html"]
    assert "does not exist" in listed[0]["reasons"][0]


@pytest.mark.parametrize(
    ("patients", "message"), [("day/b", "one patient's folder"), ("nothing", "cannot be read"), ("twice", "2 patients")]
)
def test_a_bad_request_is_refused_before_any_work(day, tmp_path, capsys, patients, message):
    (tmp_path / "twice").write_text("id,mr\nA,x.nii\na,y.nii")
    assert batch(patients=patients) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
