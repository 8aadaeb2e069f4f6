"""A channel that only the table names is read, stored and shown."""

import json
import shutil

import numpy as np
import pytest

from sapct import Library, Patient, build_library, read_image, read_settings, write_image
from sapct.cli import main


def with_ute(case, folder):
    shutil.copytree(case, folder)
    mr = read_image(folder / "mr.nii.gz")
    write_image(mr.like(np.sqrt(mr.array)), folder / "UTE.nii.gz")
    return folder


def test_a_library_keeps_a_cases_ute_on_the_working_grid(small, tmp_path):
    case = with_ute(small.patient, tmp_path / "case")
    build_library(case, tmp_path / "library", settings=read_settings(small.settings))
    library = Library(tmp_path / "library")
    kept = library.patient(library.entry("case")).scan.sequences["zte"]
    np.testing.assert_allclose(kept.array, read_image(case / "UTE.nii.gz").array, rtol=1e-5)


def test_a_run_records_and_shows_a_zte(small, tmp_path):
    case, out = with_ute(small.patient, tmp_path / "case"), tmp_path / "out"
    images = [f"--mr={case / 'mr.nii.gz'}", f"--zte={case / 'UTE.nii.gz'}"]
    main(["run", *images, f"--library={small.library}", "--method=three-class", f"--out={out}"])
    assert json.loads((out / "run.json").read_bytes())["inputs"]["zte"]["name"] == "UTE.nii.gz"
    assert "ZTE or UTE, in the same planes" in (out / "report.html").read_text(encoding="utf-8")


def test_a_mistyped_channel_is_refused_with_the_right_names(phantom):
    with pytest.raises(TypeError, match=r"no input 'watr'.*water"):
        Patient(phantom.mr, watr=phantom.water)
