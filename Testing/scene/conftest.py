"""Real MRML from Kitware's slicer-core wheels, without the application. There are none for Python 3.14 or later."""

import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

sys.path += [
    str(Path(__file__).parents[2] / module) for module in ("SAPPseudoCT", "AtlasBoneCompare", "Testing/engine")
]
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


QUICK = {"learning.effort": 0, "preprocess.n4_iterations": 0}


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """`cases`, their `library`, and the `patients` A and B as DICOM. All are slabs of phantoms' chests."""
    import numpy as np
    from dicom_study import write_study

    import sapct
    from sapct.phantom import make_patient

    folder, truth = tmp_path_factory.mktemp("site"), {}
    for seed, name in enumerate(("A", "B", "one", "two", "three")):
        whole = make_patient(seed, (7.0, 7.0, 8.0))
        slab = {role: getattr(whole, role).cropped(np.s_[54:82, :, :]) for role in ("mr", "out_phase", "ct", "true_ct")}
        if name in "AB":
            pet = whole.pet.cropped(np.s_[48:66, :, :])
            write_study(
                folder / "patients" / name, name, slab["mr"], slab["out_phase"], pet, slab["ct"], slab["true_ct"]
            )
            truth[name] = slab | {"pet": pet}
        for role in ("mr", "ct"):
            sapct.write_image(slab[role], folder / ("tested" if name in "AB" else "cases") / name / f"{role}.nii.gz")
    sapct.build_library(folder / "cases", folder / "library", settings=sapct.Settings().changed(QUICK))
    return SimpleNamespace(truth=truth, **{name: folder / name for name in ("cases", "tested", "patients", "library")})


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    from served import Served

    served = Served(tmp_path_factory.mktemp("engine"))
    with served.process:
        yield served


@pytest.fixture
def logic(scene, engine, site):
    """With the library chosen."""
    from served import logic_in

    made = logic_in(scene, engine)
    made.state.library, made.state.method = site.library, "gla"
    made.state.change(QUICK)
    return made


@pytest.fixture
def generated(logic, site):
    logic.loadPatient(site.patients / "A").wait()
    logic.generate().wait()
    return logic
