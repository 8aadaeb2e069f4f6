"""What keeps large libraries and whole bodies quick."""

import gzip
import shutil

import numpy as np
import pytest
from scans import dice, target

import sapct
from sapct.library.storage import Library
from sapct.pipeline import prediction
from sapct.pipeline.runner import StageRunner
from sapct.pipeline.thumbnails import thumbnail
from sapct.registration import Registrar
from sapct.settings import Settings
from sapct.storage.hashes import quick_hash


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_a_large_files_quick_hash_sees_one_changed_byte_in_its_middle(tmp_path, pack):
    content, hashes = bytearray(np.random.default_rng(0).bytes(3 * 2**20)), []
    for change in (0, 0, 1):
        content[len(content) // 2] ^= change
        (tmp_path / "mr.nii.gz").write_bytes(pack(content))
        hashes.append(quick_hash(tmp_path / "mr.nii.gz"))
    assert hashes[0] == hashes[1] != hashes[2]


def test_an_atlas_without_thumbnails_gets_the_same_as_were_stored(small, tmp_path):
    sapct.share_library(small.library, tmp_path / "shared")
    library, entry = Library(tmp_path / "shared"), Library(tmp_path / "shared").entries()[0]
    stored = [thumbnail(library, entry, name).array for name in ("mr", "ct")]
    assert len([file.unlink() for file in tmp_path.rglob("small_*")]) == 2 * len(library.entries())
    for name, values in zip(("mr", "ct"), stored, strict=True):
        assert np.array_equal(thumbnail(library, entry, name).array, values)


def test_of_a_large_library_only_the_atlases_of_the_patients_region_are_fitted(small, phantom, tmp_path, monkeypatch):
    library = shutil.copytree(small.library, tmp_path / "library")
    for number, start in enumerate((0, 10, 90)):
        sapct.write_image(phantom.ct.cropped(np.s_[start : start + 20, :, :]), tmp_path / f"{number}.nii")
        sapct.add_atlases(library, [sapct.CaseFiles(f"elsewhere-{number}", None, tmp_path / f"{number}.nii")])
    atlases, settings = Library(library), Settings().changed({"plus.atlases": 1})
    assert len(atlases.entries()) == 6
    monkeypatch.setattr(prediction, "_SHORTLIST", (2, 2))
    scan = target(sapct.read_mr(small.patient / "mr.nii.gz")).scan
    found = prediction.Prediction(scan, atlases, atlases.entries(), settings, StageRunner()).candidates(search=True)
    assert {one.entry.id.partition("-")[0] for one in found} == {"phantom"}


def test_the_levels_of_a_whole_body_register_about_as_well(cases, phantom, monkeypatch):
    mr, other = (target(one).scan.mr for one in (phantom.mr, sapct.read_mr(cases / "phantom-1/mr.nii.gz")))
    scores = []
    for voxels in (10**9, 0):
        monkeypatch.setattr("sapct.numerics.effort._LARGE_VOXELS", voxels)
        warped = Registrar(mr, Settings().registration)(other).apply(other, mr.grid)
        scores.append(dice(warped.array > 1500, mr.array > 1500))
    assert scores[1] > scores[0] - 0.02 > 0.6
