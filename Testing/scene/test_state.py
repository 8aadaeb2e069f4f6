"""Results as nodes, and which stages are stale."""

import numpy as np
import pytest
import slicer
from nodes import add_volume, affine, ball, blob, put_under, reloaded

from sapct.library.manifest import REQUIRED_IMAGES, Entry, Manifest, image_path, write_manifest
from sapct.pipeline.graph import STAGES, offered_sections
from sapct.settings import Settings
from sapct.synthesis.methods import METHODS
from SAPPseudoCTLib.scene.results import ensureSeeds, takeStep
from SAPPseudoCTLib.scene.segments import SEGMENT, labelmapOf, maskOf
from SAPPseudoCTLib.scene.state import State
from SAPPseudoCTLib.scene.voxels import arrayOf

ATLASES = ["first one", 'a "second" <b>;']
LABELS = ["first one", "a ”second” <b>;"]
IMAGES = {
    "preprocess": {"preprocessed": "image"},
    "body": {"body": "mask"},
    "lungs": {"lungs": "mask"},
    "mumap": {"bone": "mask"},
}
RECORD = {"settings": Settings().as_dict()}


@pytest.fixture
def take(state, tmp_path):
    """Hand the scene a step, with files as the engine writes them."""
    for name, voxels in {"mask": ball(), "small": ball(3), "image": blob()}.items():
        voxels.write(tmp_path / f"{name}.nii")
    (tmp_path / "report.html").write_text("<p>μ-map</p>", encoding="utf-8")

    def one(step, **images):
        event = {"images": {role: str(tmp_path / f"{name}.nii") for role, name in images.items()}, "atlases": ATLASES}
        takeStep(
            state,
            event | {"step": step, "report": tmp_path / "report.html", "record": RECORD},
            state.signatures()[step],
        )

    return one


@pytest.fixture
def finished(state, take):
    state.method = "sap"
    last = {"pseudo_ct": "image", "mumap": "image", "uncertainty": "image", "bone": "mask", "asm": "mask"}
    for step in STAGES:
        take(step, **(IMAGES | {"mumap": last}).get(step, {}))
    return state


def stale(state):
    return [step for step, status in state.statuses().items() if step in STAGES and status != "done"]


def erase_a_slice(node):
    arrayOf(labelmapOf(node))[9] = 0
    labelmapOf(node).Modified()


def test_results_are_proper_nodes_in_one_folder(finished):
    tree = finished.scene.GetSubjectHierarchyNode()
    parents = {tree.GetItemParent(tree.GetItemByDataNode(finished.output(role))) for role in finished.outputRoles()}
    assert [tree.GetItemName(item) for item in parents] == [f"Results of MR ({finished.tag})"]
    assert finished.output("pseudo_ct").GetDisplayNode().GetWindow() == 1500
    assert finished.output("mumap").GetVoxelValueUnits().GetCodeValue() == "/cm"
    assert finished.output("uncertainty").GetVoxelValueUnits().GetCodeMeaning() == "HU"
    colours = finished.output("asm").GetDisplayNode().GetColorNode()
    assert [colours.GetColorName(label) for label in (1, 2)] == LABELS
    assert finished.output("bone").GetClosedSurfaceInternalRepresentation(SEGMENT).GetNumberOfPolys() > 100


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"corrections.lesion_suv": 3}, ["correct", "mumap"]),
        ({"selection.window_mm": 77}, ["select", "regress", "correct", "mumap"]),
        ({"lungs.neck_mm": 7}, ["lungs", "register", "select", "regress", "correct", "mumap"]),
        ({"preprocess.spacing_mm": 7}, list(STAGES)),
        ({"hofmann.patch_mm": 7, "simulation.iterations": 7}, []),
    ],
)
def test_a_setting_makes_stale_only_what_follows_it(finished, change, expected):
    finished.change(change)
    assert stale(finished) == expected
    finished.settings = Settings()
    assert stale(finished) == []


def test_every_setting_of_a_method_is_offered_at_exactly_one_step():
    for method in METHODS.values():
        shown = [name for step in STAGES.values() for name in offered_sections(step, method)]
        assert len(shown) == len(set(shown))
        assert set(method.sections) <= set(shown) <= set(Settings().sections())


def test_moving_the_mr_makes_everything_stale(finished):
    put_under(finished.input("mr"), affine(shift=(0, 0, 1)))
    assert stale(finished) == list(STAGES)


def test_placed_seeds_are_given_in_the_worlds_lps(finished):
    seeds = ensureSeeds(finished)
    seeds.AddControlPoint(1, 2, 3)
    seeds.UnsetNthControlPointPosition(seeds.AddControlPoint(9, 9, 9))
    put_under(seeds, affine(shift=(10, 10, 10)))
    assert finished.seeds() == [[-11, -12, 13]]
    assert stale(finished)[0] == "lungs"


def test_a_corrected_mask_is_noticed_and_never_overwritten(finished, take):
    erase_a_slice(finished.output("lungs"))
    assert finished.correction("lungs")
    assert not finished.correction("body")
    assert stale(finished) == ["lungs", "register", "select", "regress", "correct", "mumap"]
    take("lungs", lungs="small")
    assert maskOf(finished.output("lungs")).array.sum() == np.delete(ball().array, 9, 0).sum()
    assert "lungs" not in stale(finished)


def test_another_mr_inherits_nothing_and_overwrites_nothing(finished, take):
    erase_a_slice(finished.output("body"))
    ensureSeeds(finished).AddControlPoint(1, 2, 3)
    earlier = finished.output("pseudo_ct")
    finished.setInput("mr", add_volume(finished.scene, blob(), "Next"))
    assert (finished.seeds(), finished.correction("body"), stale(finished)) == ([], "", list(STAGES))
    take("mumap", pseudo_ct="small", bone="small")
    assert finished.output("pseudo_ct") != earlier
    assert np.array_equal(slicer.util.arrayFromVolume(earlier), blob().array)


def test_a_bone_only_method_leaves_no_pseudo_ct_of_the_method_before(finished, take):
    take("mumap", bone="small")
    assert not {"pseudo_ct", "mumap", "uncertainty"} & set(finished.outputRoles())


def test_a_saved_scene_restores_settings_corrections_and_states(finished, take, tmp_path):
    put_under(finished.input("mr"), affine((10, 20, 30), shift=(0.125, 0.005, 1)))
    ensureSeeds(finished).AddControlPoint(1.005, 2, 3)
    erase_a_slice(finished.output("body"))
    finished.library, finished.excluded = tmp_path / "a & b", ATLASES
    for step in STAGES:
        take(step, **IMAGES.get(step, {}))
    finished.change({"corrections.lesion_suv": 3})
    scene, _logics = reloaded(finished.scene, tmp_path)
    again = State(scene.GetFirstNodeByName("SAPPseudoCT"))
    assert stale(again) == ["correct", "mumap"]
    assert again.correction("body")
    assert not again.correction("lungs")
    assert (again.settings, again.excluded) == (finished.settings, sorted(ATLASES))
    assert again.output("report").GetText() == "<p>μ-map</p>"
    assert again.output("asm").GetDisplayNode().GetColorNode().GetColorName(2) == LABELS[1]


def test_the_next_patient_inherits_no_optional_image(scene, state):
    state.setInput("pet", add_volume(scene, blob()))
    state.setInput("mr", state.input("mr"))
    assert state.input("pet")
    scene.RemoveNode(state.input("mr"))
    state.setInput("mr", add_volume(scene, blob()))
    assert not state.input("pet")


def test_an_atlas_mask_that_is_edited_in_place_makes_stale_what_reads_it(state, take, tmp_path):
    entry = Entry("one", "0" * 16, list(REQUIRED_IMAGES), "", 1.0, 0.0, False)
    image_path(tmp_path, entry, "mr").parent.mkdir(parents=True)
    for name in entry.images:
        image_path(tmp_path, entry, name).write_bytes(b"as built")
    write_manifest(Manifest({}, [entry]), tmp_path)
    state.library = tmp_path
    for step in STAGES:
        take(step, **IMAGES.get(step, {}))
    assert stale(state) == []
    image_path(tmp_path, entry, "lungs").write_bytes(b"corrected")
    assert stale(state) == ["select", "regress", "correct", "mumap"]


def test_an_earlier_ct_without_a_library_chooses_dixon_until_a_method_is_chosen(state):
    state.library = ""
    assert state.method.name == "sap-plus"
    state.setInput("earlier_ct", state.input("mr"))
    assert state.method.name == "dixon"
    state.method = "three-class"
    assert state.method.name == "three-class"


def test_the_sources_of_an_earlier_ct_are_a_named_label_map_of_that_run_alone(finished, take, tmp_path):
    finished.setInput("earlier_ct", finished.input("mr"))
    assert stale(finished) == ["mumap"]
    event = {
        "step": "mumap",
        "images": dict.fromkeys(("sources", "bone"), tmp_path / "mask.nii"),
        "report": tmp_path / "report.html",
    }
    takeStep(finished, event | {"record": RECORD | {"earlier_ct": {"sources": {"bone": 9, "MR": 91}}}}, "key")
    assert finished.output("sources").GetDisplayNode().GetColorNode().GetColorName(2) == "MR"
    assert finished.output("asm").GetDisplayNode().GetColorNode().GetColorName(1) == LABELS[0]
    take("mumap", bone="mask")
    assert not finished.output("sources")
