"""Building, changing, moving and distrusting a library."""

import json
import shutil

import pytest
import SimpleITK as sitk
from scans import dice

from sapct.cli import main
from sapct.errors import InputError
from sapct.files.cases.folders import find_case, find_cases
from sapct.library.storage import Library
from sapct.phantom import make_patient
from sapct.pipeline.building import add_atlases, build_library, remove_atlases
from sapct.pipeline.patient import Patient
from sapct.pipeline.run import run
from sapct.settings.text import read_settings
from sapct.storage.hashes import file_hash


@pytest.fixture
def copy(small, tmp_path):
    return shutil.copytree(small.library, tmp_path / "möved here")


def hashes(folder):
    return {path.relative_to(folder): file_hash(path) for path in folder.rglob("[!.]*") if path.is_file()}


def edit_manifest(folder, change):
    content = json.loads((folder / "manifest.json").read_text())
    change(content)
    (folder / "manifest.json").write_text(json.dumps(content))


def test_an_atlas_has_its_ct_on_its_mr_without_the_couch(library):
    atlases, truth = Library(library), make_patient(1, (7.0, 7.0, 8.0))
    atlas = atlases.load(atlases.entry("phantom-1"))
    assert dice(atlas.ct.array > 140, truth.true_ct.array > 140) > 0.8
    assert (atlas.ct.array[~truth.body.array] > -500).mean() < 0.005
    lung_ml = truth.lungs.array.sum() * truth.lungs.grid.voxel_ml
    assert atlases.entry("phantom-1").lung_volume_ml == pytest.approx(lung_ml, rel=0.1)


def test_adding_and_removing_a_patient_leaves_the_library_as_it_was(small, copy):
    sources = hashes(small.patient)
    grown = add_atlases(copy, [find_case(small.patient)])
    assert [entry.id for entry in grown.entries()] == ["patient", "phantom-1", "phantom-2", "phantom-3"]
    assert hashes(small.patient) == sources
    assert str(small.patient.parent) not in (copy / "manifest.json").read_text()
    remove_atlases(copy, ["patient"])
    assert hashes(copy) == hashes(small.library)


def test_a_run_writes_nothing_into_a_moved_library_and_learns_nothing_anew(small, copy, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in (copy, *copy.rglob("*"))}
    record = run(Patient.read(small.patient / "mr.nii.gz"), copy, tmp_path / "out")
    assert {path: path.stat().st_mtime_ns for path in (copy, *copy.rglob("*"))} == before
    assert "learn" not in [stage["name"] for stage in record["stages"]]


def test_one_patient_cannot_be_in_a_library_twice(small, copy, tmp_path):
    twin = shutil.copytree(small.cases / "phantom-1", tmp_path / "twin")
    sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(twin / "mr.nii.gz"), "SAR"), twin / "mr.nrrd")
    (twin / "mr.nii.gz").unlink()
    with pytest.raises(InputError, match="same MR as 'phantom-1'"):
        add_atlases(copy, [find_case(str(twin))])


def test_a_library_among_its_own_cases_is_not_taken_for_patients(small, tmp_path):
    shutil.copytree(small.cases, tmp_path / "task" / "region")
    shutil.copytree(small.library, tmp_path / "library")
    assert [case.id for case in find_cases(tmp_path)] == ["phantom-1", "phantom-2", "phantom-3"]


def test_a_library_is_not_built_over_other_files_or_other_settings(small, copy):
    with pytest.raises(InputError, match="holds other files"):
        build_library(small.cases, small.patient, settings=read_settings(small.settings))
    with pytest.raises(InputError, match="other settings"):
        build_library(small.cases, copy)
    assert hashes(copy) == hashes(small.library)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content.update(format_version=3), "format version 3.*upgrade"),
        (lambda content: content["atlases"][0].update(folder="../../elsewhere"), "not an atlas folder"),
        (lambda content: content["atlases"][0]["images"].append("../x"), "not an atlas's images"),
        (lambda content: content["atlases"].append(content["atlases"][0]), "twice"),
        (lambda content: content["atlases"].extend(content["atlases"] * 400), "limit for a library"),
        (lambda content: content["settings"]["learning"].update(effort=10**12), "manifest.json.*effort"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(copy, change, cause):
    edit_manifest(copy, change)
    with pytest.raises(InputError, match=cause):
        _ = Library(copy).settings


@pytest.mark.parametrize("pattern", ["manifest.json", "atlases", "atlases/*", "atlases/*/ct.nii.gz"])
def test_a_link_out_of_the_library_is_not_followed(copy, tmp_path, pattern):
    link = next(copy.glob(pattern))
    link.symlink_to(link.rename(tmp_path / "outside"))
    with pytest.raises(InputError, match="leads out of the library"):
        [Library(copy).load(entry) for entry in Library(copy).entries()]


def test_info_lists_each_atlas(small, capsys):
    assert main(["library", "info", str(small.library)]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [
        "id",
        *(f"phantom-{n}" for n in "123"),
    ]
