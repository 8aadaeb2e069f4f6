"""Each patient has a state of their own, from their DICOM files to their export."""

import json
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import slicer
from nodes import add_volume, affine, ball, blob, from_bundle, put_under, reloaded
from served import logic_in
from slicer.util import arrayFromVolume

import sapct
from sapct.errors import InputError
from sapct.labels import SET_HU
from sapct.pipeline.graph import STAGES
from SAPPseudoCTLib.job import EngineError
from SAPPseudoCTLib.scene.segments import maskOf
from SAPPseudoCTLib.scene.tags import keepTags
from SAPPseudoCTLib.scene.voxels import Voxels


def spot(state, radius=2):
    """A ball in the patient's first slices."""
    matrix = Voxels.ofVolume(state.output("pseudo_ct")).ijkToRas
    return ball(radius, matrix @ affine(shift=(24, 12, 0)))


def subject(node):
    tree = node.GetScene().GetSubjectHierarchyNode()
    return tree.GetItemName(tree.GetItemAncestorAtLevel(tree.GetItemByDataNode(node), "Patient"))


@pytest.mark.parametrize("as_files", [False, True])
def test_a_study_is_stitched_split_and_converted(logic, site, as_files):
    folder, truth, state = site.patients / "A", site.truth["A"], logic.state
    logic.loadPatient(sorted(folder.rglob("*.dcm")) if as_files else folder).wait()
    for role in ("mr", "out_phase"):
        loaded = arrayFromVolume(state.input(role))
        assert np.corrcoef(loaded.ravel(), truth[role].array.ravel())[0, 1] > 0.999
    assert np.allclose(arrayFromVolume(state.input("pet")), np.maximum(truth["pet"].array, 0), atol=0.01)
    assert np.abs(arrayFromVolume(state.input("ct")) - np.maximum(truth["ct"].array, -1024)).max() <= 24
    assert [Path(state.dicom(role)).parent for role in ("pet", "mumap")] == [
        folder / "emission",
        folder / "attenuation",
    ]
    assert "were stitched" in state.get("notes")[0]
    assert {subject(node) for node in state.volumes()} == {f"A ({state.tag})"}
    assert not list(logic.engine.folder.glob("study-*"))


def test_a_pet_that_cannot_be_converted_does_not_keep_the_mr_out(logic, site, tmp_path):
    folder = shutil.copytree(site.patients / "A", tmp_path / "A")
    for file in (folder / "emission").iterdir():
        tags = pydicom.dcmread(file)
        del tags.PatientWeight
        tags.save_as(file)
    logic.loadPatient(folder).wait()
    assert (bool(logic.state.input("mr")), logic.state.input("pet")) == (True, None)
    assert any(note.startswith("PET was left out") for note in logic.state.get("notes"))


def test_the_exported_dicom_is_the_patients_even_after_their_files_are_gone(logic, site, engine, tmp_path):
    folder = shutil.copytree(site.patients / "A", tmp_path / "A")
    logic.loadPatient(folder).wait()
    logic.generate().wait()
    source = pydicom.dcmread(next(folder.glob("mr-*/*")))
    shutil.rmtree(folder)
    scene, _logics = reloaded(logic.state.scene, tmp_path)
    again = logic_in(scene, engine)
    assert not again.isNameless
    again.exportCt(tmp_path / "ct").wait()
    written = pydicom.dcmread(next((tmp_path / "ct").iterdir()))
    for keyword in ("PatientID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID", "AccessionNumber"):
        assert written[keyword].value == source[keyword].value


def test_switching_between_patients_loses_and_carries_over_nothing(generated, site):
    logic, state = generated, generated.state
    first, mr = state.pinned(), state.input("mr")
    logic.corrections.paint(spot(state), SET_HU + 2000)
    logic.review("accepted", "R")
    state.setForExport("hardware", add_volume(state.scene, blob()))
    before = {role: state.output(role) for role in state.outputRoles()}
    logic.loadPatient(site.patients / "B").wait()
    assert (state.outputRoles(), state.review, state.forExport("hardware")) == ([], {}, None)
    assert state.forExport("pet") == state.input("pet") != first.input("pet")
    assert (state.library, state.method.name) == (str(site.library), "gla")
    assert not before["bone"].GetDisplayNode().GetVisibility()
    assert state.owner(first.input("pet")).node == first.node
    state.excluded, state.method = ["one"], "wca"
    logic.seeds().AddControlPoint(1, 2, 3)
    second = state.pinned()
    state.setInput("mr", mr)
    assert {role: state.output(role) for role in state.outputRoles()} == before
    assert (state.seeds(), state.excluded, state.method.name, logic.isStale) == ([], [], "gla", False)
    assert (state.review["decision"], arrayFromVolume(state.output("pseudo_ct")).max()) == ("accepted", 2000)
    assert before["bone"].GetDisplayNode().GetVisibility()
    assert not second.output("seeds").GetDisplayNode().GetVisibility()


def test_a_run_reaches_its_own_patient_after_a_switch(logic, site):
    logic.loadPatient(site.patients / "A").wait()
    first, job = logic.state.pinned(), logic.generate()
    logic.state.setInput("mr", add_volume(first.scene, blob()))
    job.wait()
    assert (logic.state.outputRoles(), first.statuses()["mumap"]) == ([], "done")
    assert not first.output("bone").GetDisplayNode().GetVisibility()


def test_no_two_nodes_would_be_saved_as_one_file(generated, site, tmp_path):
    generated.loadPatient(site.patients / "A").wait()
    generated.generate().wait()
    nodes = [patient.output(role) for patient in generated.state.patients() for role in patient.outputRoles()]
    nodes += [node for patient in generated.state.patients() for node in patient.volumes()]
    assert len({node.GetName() for node in nodes}) == len(nodes) > 20
    assert all(node.GetName().isascii() for node in nodes)
    assert len(set(map(subject, nodes))) == 2


def test_a_stale_or_rejected_result_is_exported_only_when_allowed(generated, tmp_path):
    logic, out = generated, tmp_path / "mu.nii"
    logic.state.change({"bone.threshold_hu": 150})
    with pytest.raises(InputError, match="stale"):
        logic.exportMumap(out)
    logic.review("rejected", "R", "ribs")
    with pytest.raises(InputError, match="was rejected"):
        logic.exportMumap(out, allowStale=True)
    logic.exportMumap(out, allowStale=True, allowRejected=True).wait()
    assert sapct.read_mumap(out).rejected
    logic.review("", "")
    logic.exportMumap(out, allowStale=True, overwrite=True).wait()
    assert not sapct.read_mumap(out).rejected


def test_another_patients_pet_is_refused_as_the_grid(generated, site, tmp_path):
    other = generated.state.input("pet")
    generated.loadPatient(site.patients / "B").wait()
    generated.generate().wait()
    with pytest.raises(EngineError, match="different patients"):
        generated.exportMumap(tmp_path / "mu.nii", pet=other).wait()


def test_one_person_covers_only_what_was_chosen_when_it_was_ticked(generated, site, tmp_path):
    logic, state, other = generated, generated.state, generated.state.input("pet")
    logic.loadPatient(site.patients / "B").wait()
    logic.generate().wait()
    state.samePatient, template = True, site.patients / "A/attenuation"
    for job in (
        lambda: logic.exportMumap(tmp_path / "mu.nii", pet=other),
        lambda: logic.exportMumap(tmp_path / "mu", template=template),
        lambda: logic.correctPet(oldMumap=template),
    ):
        with pytest.raises(EngineError, match="different patients"):
            job().wait()
    logic.exportCt(tmp_path / "ct").wait()
    assert pydicom.dcmread(next((tmp_path / "ct").iterdir())).PatientID == "B"
    for choose in (lambda: state.setForExport("pet", other), lambda: state.setDicom("mumap", template)):
        state.samePatient = True
        choose()
        assert not state.samePatient
    keepTags(state.input("pet"), {"patient_id": "a pseudonym"})
    state.samePatient = True
    logic.exportMumap(tmp_path / "mu.nii", pet=state.input("pet")).wait()
    assert sapct.read_mumap(tmp_path / "mu.nii").array.shape == arrayFromVolume(state.input("pet")).shape


def test_the_corrected_pet_uses_the_scanners_own_mumap(generated, site, tmp_path):
    state = generated.state
    state.setDicom("mumap", site.patients / "A/attenuation")
    generated.correctPet().wait()
    change = state.facts("corrected_pet")["change"]
    assert change["old_mumap"]
    assert next(row["change_percent"] for row in change["rows"] if row["region"] == "bone") > 3
    generated.correctPet(tmp_path / "pet").wait()
    assert np.allclose(
        sapct.read_suv(tmp_path / "pet").array, arrayFromVolume(state.output("corrected_pet")), atol=0.01
    )
    own = state.input("pet")
    for pet, is_stale in ((add_volume(state.scene, blob()), True), (own, False)):
        state.setInput("pet", pet)
        assert generated.correctedPetIsStale == is_stale
    generated.corrections.paint(spot(state), SET_HU + 2000)
    assert not state.output("corrected_pet")


def test_a_pet_from_the_database_is_read_again_in_suv(logic, site, monkeypatch):
    logic.state.setInput("mr", add_volume(logic.state.scene, blob()))
    in_bq = add_volume(logic.state.scene, blob())
    moved = put_under(in_bq, affine(shift=(1, 2, 3)))
    monkeypatch.setattr("SAPPseudoCTLib.logic.runs.databaseFile", lambda _: str(site.patients / "A/emission/0.dcm"))
    logic.loadPetInSuv(in_bq).wait()
    pet = logic.state.input("pet")
    assert arrayFromVolume(pet).max() == pytest.approx(site.truth["A"]["pet"].array.max(), rel=1e-3)
    assert pet.GetParentTransformNode() == moved
    assert not logic.state.dicom("pet"), "its files lie where it was before it was moved"


def test_a_batchs_patients_are_reviewed_one_after_another(logic, site, tmp_path):
    logic.batchFolders, state = (site.patients, tmp_path / "day"), logic.state
    logic.runBatch().wait()
    first = logic.batch().next(None)
    logic.openFromBatch(first).wait()
    assert not logic.isStale
    logic.corrections.paint(spot(state), SET_HU + 2000)
    logic.review("accepted", "=R", "a <b>screw</b>")
    logic.saveReview().wait()
    seen = arrayFromVolume(state.output("pseudo_ct")).copy()
    assert np.array_equal(sapct.read_ct(tmp_path / "day" / first / "reviewed/pseudo_ct.nii.gz").array, seen)
    assert "a &lt;b&gt;screw" in (tmp_path / "day" / first / "reviewed/report.html").read_text("utf-8")
    assert '"accepted","\'=R"' in (tmp_path / "day/review.csv").read_text("utf-8-sig")
    logic.openFromBatch(second := logic.batch().next(first)).wait()
    assert [patient.get("label") for patient in state.patients()] == [second]
    assert logic.batch().next(second) is None
    logic.openFromBatch(first).wait()
    assert (state.review["name"], np.array_equal(arrayFromVolume(state.output("pseudo_ct")), seen)) == ("=R", True)
    logic.runBatch().wait()
    assert logic.batch().review(first)["decision"] == "accepted"
    assert state.isOfBatch
    job = logic.generate()
    steps, take = [], job.onStep
    job.onStep = lambda event: (steps.append(event["step"]), take(event))
    job.wait()
    assert (steps, state.isOfBatch) == (list(STAGES), False)


def test_a_batchs_result_is_not_opened_on_another_mr(logic, site, tmp_path):
    logic.batchFolders, logic.state.method = (site.patients, tmp_path / "day"), "dixon"
    logic.runBatch().wait()
    shutil.copytree(site.patients / "B", tmp_path / "other" / "A")
    logic.batchFolders = tmp_path / "other", tmp_path / "day"
    with pytest.raises(EngineError, match="are not of the MR"):
        logic.openFromBatch("A").wait()
    assert not logic.state.patients()


def test_an_atlas_gets_the_corrected_masks_and_can_be_removed(generated, site, tmp_path):
    logic, state = generated, generated.state
    lungs = state.output("lungs")
    slicer.util.arrayFromSegmentInternalBinaryLabelmap(lungs, "mask")[8:10, :, :20] = 0
    lungs.GetBinaryLabelmapInternalRepresentation("mask").Modified()
    state.library = shutil.copytree(site.library, tmp_path / "library")
    logic.addToLibrary("-A").wait()
    assert (
        sapct.Library(state.library).image(sapct.Library(state.library).entry("-A"), "lungs").array.sum()
        == maskOf(lungs).array.sum()
    )
    assert arrayFromVolume(logic.openAtlas("-A")[1]).max() > 300
    logic.removeFromLibrary("-A").wait()
    assert "-A" not in [entry.id for entry in state.manifest().atlases]


def test_a_library_is_validated_on_other_patients(scene, engine, site, tmp_path):
    logic = logic_in(scene, engine, compare=True)
    logic.state.library, logic.state.folder, logic.state.methods = site.library, tmp_path / "study", ["gla"]
    logic.validate(site.tested, {"the CT": "ct.nii.gz"}).wait()
    assert logic.state.study().rows == [(case, method) for case in "AB" for method in ("gla", "the-CT")]
    assert logic.table().GetNumberOfRows() == 4


def test_a_scene_of_release_0_1_0_opens_whole(engine, tmp_path):
    """That release ran two patients; the second has a seed, a corrected body and a cut in the Bone segment."""
    bundle = Path(__file__).with_name("release-0.1.0.mrb")
    scene, _logics = from_bundle(bundle, tmp_path)
    stored = {node: arrayFromVolume(node).copy() for node in scene.GetNodesByClass("vtkMRMLVolumeNode")}
    logic = logic_in(scene, engine)
    state = logic.state
    assert (state.input("mr").GetName(), state.input("ct").GetName(), state.method.name) == ("second", "its CT", "gla")
    assert (len(state.seeds()), bool(state.correction("body")), state.settings.selection.window_mm) == (1, True, 33)
    assert set(state.outputRoles()) >= {"preprocessed", "body", "lungs", "asm", "bone", "mumap", "report", "seeds"}
    assert all(np.array_equal(arrayFromVolume(node), voxels) for node, voxels in stored.items())
    assert len({node.GetName() for node in stored}) == len(stored)
    assert state.output("mumap").GetName() == f"Mu-map of second ({state.tag})"
    assert "<html" in logic.reportFile().read_text("utf-8")
    hu, bone = arrayFromVolume(state.output("pseudo_ct")), maskOf(state.output("bone")).array
    assert 0 < (hu >= 140).sum() == bone.sum() < (stored[state.output("pseudo_ct")] >= 140).sum()
    state.method = "dixon"
    logic.generate().wait()
    assert json.loads(state.node.GetParameter("done"))["mumap"] == state.signatures()["mumap"]
