"""Both modules in the real application. One Slicer goes through each file of scenarios, which are the tests here."""

import ast
import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SLICER = shutil.which(os.environ.get("SAPCT_SLICER", "Slicer"))
SCREENS = {"scenarios": "1600x1000", "workday": "1366x768"}
SCENARIOS = [
    (module, node.name)
    for module in SCREENS
    for node in ast.parse((HERE / f"{module}.py").read_bytes()).body
    if type(node) is ast.FunctionDef and not node.name.startswith("_")
]

pytestmark = pytest.mark.skipif(not SLICER, reason="3D Slicer is neither on PATH nor named by SAPCT_SLICER")


def prepare(folder):
    sys.path.append(str(HERE.parent / "engine"))
    from dicom_study import write_study

    from sapct.phantom import make_patient, write_case
    from sapct.pipeline.demo import make_demo

    make_demo(folder / "demo", spacing=(7.0, 7.0, 8.0))
    shutil.copytree(folder / "demo/library", folder / "library")
    for name, seed in {"A": 0, "B": 9}.items():
        one = make_patient(seed, (7.0, 7.0, 8.0))
        write_study(folder / "patients" / name, name, one.mr, one.out_phase, one.pet, one.ct, one.true_ct)
        write_case(one, folder / "tested" / name)
    write_study(folder / "dixon", "C", one.mr, one.out_phase)


def in_slicer(folder, module):
    (folder / "tmp").mkdir(exist_ok=True)
    # Slicer's settings, data and temporary files stay out of the user's own.
    homes = {"XDG_CONFIG_HOME": "config", "XDG_DATA_HOME": "data", "XDG_CACHE_HOME": "cache", "TMPDIR": "tmp"}
    environment = os.environ | {name: str(folder / path) for name, path in homes.items()}
    # Dialogs get the keyboard only from a window manager.
    screen = ["xvfb-run", "-a", "-s", f"-screen 0 {SCREENS[module]}x24", "sh", "-c", 'openbox & exec "$@"', "sh"]
    modules = [HERE.parents[1] / name for name in ("SAPPseudoCT", "AtlasBoneCompare")]
    options = ["--no-splash", "--disable-settings", "--ignore-slicerrc", "--additional-module-paths", *modules]
    script = ["--python-script", HERE / "driver.py", folder, sys.executable, module]
    ended = subprocess.run([*screen, SLICER, *options, *script], env=environment, timeout=1800, check=False)
    return json.loads((folder / f"{module}.json").read_bytes()) | {"exit": ended.returncode, "folder": folder}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    prepare(folder := tmp_path_factory.mktemp("application"))
    return cache(lambda module: in_slicer(folder, module))


@pytest.mark.parametrize(("module", "scenario"), SCENARIOS)
def test_in_slicer(outcomes, module, scenario):
    assert outcomes(module)[scenario] == "passed", outcomes(module)[scenario]


@pytest.mark.parametrize("module", SCREENS)
def test_slicer_quits_cleanly_and_leaves_no_images(outcomes, module):
    assert outcomes(module)["exit"] == 0
    assert not list((outcomes(module)["folder"] / "tmp").rglob("SAPPseudoCT-*"))
