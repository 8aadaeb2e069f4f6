"""The layering, the stage graph, the channel table and the list of findings."""

import ast
import importlib
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import sapct
from sapct import findings
from sapct.evaluation.study_measures import TESTED
from sapct.pipeline.graph import GRAPH, STAGES, Dependencies
from sapct.report.study.tables import TABLES
from sapct.settings import Settings
from sapct.synthesis.methods import METHODS

ENGINE = Path(sapct.__file__).parent
DOCS = Path(__file__).parents[2] / "docs"
LAYERS = """version errors progress channels labels findings header image attenuation numerics storage files settings
preprocess manual simulation registration library synthesis quality evaluation phantom report pet export pipeline
study worker cli""".split()  # noqa: SIM905


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_part_of_the_engine_imports_only_from_those_before_it_and_never_slicer():
    for path in ENGINE.rglob("*.py"):
        own = path.relative_to(ENGINE).parts[0].removesuffix(".py")
        for top, part, *_ in (f"{name}.".split(".") for name in imports(path)):
            assert top not in ("slicer", "qt", "vtk", "ctk", "pickle", "SAPPseudoCTLib"), path
            if top == "sapct" and not own.startswith("__"):
                assert LAYERS.index(part) <= LAYERS.index(own), f"{path} imports {part}"


def test_nothing_outside_a_method_imports_it():
    for path in ENGINE.rglob("*.py"):
        if "methods" not in path.parts:
            assert not [name for name in imports(path) if re.match(r"sapct\.synthesis\.methods\.\w+\.", name)], path


def test_every_python_name_in_the_manual_exists():
    names = {name for page in DOCS.glob("*.md") for name in re.findall(r"\bsapct(?:\.\w+)+", page.read_text("utf-8"))}
    assert len(names) > 15
    for name in names:
        found, path = sapct, "sapct"
        for part in name.split(".")[1:]:
            path += f".{part}"
            found = getattr(found, part) if hasattr(found, part) else importlib.import_module(path)


def test_every_finding_that_the_code_makes_is_declared_and_documented():
    source = "".join(path.read_text("utf-8") for path in ENGINE.rglob("*.py") if path != ENGINE / "findings.py")
    assert set(re.findall(r'(?:Finding|regions|console\.finding)\(\s*"([a-z-]+)"', source)) == set(findings.KINDS)
    assert (DOCS / "findings.md").read_text("utf-8") == findings.reference_page()


def test_the_report_shows_every_measure_that_is_tested():
    assert set(TESTED) == {column.measure for table in TABLES for column in table.columns}


def changed_stages(before, after):
    old, new = before.keys(*STAGES), after.keys(*STAGES)
    return [name for name in STAGES if old[name] != new[name]]


@pytest.mark.parametrize(
    ("method", "image", "first"),
    [
        ("sap", "mr", "register"),
        ("sap", "lungs", "select"),
        ("saa", "covered", "register"),
        ("three-class", "mr", None),
    ],
)
def test_an_edited_atlas_image_changes_the_keys_from_the_first_stage_that_reads_it(method, image, first):
    before = Dependencies(Settings(), method=METHODS[method], atlases=lambda images: False)
    after = replace(before, atlases=lambda images: not images or image in images)
    assert next(iter(changed_stages(before, after)), None) == first


def test_every_setting_of_a_run_is_read_by_a_stage():
    read = {name for stage in GRAPH.values() for method in METHODS.values() for name in stage.read_sections(method)}
    assert set(Settings().sections()) - read == {"learning", "simulation"}


def test_changed_code_changes_the_keys(tmp_path):
    shutil.copytree(ENGINE, tmp_path / "sapct", ignore=shutil.ignore_patterns("__pycache__"))
    script = "from sapct.pipeline.graph import *; print(Dependencies(Settings()).key('body'))"

    def key():
        return subprocess.check_output([sys.executable, "-S", "-c", script], cwd=tmp_path, text=True).strip()

    assert key() == Dependencies(Settings()).key("body")
    with (tmp_path / "sapct/preprocess/body.py").open("a") as source:
        source.write("_SEAL_MM = 6.0\n")
    assert key() != Dependencies(Settings()).key("body")
