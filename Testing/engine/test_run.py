"""`sapct run` and its stored stages."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import sapct
from sapct.cli import main
from sapct.settings.text import reference_page
from sapct.storage.hashes import file_hash
from sapct.storage.stage_cache import StageCache
from sapct.storage.stage_folder import GB, set_limit, stored

IMAGES = {"pseudo_ct", "mumap", "bone", "body", "lungs", "asm", "uncertainty"}


@pytest.fixture(scope="module")
def trained(small, library, tmp_path_factory):
    """The small library, with the network of the large one."""
    folder = shutil.copytree(small.library, tmp_path_factory.mktemp("trained") / "library")
    shutil.copytree(library / "models", folder / "models")
    return folder


@pytest.fixture
def words(small, trained, tmp_path):
    paths = {"--mr": small.patient / "mr.nii.gz", "--library": trained, "--out": tmp_path / "out"}
    return ["run", *(str(word) for pair in paths.items() for word in pair), "--settings", str(small.settings)]


def images(out):
    return {path.name.removesuffix(".nii.gz"): sitk.ReadImage(path) for path in out.glob("*.nii.gz")}


def computed(out):
    stages = json.loads((out / "run.json").read_text())["stages"]
    return {stage["name"] for stage in stages if not stage["reused"]} - {"write"}


def test_results_are_on_the_mrs_own_grid_and_agree_with_each_other(small, words, tmp_path, capsys):
    mr = sitk.DICOMOrient(sitk.Expand(sitk.ReadImage(small.patient / "mr.nii.gz"), [2, 1, 1]), "ASR")
    sitk.WriteImage(mr, tmp_path / "sagittal.nrrd")
    assert main([*words[:2], str(tmp_path / "sagittal.nrrd"), *words[3:], "--progress", "json"]) == 0
    written = images(tmp_path / "out")
    assert set(written) == IMAGES
    assert all(image.IsSameImageGeometryAs(mr, 1e-4, 1e-4) for image in written.values())
    hu, mu, bone = (sitk.GetArrayFromImage(written[name]) for name in ("pseudo_ct", "mumap", "bone"))
    np.testing.assert_allclose(mu, np.where(hu < 47, 9.6e-5 * (hu + 1000), 5.1e-5 * (hu + 1000) + 0.0471), atol=1e-6)
    assert np.array_equal(bone, hu >= 140)
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert {"event": "progress", "stage": "pose", "done": 2, "total": 3} in events
    assert Path(events[-1]["report"]).is_file()


def test_a_changed_setting_reruns_only_what_follows_it(words, tmp_path):
    assert main(words) == 0
    assert computed(tmp_path / "out") == {
        "preprocess",
        "body",
        "lungs",
        "pose",
        "register",
        "select",
        "regress",
        "correct",
    }
    assert main(words) == 0
    assert computed(tmp_path / "out") == set()
    assert main([*words, "--set", "plus.keep_bone_volume=false", "--overwrite"]) == 0
    assert computed(tmp_path / "out") == {"select", "regress", "correct"}


def test_other_results_are_kept_unless_overwritten_and_then_none_is_left_stale(words, tmp_path, capsys):
    assert main(words) == 0
    assert main([*words, "--method", "mv"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert set(images(tmp_path / "out")) == IMAGES
    assert main([*words, "--method", "mv", "--overwrite"]) == 0
    assert set(images(tmp_path / "out")) == {"bone", "body", "lungs", "asm"}


def test_an_edited_result_and_another_commands_results_are_not_replaced(small, words, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(words) == 0
    sapct.write_image(sapct.read_mask(str(out / "body.nii.gz")), str(out / "lungs.nii.gz"))
    assert main(words) == 2
    assert "lungs.nii.gz was changed" in capsys.readouterr().err
    assert main([*words, "--lung-mask", str(out / "lungs.nii.gz"), "--overwrite"]) == 2
    assert "lungs.nii.gz is an input" in capsys.readouterr().err
    moved = (out / "lungs.nii.gz").rename(tmp_path / "lungs.nii.gz")
    assert main([*words, "--lung-mask", str(moved), "--overwrite"]) == 2
    assert "lungs.nii.gz: nearly all of the body would be lung" in capsys.readouterr().err
    assert main(["compare", str(small.library), "--out", str(out), "--overwrite"]) == 2
    assert "another command" in capsys.readouterr().err


def test_python_and_another_number_of_threads_give_the_same_files(small, trained, words, tmp_path):
    one_thread = {f"{name}_THREADS": "1" for name in ("NUMBA_NUM", "OPENBLAS_NUM", "ITK_GLOBAL_DEFAULT_NUMBER_OF")}
    subprocess.run([sys.executable, "-m", "sapct", *words[:-2]], env=os.environ | one_thread, check=True)
    patient = sapct.Patient.read(small.patient / "mr.nii.gz")
    sapct.run(patient, trained, tmp_path / "python")
    for name in IMAGES:
        assert file_hash(tmp_path / "out" / f"{name}.nii.gz") == file_hash(tmp_path / "python" / f"{name}.nii.gz")


@pytest.mark.parametrize(("flag", "value"), [("--mr", "none.nii"), ("--library", "nowhere"), ("--exclude", "nobody")])
def test_bad_input_gives_one_line_and_leaves_nothing(words, tmp_path, capsys, flag, value):
    assert main([*words, flag, value]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert value in line
    assert not (tmp_path / "out").exists()


def test_the_store_drops_the_least_recently_used_at_its_limit(tmp_path):
    set_limit(tmp_path, 3.5e5 / GB)
    store = StageCache(tmp_path)

    def is_stored(key):
        for one in stored(tmp_path):
            os.utime(one.path, (one.last_used - 10,) * 2)
        return store.result("stage", key, lambda: np.random.default_rng(0).integers(256, size=10**5, dtype="u1"))[1]

    assert [is_stored(key) for key in "abcadab"] == [False, False, False, True, False, True, False]
    assert sum(one.size for one in stored(tmp_path)) <= 3.5e5


def test_clearing_deletes_stages_and_nothing_else(tmp_path, capsys):
    StageCache(tmp_path / "stages").result("body", 1, lambda: np.zeros(3))
    (tmp_path / "stages" / "my-data.npz").write_text("mine")
    assert main(["stages", str(tmp_path), "--clear"]) == 0
    assert [path.name for path in (tmp_path / "stages").iterdir()] == ["my-data.npz"]
    assert "holds 0 stages" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    code = "import sys, sapct.cli; sapct.cli._parser(); print({'numpy', 'SimpleITK', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_every_public_name_is_there():
    assert all(callable(getattr(sapct, name)) for name in sapct.__all__ if name != "__version__")


def test_the_settings_page_is_current():
    assert (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8") == reference_page()
