from pathlib import Path

import pytest

from sapct.errors import InputError
from sapct.files.cases.case import CaseFiles
from sapct.files.cases.folders import find_case, find_cases


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_images_are_found_in_any_format_and_letter_case(tmp_path):
    touch(tmp_path, "MR.NII.GZ", "CT/1.dcm", "Water.mhd", "Water.raw", "out-phase.nrrd", "pet.txt", "._ct.nii")
    assert find_case(tmp_path) == CaseFiles(
        tmp_path.name,
        tmp_path / "MR.NII.GZ",
        tmp_path / "CT",
        water=tmp_path / "Water.mhd",
        out_phase=tmp_path / "out-phase.nrrd",
    )


def test_cases_are_sorted_and_other_things_are_passed_over(tmp_path):
    touch(tmp_path, "b/mr.nii", "b/ct.nii", "a/mr.mha", "a/ct.mha", ".old/mr.nii", "notes/x.txt", "list.csv")
    assert [case.id for case in find_cases(tmp_path)] == ["a", "b"]


def test_the_current_folder_gives_its_name(tmp_path, monkeypatch):
    touch(tmp_path, "mr.nii", "ct.nii")
    monkeypatch.chdir(tmp_path)
    assert find_case(Path()).id == tmp_path.name


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["p1/mr.nii"], "p1 has no ct"),
        (["p1/ct.nii", "p1/fat.nii"], "p1 has no mr"),
        (["p1/mr.nii", "p1/mr.nrrd", "p1/ct.nii"], "p1 has two mr images, mr.nii and mr.nrrd"),
        (["notes.txt"], "holds no cases"),
        ([], "cannot be read"),
    ],
)
def test_an_incomplete_or_ambiguous_folder_is_named(tmp_path, names, message):
    touch(tmp_path / "cases", *names)
    with pytest.raises(InputError, match=message):
        find_cases(tmp_path / "cases")


@pytest.mark.parametrize(
    ("region", "extension"), [("Task1/pelvis", ".nii.gz"), ("synthRAD2025_Task1_Train/Task1/AB", ".mha")]
)
def test_synthrad_cases_are_found_from_the_archives_folder(tmp_path, region, extension):
    touch(tmp_path / region, "overview/1A.png", *(f"1A/{name}{extension}" for name in ("mr", "ct", "mask")))
    case = tmp_path / region / "1A"
    assert find_cases(tmp_path) == [CaseFiles("1A", case / f"mr{extension}", case / f"ct{extension}")]


@pytest.mark.parametrize("spelled", [str.lower, str.upper])
def test_bic_mac_cases_are_found_in_any_letter_case(tmp_path, spelled):
    features = [f"features/mri_{name}_phase.nii.gz" for name in ("combined_in", "combined_out", "chunk_0_in")]
    names = [spelled(name) for name in (*features, "ct-label/ct.nii.gz", "pet-label/pet.nii.gz")]
    case = tmp_path / "train/sub-000"
    touch(case, *names)
    wanted = [CaseFiles("sub-000", case / names[0], case / names[3], out_phase=case / names[1])]
    assert find_cases(tmp_path) == find_cases(case) == wanted


def test_water_and_fat_stand_in_for_the_in_phase_image(tmp_path):
    touch(tmp_path, "a/water.nii", "a/fat.nii", "a/ct.nii")
    assert [sorted(case.files) for case in find_cases(tmp_path)] == [["ct", "fat", "water"]]
