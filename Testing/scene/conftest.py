"""Real MRML from Kitware's slicer-core wheels, without the application. There are none for Python 3.14 or later."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parents[2] / module) for module in ("SAPPseudoCT", "AtlasBoneCompare")]
collect_ignore_glob = [] if find_spec("slicer") else ["test_*.py"]


@pytest.fixture
def scene():
    from nodes import new_scene

    made, _logics = new_scene()
    yield made
    made.Clear(True)


@pytest.fixture
def state(scene):
    """With an MR chosen."""
    from nodes import add_volume, blob

    from SAPPseudoCTLib.scene.state import State

    made = State(scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", "SAPPseudoCT"))
    made.setInput("mr", add_volume(scene, blob()))
    return made
