"""What the extension ships."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from SAPPseudoCTLib.packages import DEFAULT, ELASTIX

ROOT = Path(__file__).parents[2]
FOR_DEVELOPERS = ("CMakeLists.txt", "ruff.toml")


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
@pytest.mark.parametrize("module", ["SAPPseudoCT", "AtlasBoneCompare"])
def test_every_file_of_a_module_is_packaged(module, tmp_path):
    script = tmp_path / "list.cmake"
    script.write_text(
        'include("${ROOT}/Resources/ModuleFiles.cmake")\nfind_module_files("${ROOT}/${MODULE}")\n'
        'message("${MODULE_SCRIPTS};${MODULE_RESOURCES}")'
    )
    command = ["cmake", f"-DROOT={ROOT.as_posix()}", f"-DMODULE={module}", "-P", script]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stderr.strip().split(";")
    files = [path.relative_to(ROOT / module) for path in (ROOT / module).rglob("*") if path.is_file()]
    shipped = [path for path in files if not any(part.startswith((".", "__pycache__")) for part in path.parts)]
    assert sorted(listed) == sorted(path.as_posix() for path in shipped if path.name not in FOR_DEVELOPERS)
    assert {f"{module}.py", f"Resources/UI/{module}.ui", f"Resources/Icons/{module}.png"} <= set(listed)


def test_slicer_installs_the_packages_that_the_engine_declares():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert DEFAULT.requirements.read_text().splitlines() == declared["dependencies"]
    assert ELASTIX.requirements.read_text().splitlines() == declared["optional-dependencies"]["elastix"]


def test_the_catalog_entry_and_its_pictures_agree_with_cmake():
    cmake, entry = (ROOT / "CMakeLists.txt").read_text(), json.loads((ROOT / "Resources/SAPPseudoCT.json").read_text())
    assert f'"{entry["scm_url"].removesuffix(".git")}"' in cmake
    pictures = re.findall(r"/raw/main/(\S+?\.png)", cmake)
    assert pictures
    assert all((ROOT / picture).is_file() for picture in pictures)


def test_slicer_imports_nothing_of_the_engine_that_needs_a_package():
    """Of the engine's packages Slicer's own Python has numpy, scipy and pydicom, and must never load another ITK."""
    sources = [path.read_text(encoding="utf-8") for path in ROOT.glob("*/*Lib/**/*.py")]
    modules = {name for source in sources for name in re.findall(r"^ *from (sapct\S*) import", source, re.MULTILINE)}
    assert "sapct.settings" in modules
    absent = ("SimpleITK", "numba", "jax", "nibabel", "matplotlib", "jinja2", "isal", "psutil", "threadpoolctl", "tqdm")
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import {', '.join(modules)}"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "SAPPseudoCT", check=True)
