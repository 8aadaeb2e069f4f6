"""A small phantom cohort, made once for the whole test run. Tests that change it work on a copy."""

from types import SimpleNamespace

import numpy as np
import pytest

from sapct.files.images import read_image, write_image
from sapct.phantom import make_patient, write_case
from sapct.pipeline.building import build_library
from sapct.settings import Settings
from sapct.settings.text import read_settings

COARSE_MM = (7.0, 7.0, 8.0)


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    for seed in range(1, 5):
        write_case(make_patient(seed, COARSE_MM), folder / f"phantom-{seed}")
    return folder


@pytest.fixture(scope="session")
def library(cases, tmp_path_factory):
    """The folder of a library with a briefly trained network."""
    settings = Settings().changed({"learning.effort": 0.1})
    return build_library(cases, tmp_path_factory.mktemp("atlases") / "library", settings=settings).folder


@pytest.fixture(scope="session")
def phantom():
    """A patient who is not in the library, with a lung lesion."""
    return make_patient(0, COARSE_MM, lesion=True)


@pytest.fixture(scope="session")
def small(cases, tmp_path_factory):
    """For tests that run many times: `cases` of a slab of the chest, a `settings` file and their `library`.

    It has no network: some of those tests fork, which JAX does not survive.
    """
    folder = tmp_path_factory.mktemp("small")
    for case in sorted(cases.iterdir()):
        for name in ("mr", "ct"):
            image = read_image(case / f"{name}.nii.gz")
            write_image(image.cropped(np.s_[56:76, :, :]), folder / "cases" / case.name / f"{name}.nii.gz")
    settings = folder / "settings.toml"
    settings.write_text("learning.effort = 0\npreprocess.n4_iterations = 0\n")
    (folder / "cases" / "phantom-4").rename(folder / "patient")
    build_library(folder / "cases", folder / "library", settings=read_settings(settings))
    return SimpleNamespace(settings=settings, **{name: folder / name for name in ("cases", "patient", "library")})
