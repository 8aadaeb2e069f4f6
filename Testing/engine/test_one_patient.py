"""Wherever images meet, they are of one patient; and a result names that patient alone."""

import json
import shutil

import numpy as np
import pytest
from pet_support import saved, write_dicom
from scans import uncorrected_pet

import sapct
from sapct.cli import main
from sapct.errors import InputError
from sapct.files.identity import check_examination, check_person, marks_of
from sapct.header import Header
from sapct.numerics.masks import erode

ANNA = {"PatientID": "A-4711", "PatientName": "Rossi^Anna", "PatientBirthDate": "19700102", "StudyDate": "20240305"}
ANNA |= {"StudyInstanceUID": "1.2.1", "FrameOfReferenceUID": "1.3.1"}
BERT = ANNA | {"PatientID": "B-0815"}


def call(*words):
    return main(list(map(str, words)))


@pytest.fixture(scope="module")
def mr(small):
    image = sapct.read_mr(small.patient / "mr.nii.gz")
    return image.like(image.array * (1000 / image.array.max()))


@pytest.fixture(scope="module")
def result(small, mr, tmp_path_factory):
    folder = tmp_path_factory.mktemp("anna")
    patient = sapct.Patient.read(write_dicom(mr, folder / "Rossi", "MR", **ANNA))
    sapct.run(patient, small.library, folder / "out", method="wca")
    return folder / "out"


def texts(out):
    return [(out / name).read_text("utf-8") for name in ("run.json", "report.html")]


@pytest.mark.parametrize(
    ("tag", "other", "cause"),
    [("patient_id", "2", "Patient IDs"), ("patient_name", "Doe^Jim", "names"), ("birth_date", "19700103", "birth")],
)
def test_each_tag_of_the_person_counts_also_by_its_mark(tag, other, cause):
    tags = {"patient_id": "1", "patient_name": "Doe^John", "birth_date": "19700102"}
    for one in (Header(**tags), Header(marks=tuple(marks_of([Header(**tags)]).items()))):
        check_person({"a": one, "same": Header(**tags), "lacking": Header(**tags | {tag: ""}), "file": None})
        with pytest.raises(InputError, match=f"a and b are of different patients: their {cause}"):
            check_person({"a": one, "b": Header(**tags | {tag: other})})


@pytest.mark.parametrize("name", ["MULLER^JOSE", "Müller^José^Luis^^", "José Müller", "Müller^José=ミュラー"])
def test_a_name_may_be_spelt_as_each_scanner_does(name):
    assert marks_of([Header(patient_name=name)]) == marks_of([Header(patient_name="Müller^José")])


def test_images_that_are_used_where_they_lie_share_a_frame_of_reference():
    def found(study, frame):
        first, second = (
            Header(study_uid=one, frame_of_reference_uid=other) for one, other in (("1", "1"), (study, frame))
        )
        return [finding.kind for finding in check_examination({"a": first, "b": second})]

    assert (found("1", "1"), found("1", ""), found("2", "1")) == ([], [], ["other-study"])
    for study, frame, cause in (("1", "2", "frames of reference"), ("2", "", "studies")):
        with pytest.raises(InputError, match=f"their {cause} differ"):
            found(study, frame)


def test_two_peoples_stations_are_stitched_only_if_they_are_said_to_be_one(mr, tmp_path):
    beds = [
        write_dicom(mr.cropped(np.s_[start : start + 12, :, :]), tmp_path / str(start), "MR", **who)
        for start, who in ((0, ANNA), (8, BERT))
    ]
    with pytest.raises(InputError, match=r"the stations of .* different patients.*--same-patient"):
        sapct.Patient.read(beds)
    with pytest.raises(InputError, match="different patients"):
        sapct.Patient.read(write_dicom(mr, tmp_path / "mr", "MR", **ANNA), zte=beds)
    assert sapct.Patient.read(beds, same_patient=True).changed(lung_seeds=[]).mr.grid.size == mr.grid.size


@pytest.mark.parametrize(("role", "modality"), [("water", "MR"), ("fat", "MR"), ("nac_pet", "PT")])
def test_another_patients_channel_is_refused(mr, tmp_path, role, modality):
    other = write_dicom(mr.like(mr.array / 2), tmp_path / "other", modality, **BERT)
    with pytest.raises(InputError, match=rf"other \({role}\) are of different patients"):
        sapct.Patient.read(write_dicom(mr, tmp_path / "mr", "MR", **ANNA), **{role: other})


def test_another_patients_result_is_refused_as_a_mask(mr, result, tmp_path):
    with pytest.raises(InputError, match="different patients"):
        sapct.Patient.read(write_dicom(mr, tmp_path / "mr", "MR", **BERT), body_mask=result / "body.nii.gz")


def test_a_pair_of_two_ids_joins_a_library_only_if_it_is_said_to_be_one(small, mr, tmp_path, capsys):
    ct, case = sapct.read_ct(small.patient / "ct.nii.gz"), tmp_path / "case"
    case.mkdir()
    write_dicom(mr, case / "mr", "MR", **ANNA)
    for name, who in (("other", BERT), ("own", ANNA | {"StudyInstanceUID": "1.2.2", "FrameOfReferenceUID": "1.3.2"})):
        write_dicom(ct.like(ct.array + 1024), case / "ct", "CT", RescaleIntercept=-1024, RescaleSlope=1, **who)
        build = "library", "build", case, tmp_path / name
        if name == "other":
            assert call(*build) == 2
            assert "Patient IDs differ" in capsys.readouterr().err
        assert call(*build, *["--same-patient"] * (name == "other")) == 0
        shutil.rmtree(case / "ct")


def test_a_result_is_exported_only_under_its_own_patient(mr, result, tmp_path, capsys):
    mu = sapct.read_mumap(result / "mumap.nii.gz")
    exports = [
        ("ct", "pseudo_ct", "--mr", mr, "MR", ""),
        ("mumap", "mumap", "--pet", mu.like(mu.array * 1e4), "PT", ".nii"),
        ("mumap", "mumap", "--template", mu.like(mu.array * 1e4), "MR", ""),
    ]
    for kind, name, option, image, modality, suffix in exports:
        for case, who, flags, status in [
            ("own", ANNA, [], 0),
            ("other", BERT, [], 2),
            ("later", ANNA | {"FrameOfReferenceUID": "1.3.2"}, [], 2),
            ("told", BERT, ["--same-patient"], 0),
        ]:
            source = write_dicom(image, tmp_path / f"{case}{option}", modality, **who)
            out = tmp_path / f"out-{case}{option}{suffix}"
            assert call("export", kind, result / f"{name}.nii.gz", out, option, source, *flags) == status
            assert out.exists() == (status == 0) == ("--same-patient" not in capsys.readouterr().err)


def test_a_result_without_its_record_is_not_exported_under_an_mr_of_another_body(mr, result, tmp_path):
    alone = saved(sapct.read_ct(result / "pseudo_ct.nii.gz"), tmp_path / "alone.nii")
    assert sapct.export_ct(alone, tmp_path / "a", mr=write_dicom(mr, tmp_path / "own", "MR", **ANNA)) == []
    other = write_dicom(mr.like(np.roll(mr.array, 7, 1)), tmp_path / "other", "MR", **BERT)
    with pytest.raises(InputError, match="outside the body"):
        sapct.export_ct(alone, tmp_path / "b", mr=other)


def shrunk(image, body):
    """As of a slimmer patient in the same place."""
    return image.like(image.array * erode(body.array, 35, body.grid.voxel_mm * [100, 1, 1]))


def test_without_tags_a_result_is_exported_only_under_the_mr_that_it_shows(small, mr, tmp_path):
    sapct.run(sapct.Patient(mr), small.library, out := tmp_path / "out", method="three-class")
    alone, body = shutil.copy(out / "pseudo_ct.nii.gz", tmp_path), sapct.read_mask(out / "body.nii.gz")
    own, slimmer = (write_dicom(one, tmp_path / n, "MR", **ANNA) for n, one in (("a", mr), ("b", shrunk(mr, body))))
    for ct, cause in ((out / "pseudo_ct.nii.gz", "anatomy"), (alone, "outside")):
        assert sapct.export_ct(ct, tmp_path / cause, mr=own) == []
        with pytest.raises(InputError, match=cause):
            sapct.export_ct(ct, tmp_path / "other", mr=slimmer)


def test_saying_that_it_is_one_person_does_not_put_a_result_under_another_anatomy(mr, result, tmp_path):
    other = write_dicom(shrunk(mr, sapct.read_mask(result / "body.nii.gz")), tmp_path / "other", "MR", **BERT)
    with pytest.raises(InputError, match="another anatomy"):
        sapct.export_ct(result / "pseudo_ct.nii.gz", tmp_path / "ct", mr=other, same_patient=True)


def test_without_tags_a_mumap_is_exported_only_for_a_pet_that_lies_in_its_body(phantom, tmp_path):
    mu, pet = saved(phantom.mr.like(sapct.hu_to_mu(phantom.true_ct.array)), tmp_path / "mu.nii"), phantom.pet
    body = phantom.body.resampled(pet.grid)

    def export(image):
        sapct.export_mumap(mu, tmp_path / "out.nii", pet=saved(image, tmp_path / "pet.nii"), overwrite=True)
        return sapct.read_image(tmp_path / "out.nii")

    for right in (pet, uncorrected_pet(phantom), pet.like(np.zeros_like(pet.array))):
        assert export(right).grid.matches(right.grid)
    for wrong in (pet.like(np.roll(pet.array, round(50 / pet.grid.spacing[1]), 1)), shrunk(pet, body)):
        with pytest.raises(InputError, match="not of one examination"):
            export(wrong)


def test_a_report_names_its_patient_and_nobody_else(small, result):
    record, report = texts(result)
    assert "A-4711" in report
    assert "2024-03-05" in report
    assert not [word for word in ("phantom", "Anna", "19700102") if word in record or word in report]
    library = sapct.Library(small.library)
    assert [library.entry(alias).id for alias in json.loads(record)["atlases"]] == [f"phantom-{n}" for n in "123"]


def test_a_label_stands_for_all_that_would_name_the_patient(small, mr, tmp_path):
    source, out = write_dicom(mr, tmp_path / "Rossi", "MR", **ANNA), tmp_path / "out"
    options = "--library", small.library, "--method", "three-class", "--out", out
    assert call("run", "--mr", source, "--label", "subject 7", *options) == 0
    for text in texts(out):
        assert "subject 7" in text
        assert not [word for word in ("A-4711", "Rossi", "20240305", "2024-03-05") if word in text]
    with pytest.raises(InputError, match="different patients"):
        sapct.export_ct(out / "pseudo_ct.nii.gz", tmp_path / "ct", mr=write_dicom(mr, tmp_path / "b", "MR", **BERT))


def test_a_shared_library_holds_no_name_and_keeps_its_model(small, tmp_path):
    source = shutil.copytree(small.library, tmp_path / "source")
    sapct.Library(source).leave_out("phantom-9", "its CT does not fit")
    (source / "phantom names.txt").touch()
    assert call("library", "share", source, tmp_path / "shared") == 0
    for path in (tmp_path / "shared").rglob("*.*"):
        assert b"phantom" not in path.name.encode() + path.read_bytes()
    shared = sapct.Library(tmp_path / "shared")
    assert [entry.id for entry in shared.entries()] == [entry.alias for entry in sapct.Library(source).entries()]
