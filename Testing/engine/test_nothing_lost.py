"""Commands as a careless user gives them."""

import hashlib
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import write_series

from sapct.cli import main
from sapct.errors import InputError
from sapct.files.cases.folders import find_case, find_cases
from sapct.files.images import read_ct, read_mr, write_image
from sapct.files.sources import source_files
from sapct.library.storage import Library
from sapct.pipeline.building import add_atlases, build_library, remove_atlases
from sapct.pipeline.patient import Patient
from sapct.settings.text import read_settings
from sapct.storage.hashes import file_hash
from sapct.study.comparison import compare


def sapct(*words):
    return main(list(map(str, words)))


def hashes(folder):
    return {path.relative_to(folder): file_hash(path) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def here(small, tmp_path, monkeypatch):
    """The current folder, with copies of `library` and of a patient's `mr` and `ct`, and their `mu`."""
    shutil.copytree(small.patient, tmp_path, dirs_exist_ok=True)
    shutil.copytree(small.library, tmp_path / "library")
    monkeypatch.chdir(tmp_path)
    assert sapct("mumap", "ct.nii.gz", "mu.nii.gz") == 0
    return tmp_path


def assert_refused(folder, capsys, command, cause):
    before = hashes(folder)
    assert sapct(*command.split()) == 2
    assert cause in capsys.readouterr().err
    after = hashes(folder)
    assert {name: after[name] for name in after if name in before or name.name != ".lock"} == before


RUN = "run --mr mr.nii.gz --library library --method three-class"
BIAS = "pet-bias measure --ct ct.nii.gz --reference mr.nii.gz"
EVALUATE = "evaluate --reference ct.nii.gz --candidate"


@pytest.mark.parametrize(
    "command",
    [
        f"{RUN} --out library",
        f"{RUN} --out link/result --overwrite",
        f"{RUN} --out result --stages library/stages",
        "compare library --methods three-class --out library/study",
        "tune library --out library/manifest.json --overwrite",
        "mumap ct.nii.gz library/mu.nii.gz",
        "suv pet library/suv.nii.gz",
        "export ct ct.nii.gz library/dicom",
        "export mumap mu.nii.gz link/mu.nii.gz",
        f"{EVALUATE} ct.nii.gz --out library",
        f"{BIAS} --pet a=mr.nii.gz --out library/bias",
        "library build . library/inner",
        "library share library library/copy",
        "demo library",
        "stages library --limit 1",
    ],
)
def test_nothing_is_written_into_a_library(here, capsys, command):
    (here / "link").symlink_to(here / "library" / "atlases")
    assert_refused(here, capsys, command, "is inside the library")


def test_a_library_does_not_take_its_own_atlases_for_new_cases(here, capsys):
    assert_refused(here, capsys, "library add library library", "one of the library's own atlases")


def test_a_dicom_series_goes_into_the_users_own_empty_folder(here):
    (folder := here / "private").mkdir(0o700)
    (folder / ".0123abcd-0001.dcm").write_text("left by a kill")
    before = folder.stat()
    assert sapct("export", "ct", "ct.nii.gz", folder) == 0
    assert (folder.stat().st_ino, folder.stat().st_mode) == (before.st_ino, before.st_mode)
    assert sorted(path.name for path in folder.iterdir()) == [f"{number:04}.dcm" for number in range(1, 21)]


def test_another_programs_manifest_makes_no_library(here):
    (here / "manifest.json").write_text('{"format": "other"}')
    assert sapct("mumap", "ct.nii.gz", "new.nii.gz") == 0


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("mumap ct.nii.gz ./ct.nii.gz", "is an input"),
        ("mumap link.nii.gz ct.nii.gz", "is an input"),
        ("export mumap mu.nii.gz mu.nii.gz --smooth 4", "is an input"),
        ("export mumap mu.nii.gz mr.nii.gz --pet mr.nii.gz", "is an input"),
        ("export mumap mu.nii.gz body.nii.gz --hardware body.nii.gz", "is an input"),
        ("export mumap mu.nii.gz mine.hv --axis 0 0", "mine.v exists"),
        ("tune library --out mine", "mine.html exists"),
        ("mumap ct.nii.gz folder.nii", "is not a file"),
        (f"{RUN} --out .", "body.nii.gz is no result"),
        (f"{RUN} --out . --zte body.nii.gz", "body.nii.gz is an input"),
        (f"{RUN} --out ct.nii.gz", "is not a folder"),
        ("compare library --methods three-class --out .", "report.html is no result"),
        (f"{BIAS} --pet a=bias-a.nii.gz --out folder.nii/..", "would be lost"),
        (f"{EVALUATE} ct.nii.gz --out .", "difference.nii.gz is no result"),
        (f"{EVALUATE} difference.nii.gz --out .", "difference.nii.gz is an input"),
    ],
)
def test_overwrite_replaces_no_input_and_no_other_file(here, capsys, command, cause):
    (here / "link.nii.gz").symlink_to("ct.nii.gz")
    (here / "folder.nii").mkdir()
    for name in ("body.nii.gz", "bias-a.nii.gz", "mine.v", "mine.html"):
        shutil.copy("mr.nii.gz", name)
    shutil.copy("ct.nii.gz", "difference.nii.gz")
    if command.startswith("compare"):
        (here / "report.html").write_text("mine")
    assert_refused(here, capsys, f"{command} --overwrite", cause)


def test_an_evaluation_replaces_its_own_maps_beside_a_runs_results(here):
    assert sapct(*RUN.split(), "--out", "result") == 0
    ct = read_ct("ct.nii.gz")
    write_image(ct.like(ct.array > 140), "bone.nii.gz")
    for candidate, has_difference in (("ct.nii.gz", True), ("bone.nii.gz", False)):
        assert sapct(*EVALUATE.split(), candidate, "--out", "result") == 0
        assert (here / "result" / "difference.nii.gz").exists() == has_difference
    assert sapct(*RUN.split(), "--out", "result") == 0
    assert (here / "result" / "distance_error.nii.gz").exists()


def test_a_case_that_holds_a_result_is_still_a_case(small, here):
    shutil.copytree(small.cases, "cases")
    assert sapct(*RUN.split(), "--out", "cases/phantom-2") == 0
    assert [case.id for case in find_cases("cases")] == ["phantom-1", "phantom-2", "phantom-3"]


def test_another_study_spares_a_file_saved_among_the_images(here):
    images = compare("library", "study", methods=["three-class"], cases=["phantom-1"])["cases"][0]["images"]
    (mine := (here / "study" / images["mr"]).with_name("drawn.seg.nrrd")).touch()
    compare("library", "study", methods=["three-class"], cases=["phantom-2"], overwrite=True)
    assert list(mine.parent.iterdir()) == [mine]


class Killed(BaseException):
    pass


def killed_while_learning(stage, done, total):
    if stage == "learn":
        raise Killed


def test_a_study_runs_after_an_addition_was_killed_while_learning(small, here):
    with pytest.raises(Killed):
        add_atlases("library", [find_case(small.patient)], progress=killed_while_learning)
    study = compare("library", "study", methods=["sap-plus"], cases=["patient"])
    assert study["summary"]["bone.dice"]["sap-plus"]["mean"] > 0


def test_a_killed_removal_is_finished_by_the_same_command(here):
    remove_atlases(shutil.copytree(here / "library", here / "undisturbed"), ["phantom-2"])
    with pytest.raises(Killed):
        remove_atlases("library", ["phantom-2"], progress=killed_while_learning)
    assert sapct("library", "remove", "library", "phantom-9") == 2
    assert sapct("library", "remove", "library", "phantom-2") == 0
    assert hashes(here / "library") == hashes(here / "undisturbed")
    assert sapct("library", "remove", "library", "phantom-2") == 2


@pytest.mark.parametrize(("bad", "kept"), [("phantom-2", ["phantom-1"]), ("phantom-1", None)])
def test_a_bad_case_does_not_cost_the_finished_atlases(small, tmp_path, bad, kept):
    cases = shutil.copytree(small.cases, tmp_path / "cases")
    # Water and fat that are one image are found out only when the case's turn comes.
    for name in ("water", "fat"):
        shutil.copy(cases / bad / "mr.nii.gz", cases / bad / f"{name}.nii.gz")
    with pytest.raises(InputError, match=bad):
        build_library(cases, tmp_path / "library", settings=read_settings(small.settings))
    if kept:
        library = Library(tmp_path / "library")
        assert [entry.id for entry in library.entries() if library.patient(entry).covered.array.any()] == kept
    else:
        assert not (tmp_path / "library").exists()


def hash_of_all(files):
    return hashlib.sha256("".join(sorted(f"{file_hash(file)}\n" for file in files)).encode()).hexdigest()


@pytest.mark.parametrize("name", ["a b.mhd", "a.nhdr"])
def test_the_record_hashes_a_header_with_its_data(tmp_path, phantom, name):
    sitk.WriteImage(phantom.mr.to_sitk(), tmp_path / name)
    assert len(files := list(tmp_path.iterdir())) == 2
    assert Patient.read(tmp_path / name).record()["mr"] == {"name": name, "sha256": hash_of_all(files)}


def test_the_record_hashes_a_whole_series_however_it_is_named(tmp_path):
    write_series(tmp_path, PixelSpacing=[9, 9])
    expected = hash_of_all(tmp_path.iterdir())
    (tmp_path / "notes.txt").touch()
    assert {Patient.read(path).record()["mr"]["sha256"] for path in (tmp_path, tmp_path / "a1")} == {expected}


def test_the_record_hashes_each_station_and_nothing_beside_them(tmp_path, phantom):
    files = [tmp_path / f"{name}.nii" for name in ("lower", "upper", "whole")]
    for file, slices in zip(files, (np.s_[:60], np.s_[50:], np.s_[:]), strict=True):
        write_image(phantom.mr.cropped((slices, np.s_[:], np.s_[:])), file)
    assert Patient.read(files[:2]).record()["mr"]["sha256"] == hash_of_all(files[:2])
    assert Patient.read(files[2]).record()["mr"]["sha256"] == file_hash(files[2])
    assert Patient(read_mr(files[2])).record()["mr"]["name"] == "mr"


@pytest.mark.parametrize(
    ("name", "text", "data"),
    [
        ("a.mhd", "NDims = 3\nElementDataFile = LIST\ns01.raw\ns03.raw\n", ["s01.raw", "s03.raw"]),
        ("a.nhdr", "NRRD0004\ndata file: s%02d.raw 1 2 1\n", ["s01.raw", "s02.raw"]),
        ("a.hdr", "", ["a.img"]),
    ],
)
def test_every_data_file_of_a_header_is_found(tmp_path, name, text, data):
    for file in ("s01.raw", "s02.raw", "s03.raw", "a.img", "b.img"):
        (tmp_path / file).touch()
    (tmp_path / name).write_text(text)
    assert [file.name for file in source_files([tmp_path / name])] == [name, *data]
