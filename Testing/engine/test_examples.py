"""The examples in the engine's docstrings run, and each function that the manual names has one."""

import doctest
import importlib
import pkgutil
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from pet_support import write_dicom

import sapct
from sapct.export.series import dataset

ENGINE = Path(sapct.__file__).parent
DOCS = Path(__file__).parents[2] / "docs"
# The manual names these without a path that can be imported.
METHODS_IN_THE_MANUAL = (
    "sapct.Image.from_sitk",
    "sapct.Image.to_sitk",
    "sapct.Settings.changed",
    "sapct.synthesis.methods.Method.estimate",
)


def examples():
    for path in sorted(ENGINE.rglob("*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            name = ".".join(path.relative_to(ENGINE.parent).with_suffix("").parts).removesuffix(".__init__")
            yield from (
                found for found in doctest.DocTestFinder().find(importlib.import_module(name)) if found.examples
            )


def names_in_the_manual():
    """Dotted paths, imports, and exported names in code font. The developer's guide names internals."""
    text = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md") if page.name != "development.md")
    names = set(re.findall(r"(?<![\w/.])sapct(?:\.\w+)+", text))
    for module, imported in re.findall(r"^from (sapct\S*) import (.+)", text, re.MULTILINE):
        names |= {f"{module}.{name}" for name in imported.split(", ")}
    # A plain word such as `tune` is a command's name.
    names |= {f"sapct.{name}" for name in re.findall(r"`([a-z]+_\w+|[A-Z]\w+)[`(]", text) if name in sapct.__all__}
    return {*names, *METHODS_IN_THE_MANUAL}


@pytest.fixture
def example_folder(small, cases, tmp_path, monkeypatch):
    """The current folder holds the files that the docstring of `sapct` lists."""
    shutil.copytree(small.settings.parent, tmp_path, dirs_exist_ok=True)
    shutil.copy(cases / "phantom-4" / "pet.nii.gz", tmp_path / "patient")
    tracer = dataset(RadionuclideTotalDose=3.5e8)
    write_dicom(
        sapct.Image(np.tile([[0, 5000], [10000, 20000]], (3, 1, 1)), sapct.Grid((2, 2, 3), (4, 4, 3))),
        tmp_path / "pet_dicom",
        "PT",
        Units="BQML",
        RescaleSlope=1,
        DecayCorrection="ADMIN",
        PatientWeight=70,
        RadiopharmaceuticalInformationSequence=[tracer],
    )
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("example_folder")
@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name)
def test_the_example_prints_what_it_shows(example):
    example.globs |= {"sapct": sapct, "np": np}
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(example, out=report.append).failed, "".join(report)


def test_every_function_that_the_manual_names_has_an_example():
    named = {name: pkgutil.resolve_name(name) for name in names_in_the_manual()}
    assert {"sapct.run", "sapct.export_suv", "sapct.preprocess.couch.ct_body"} <= named.keys()
    assert [name for name, one in named.items() if callable(one) and ">>> " not in (one.__doc__ or "")] == []
