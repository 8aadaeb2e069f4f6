"""Libraries of CTs alone, and of CTs beside pairs."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from dicom_files import write_slice
from pydicom import uid
from scans import ball, chest, dice

import sapct
from sapct.cli import main
from sapct.files.dicom.archive import best_ct
from sapct.library.storage import Library
from sapct.pipeline.ct_atlas import ct_atlas
from sapct.settings import Settings
from sapct.storage.stage_cache import StageCache
from sapct.study.fold import folds
from sapct.synthesis.methods.sap_plus.patches import shares

UNTRAINED = ("--set", "learning.effort=0")


@pytest.fixture(scope="module")
def ct(small):
    return sapct.read_ct(small.patient / "ct.nii.gz")


def write_ct(folder, ct, study="1.2.3", slices=slice(None), **tags):
    folder.mkdir(parents=True, exist_ok=True)
    x, y, z = ct.grid.spacing
    tags = {"SeriesInstanceUID": uid.generate_uid(), "Modality": "CT", "SOPClassUID": uid.CTImageStorage, **tags}
    tags |= {"StudyInstanceUID": study, "RescaleIntercept": -1024, "RescaleSlope": 1, "PixelSpacing": [y, x]}
    for n in range(len(ct.array))[slices]:
        place = {"ImagePositionPatient": [0, 0, n * z], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        write_slice(folder / f"{tags['SeriesInstanceUID']}.{n}", (ct.array[n] + 1024).astype("u2"), **place, **tags)


def test_cts_alone_give_bone_on_an_mr(cases, phantom, tmp_path):
    for case in sorted(cases.iterdir()):
        slab = sapct.read_ct(case / "ct.nii.gz").cropped(np.s_[48:84, :, :])
        sapct.write_image(slab, tmp_path / "cases" / case.name / "ct.nii.gz")
    settings = Settings().changed({"learning.effort": 0.08})
    library = sapct.build_library(tmp_path / "cases", tmp_path / "library", settings=settings)
    assert [(entry.ct_only, entry.lung_volume_ml > 1000) for entry in library.entries()] == [(True, True)] * 4
    patient, truth = sapct.Patient(chest(phantom.mr, phantom)), chest(phantom.true_ct, phantom).array >= 140
    for method, least in (("sap-plus", 0.65), ("sap", 0.55)):
        record = sapct.run(patient, library.folder, tmp_path / method, method=method)
        assert record["verdict"]["overall"] != "fail"
        assert dice(sapct.read_mask(tmp_path / method / "bone.nii.gz").array, truth) > least


def test_an_atlas_has_no_couch_and_no_vote_near_metal(ct):
    clean = ct_atlas(ct, Settings())
    assert (clean.ct.array[~clean.scan.body.array] < 140).all()
    assert clean.ct.grid.size[1] < ct.grid.size[1]
    index = np.argwhere(ct.array[:, :35] > 400)[100]
    atlas = ct_atlas(ct.like(np.where(ball(ct.grid, index, 5), np.float32(3071), ct.array)), Settings())
    near, far = (ball(atlas.ct.grid, atlas.ct.grid.index(ct.grid.point(index)), mm) for mm in (22, 45))
    assert not atlas.covered.array[near].any()
    assert np.array_equal(atlas.covered.array[~far], atlas.scan.body.array[~far])


def test_of_a_study_the_long_unenhanced_smooth_series_is_taken(ct, tmp_path):
    write_ct(tmp_path / "short", ct, slices=slice(8))
    write_ct(tmp_path / "portal", ct, ContrastBolusAgent="Iohexol")
    write_ct(tmp_path / "sharp", ct, ConvolutionKernel="B70f")
    write_ct(tmp_path / "scout", ct, slices=slice(2), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_ct(tmp_path / "pet", ct, Modality="PT")
    write_ct(tmp_path / "wanted", ct, slices=slice(18), ConvolutionKernel="B31f")
    assert best_ct(tmp_path).parent.name == "wanted"


def test_an_archive_goes_in_beside_pairs_and_what_is_of_no_use_is_named(small, ct, tmp_path, capsys):
    cases = tmp_path / "cases"
    shutil.copytree(small.cases / "phantom-1", cases / "pair")
    write_ct(cases / "A17" / "2019" / "3-CTAC", ct, KVP=100)
    write_ct(cases / "A17" / "2019" / "4-PET", ct, Modality="PT")
    write_ct(cases / "A17" / "2021", ct, "1.2.4", slice(2))
    write_ct(cases / "B02", ct, "1.2.5", KVP=100)
    (cases / "notes").mkdir()
    (cases / "torn").mkdir()
    (cases / "torn" / "ct.nii.gz").write_bytes((small.patient / "ct.nii.gz").read_bytes()[:5000])
    assert main(["library", "build", str(cases), str(tmp_path / "library"), *UNTRAINED]) == 0
    library, told = Library(tmp_path / "library"), "".join(capsys.readouterr())
    assert [(one.id, one.ct_only, one.kvp) for one in library.entries()] == [
        ("A17_2019", True, 100),
        ("pair", False, None),
    ]
    assert "2 atlases, 1 from a CT alone" in told
    assert "A17_2021 was left out: its CT covers only 16 mm" in told
    assert "B02 was left out: its CT is that of 'A17_2019'" in told
    assert "torn was left out: ct.nii.gz is cut off" in told
    assert str(tmp_path) not in (library.folder / "manifest.json").read_text()


@pytest.mark.parametrize("name", ["T1_vibe.nii.gz", "MR-2.nrrd", "water.nii.gz"])
def test_a_pair_with_a_misnamed_mr_is_not_taken_for_a_ct_alone(tmp_path, name):
    for file in (name, "ct.nii.gz"):
        (tmp_path / file).touch()
    with pytest.raises(sapct.InputError, match="has no mr"):
        sapct.find_cases(tmp_path)


def test_a_list_may_leave_the_mr_out(tmp_path):
    for file in ("a.nii", "b.nii", "c.nii"):
        (tmp_path / file).touch()
    (tmp_path / "cases.csv").write_text("id,mr,ct\np,a.nii,b.nii\nq,,c.nii\n")
    assert [case.ct_only for case in sapct.find_cases(tmp_path / "cases.csv")] == [False, True]
    (tmp_path / "cases.csv").write_text("id,T1,ct\np,a.nii,b.nii\n")
    with pytest.raises(sapct.InputError, match="has no column mr"):
        sapct.find_cases(tmp_path / "cases.csv")


def test_a_study_tests_only_on_real_mr_and_trains_on_all_cts(small, tmp_path):
    library = shutil.copytree(small.library, tmp_path / "library")
    atlases = sapct.add_atlases(library, [sapct.CaseFiles("alone", None, small.patient / "ct.nii.gz")])
    turns = folds(atlases, atlases.entries(), None, Settings(), StageCache(None))
    assert [fold.entry.id for fold in turns] == ["phantom-1", "phantom-2", "phantom-3"]
    assert all(atlases.entry("alone") in fold.training and fold.entry not in fold.training for fold in turns)
    with pytest.raises(sapct.InputError, match="needs a real MR"):
        folds(atlases, atlases.entries(), ["alone"], Settings(), StageCache(None))


def test_a_few_pairs_are_not_drowned_by_many_cts():
    def samples(pairs, alone):
        return [SimpleNamespace(layers=np.zeros((1, 9)), ct_only=n >= pairs) for n in range(pairs + alone)]

    assert shares(samples(4, 40)) == pytest.approx([0.1] * 4 + [0.6 / 40] * 40)
    assert shares(samples(4, 40), 0.5) == pytest.approx([0.05] * 4 + [0.8 / 40] * 40)
    assert shares(samples(9, 1)) == pytest.approx([0.1] * 10)
    assert shares(samples(0, 5)) == pytest.approx([0.2] * 5)
