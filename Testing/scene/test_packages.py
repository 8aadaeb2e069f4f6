"""Which of the engine's package folders are removed from a data folder that several Slicers share."""

import json

import pytest

from SAPPseudoCTLib.packages import DEFAULT, ELASTIX, recordUse, removeUnused

OLD = "packages-0123abcd"


@pytest.fixture
def data(tmp_path):
    for name in (DEFAULT.folderName, ELASTIX.folderName, OLD):
        (tmp_path / "data" / name / "numpy").mkdir(parents=True)
    recordUse(tmp_path / "data", tmp_path)
    return tmp_path / "data"


def test_only_package_folders_that_nothing_uses_are_removed(data):
    kept = ["sample-0.1.0", "packages-mine", f"{DEFAULT.folderName}.unfinished"]
    for name in (*kept, f"{OLD}.unfinished", "packages-11112222.unused"):
        (data / name).mkdir()
    removeUnused(data)
    assert {path.name for path in data.iterdir()} == {*kept, DEFAULT.folderName, ELASTIX.folderName, "used-by"}


def test_another_slicers_folder_stays_until_that_slicer_is_uninstalled(data, tmp_path):
    other = tmp_path / "Slicer-5.14"
    other.mkdir()
    (data / "used-by/other.json").write_text(json.dumps({"application": str(other), "folders": [OLD]}))
    removeUnused(data)
    assert (data / OLD / "numpy").exists()
    other.rmdir()
    removeUnused(data)
    assert not (data / OLD).exists()


def test_an_update_of_the_extension_releases_its_earlier_folder(data, tmp_path):
    (record,) = (data / "used-by").iterdir()
    record.write_text(json.dumps({"application": str(tmp_path), "folders": [OLD]}))
    recordUse(data, tmp_path)
    removeUnused(data)
    assert not (data / OLD).exists()


def test_nothing_is_removed_while_a_record_cannot_be_read(data):
    (data / "used-by/other.json").write_text('{"appli')
    removeUnused(data)
    assert (data / OLD).exists()
