"""A day's work from DICOM to DICOM, in order, inside Slicer. The folder has `patients` A and B, and a `library`."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pydicom
import qt
import slicer
from slicer.util import arrayFromVolume, arrayFromVolumeModified

from sapct.attenuation import hu_to_mu
from SAPPseudoCTLib.scene.placing import onGrid
from SAPPseudoCTLib.scene.segments import SEGMENT, maskOf
from SAPPseudoCTLib.scene.voxels import Voxels


def _hu(user):
    return arrayFromVolume(user.state.output("pseudo_ct")).copy()


def _most_bone(user):
    """Bring the views to the coronal slice with the most bone. Returns a point of that bone, in RAS."""
    result = Voxels.ofVolume(user.state.output("pseudo_ct"))
    row = (result.array >= 300).sum((0, 2)).argmax()
    voxels = np.argwhere(result.array[:, row] >= 300)
    k, i = voxels[np.square(voxels - voxels.mean(0)).sum(1).argmin()]
    point = result.ras([k, row, i])
    slicer.modules.markups.logic().JumpSlicesToLocation(*point, False, -1)
    user.pause()
    return point


def _none_is_cut_off(user):
    user.pause(300)
    labels = [label for label in user.sap.parent.findChildren(qt.QLabel) if label.wordWrap and label.visible]
    for label in labels:
        text = qt.QFontMetrics(label.font).boundingRect(label.contentsRect(), qt.Qt.TextWordWrap, label.text)
        beside = [one for one in label.parent().children() if one != label and one.isWidgetType() and one.visible]
        assert text.height() <= label.height, label.text
        assert not any(one.geometry.intersects(label.geometry) for one in beside), label.text


def _turn_to(user, label):
    user.choose(
        user.sap.inputs.ui.patient, next(one.name for one in user.state.patients() if one.get("label") == label)
    )


def a_folder_of_dicom_fills_in_every_channel(user):
    slicer.util.selectModule("SAPPseudoCT")
    user.type(user.sap.library.ui.folder, user.folder / "library")
    user.press(user.sap.inputs.ui.folderButton, user.folder / "patients/A")
    assert all(user.state.input(role) for role in ("mr", "pet", "ct"))
    assert 1 < arrayFromVolume(user.state.input("pet")).max() < 200
    assert user.sap.inputs.ui.recognised.text.startswith("Test A, A, 20240305. MR of ")
    assert "were stitched" in user.sap.inputs.ui.recognised.text
    assert user.backgrounds() == {user.state.input("mr")}


def an_atlas_opens_in_the_views(user):
    table = user.sap.library.ui.table
    user.click(table.viewport(), table.visualItemRect(table.item(1, 1)).center())
    assert [volume.GetName() for volume in user.shown("Atlas", 2)] == ["Atlas MR"] * 2
    over = slicer.app.layoutManager().sliceWidget("Atlas1").sliceLogic().GetForegroundLayer().GetVolumeNode()
    assert arrayFromVolume(over).min() < -500 < 500 < arrayFromVolume(over).max()


def the_verdict_is_seen_first_and_no_finding_is_cut_off(user):
    user.press(user.sap.ui.generateButton)
    user.pause(300)
    verdict, panel = user.sap.ui.verdict, user.sap.results
    assert f"Verdict: {user.sap.logic.verdict()['overall'].upper()}" in verdict.text
    assert verdict.visibleRegion().boundingRect().height() == verdict.height
    user.reveal(panel.rows[-1])
    assert len(panel.rows) == len(user.sap.logic.findings())
    _none_is_cut_off(user)
    window = slicer.util.mainWindow()
    assert window.width <= 1366 and window.height <= 768
    assert user.sap.parent.width < 560


def each_view_shows_what_it_says(user):
    ui, state = user.sap.results.ui, user.state
    for button, role in ((ui.mumapButton, "mumap"), (ui.petButton, "mumap")):
        user.press(button)
        assert user.shown("SAP", 2) == [state.input("mr"), state.output(role)]
    layers = slicer.app.layoutManager().sliceWidget("SAP1").mrmlSliceCompositeNode()
    assert layers.GetForegroundVolumeID() == state.input("pet").GetID()
    user.press(ui.outlineButton)
    assert state.output("bone").GetDisplayNode().GetVisibility("vtkMRMLSliceNodeRed")
    user.press(user.sap.stages.rows["select"].runButton)
    assert 0 < slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode().GetLabelOpacity() < 0.5


def the_doubtful_places_are_walked(user):
    user.press(user.sap.results.ui.uncertaintyButton)
    visited = []
    for number in (1, 2):
        user.press(user.sap.results.ui.nextButton)
        assert user.sap.results.ui.place.text.startswith(f"{number} of ")
        visited.append(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode").GetCrosshairRAS())
    assert visited[0] != visited[1]


def bone_is_erased_and_painted_with_the_mouse(user):
    ui, before = user.sap.correct.ui, _hu(user)
    user.choose(ui.tissue, "Erase bone")
    user.type(ui.diameter, 30)
    user.press(ui.paintButton)
    point = _most_bone(user)
    user.drag("SAP0", point, point + np.array([0, 0, 15]))
    erased = _hu(user)
    assert (erased != before).any()
    assert before[erased != before].min() >= 140 > erased[erased != before].max()
    user.choose(ui.tissue, "Paint bone")
    user.drag("SAP1", point, point + np.array([0, 0, 15]))
    painted = _hu(user)[_hu(user) != erased]
    assert painted.min() >= 140
    assert len(np.unique(painted)) > 5
    user.press(ui.undoButton)
    assert np.array_equal(_hu(user), erased)
    assert np.array_equal(arrayFromVolume(user.state.output("mumap")), hu_to_mu(erased))
    user.press(ui.paintButton)
    user.drag("SAP1", point, point + np.array([0, 0, 15]))
    assert np.array_equal(_hu(user), erased)


def a_cut_in_segment_editor_is_exported_and_outlasts_generate(user):
    before, point = _hu(user), _most_bone(user)
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(user.state.output("bone"))
    editor.setSourceVolumeNode(user.state.input("mr"))
    editor.setCurrentSegmentID(SEGMENT)
    editor.setActiveEffectByName("Erase")
    editor.activeEffect().setCommonParameter("BrushRelativeDiameter", 8)
    user.drag("SAP0", point, point + np.array([0, 0, 15]))
    editor.setActiveEffectByName("")
    slicer.util.selectModule("SAPPseudoCT")
    user.pause()
    cut = _hu(user)
    assert (cut >= 140).sum() == maskOf(user.state.output("bone")).array.sum() < (before >= 140).sum()
    user.sap.logic.exportMumap(user.folder / "cut.nii").wait()
    assert np.array_equal(Voxels.read(user.folder / "cut.nii").array, hu_to_mu(cut))
    user.press(user.sap.ui.generateButton)
    assert np.array_equal(_hu(user), cut)


def an_edited_pseudo_ct_reaches_the_mumap_and_outlasts_generate(user):
    node = user.state.output("pseudo_ct")
    middle = tuple(n // 2 for n in _hu(user).shape)
    arrayFromVolume(node)[middle] = 2500
    arrayFromVolumeModified(node)
    user.pause()
    assert arrayFromVolume(user.state.output("mumap"))[middle] == hu_to_mu(np.array(2500))
    user.press(user.sap.ui.generateButton)
    assert _hu(user)[middle] == 2500


def the_decision_and_the_corrections_go_into_the_report(user):
    ui = user.sap.results.ui
    user.press(ui.acceptButton)
    assert user.message == "Type your name first."
    user.type(ui.name, "R. Reader")
    user.type(ui.note, "bone <cut>")
    user.press(ui.acceptButton)
    assert "Accepted by R. Reader" in user.sap.ui.verdict.text
    with mock.patch("SAPPseudoCTLib.panels.results.openInBrowser") as opened:
        user.press(ui.reportButton)
    report = opened.call_args.args[0].read_text("utf-8")
    assert all(text in report for text in ("<b>Accepted</b> by R. Reader", "bone &lt;cut&gt;", "Bone erased</td>"))


def the_dicom_export_has_the_patient_and_the_study(user):
    (user.folder / "ct").mkdir()
    user.press(user.sap.export.ui.exportButton, user.folder / "ct")
    written, source = (pydicom.dcmread(next(user.folder.glob(files))) for files in ("ct/*", "patients/A/mr*/*"))
    for keyword in ("PatientID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert written[keyword].value == source[keyword].value


def interfile_is_proposed_under_its_own_extension(user):
    user.choose(user.sap.export.ui.kind, "μ-map as STIR Interfile")
    user.press(user.sap.export.ui.exportButton, user.folder / "stir")
    assert user.asked[-1].endswith("mumap.hv")
    assert (user.folder / "stir.hv").read_text().startswith("!INTERFILE")


def a_stale_result_is_not_exported_unasked(user):
    user.state.change({"bone.threshold_hu": 150})
    user.press(user.sap.export.ui.exportButton, False)
    assert user.asked[-1].startswith("This result is stale")
    assert "Stale" in user.sap.ui.verdict.text
    user.state.change({"bone.threshold_hu": 140})


def the_pet_is_corrected_and_saved_as_dicom(user):
    user.press(user.sap.pet.ui.runButton)
    assert user.shown("SAP", 3)[2] == user.state.output("corrected_pet")
    assert "bone +" in user.sap.pet.ui.change.text
    _none_is_cut_off(user)
    (user.folder / "pet").mkdir()
    user.press(user.sap.pet.ui.saveButton, user.folder / "pet")
    assert pydicom.dcmread(next((user.folder / "pet").iterdir())).PatientID == "A"


def a_study_of_the_database_begins_a_patient_with_nothing_of_the_last(user):
    from DICOMLib import DICOMUtils

    first = user.state.pinned()
    user.press(user.sap.results.ui.outlineButton)
    DICOMUtils.openTemporaryDatabase(str(user.folder / "database"))
    DICOMUtils.importDicom(str(user.folder / "patients/B"))
    user.press(user.sap.inputs.ui.databaseButton, True)
    state = user.state
    assert (state.get("label"), state.outputRoles(), user.sap.results.ui.note.text) == ("B", [], "")
    assert user.sap.export.ui.pet.currentNode() == state.input("pet") != first.input("pet")
    assert "patients/A" not in user.sap.export.ui.mumap.currentPath
    assert not first.output("bone").GetDisplayNode().GetVisibility()
    assert user.backgrounds() == {state.input("mr")}
    assert not user.sap.ui.verdict.visible
    _none_is_cut_off(user)
    user.choose(user.sap.inputs.ui.pet, first.input("pet").GetName(), False)
    assert "belongs to A" in user.asked[-1]
    assert user.sap.inputs.ui.pet.currentNode() == state.input("pet") != first.input("pet")


def the_first_patient_comes_back_whole(user):
    user.press(user.sap.ui.generateButton)
    second = user.state.output("bone")
    mr = next(one.input("mr") for one in user.state.patients() if one.get("label") == "A")
    user.choose(user.sap.inputs.ui.mr, mr.GetName())
    assert user.stale() == []
    assert user.shown("SAP", 3)[:2] == [mr, user.state.output("pseudo_ct")]
    assert (_hu(user).max(), user.sap.results.ui.acceptButton.checked) == (2500, True)
    assert (user.sap.results.ui.note.text, user.sap.correct.ui.undoButton.enabled) == ("bone <cut>", True)
    assert not second.GetDisplayNode().GetVisibility()


def two_patients_saved_as_loose_files_stay_apart(user):
    before = {one.name: arrayFromVolume(one.output("mumap")).copy() for one in user.state.patients()}
    (folder := user.folder / "loose").mkdir()

    def save(dialog):
        dialog.findChild("QWidget", "DirectoryButton").directory = str(folder)
        user.click(dialog.findChild(qt.QDialogButtonBox).button(qt.QDialogButtonBox.Save), wait=False)

    user.answers.append(save)
    slicer.app.ioManager().openSaveDataDialog()
    assert len(list(folder.glob("Mu-map of *.nrrd"))) == 2
    slicer.mrmlScene.Clear()
    user.pause()
    assert not user.sap.ui.libraryBox.collapsed
    assert user.state.library == str(user.folder / "library")
    slicer.util.loadScene(str(next(folder.glob("*.mrml"))))
    for patient in user.state.patients():
        assert np.array_equal(arrayFromVolume(patient.output("mumap")), before.pop(patient.name))
    assert (before, user.stale(), user.state.review["name"]) == ({}, [], "R. Reader")


def a_segmentation_becomes_the_bone_mask(user):
    _turn_to(user, "B")
    ui, result = user.sap.correct.ui, Voxels.ofVolume(user.state.output("pseudo_ct"))
    mask = (result.array >= 140) & (np.arange(len(result.array)) > 3)[:, None, None]
    other = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Another program")
    other.GetSegmentation().AddEmptySegment("bones")
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype("u1"), other, "bones", user.state.output("pseudo_ct"))
    user.choose(ui.segmentation, "Another program")
    user.press(ui.useButton)
    assert np.array_equal(onGrid(maskOf(user.state.output("bone")), result) > 0, mask)
    slicer.mrmlScene.RemoveNode(other)


def the_dicom_browser_offers_dixon_and_its_pet_is_converted(user):
    from DICOMLib import DICOMUtils

    database, count = slicer.dicomDatabase, len(user.state.patients())
    series = database.seriesForStudy(database.studiesForPatient(database.patients()[0])[0])
    of = {kind: [one for one in series if database.fieldForSeries("Modality", one) == kind] for kind in ("MR", "PT")}
    loadables, _ = DICOMUtils.getLoadablesFromFileLists([database.filesForSeries(one) for one in of["MR"]])
    DICOMUtils.selectHighestConfidenceLoadables(loadables)
    plugin = next(plugin for plugin in loadables if plugin.loadType.startswith("Dixon"))
    if user.state.input("out_phase"):
        assert loadables[plugin][0].selected
        DICOMUtils.loadLoadables({plugin: loadables[plugin]})
        assert (len(user.state.patients()), user.state.input("pet")) == (count + 1, None)
        assert user.state.input("out_phase")
    in_bq = slicer.mrmlScene.GetNodeByID(DICOMUtils.loadSeriesByUID(of["PT"])[0])
    user.choose(user.sap.inputs.ui.pet, in_bq.GetName())
    user.idle()
    assert np.isclose(arrayFromVolume(user.state.input("pet")).max(), arrayFromVolume(in_bq).max() / 5000, rtol=1e-3)


def a_batchs_patients_open_one_after_another(user):
    slicer.mrmlScene.Clear()
    ui, results = user.sap.batch.ui, user.sap.results.ui
    user.choose(user.sap.ui.methodBox, "gla")
    user.type(ui.patients, user.folder / "patients")
    user.type(ui.out, user.folder / "day")
    user.press(ui.runButton)
    assert ui.table.rowCount == 2
    for button in (results.acceptButton, results.rejectButton):
        user.press(ui.nextButton)
        assert user.shown("SAP", 3)[1] == user.state.output("pseudo_ct")
        assert len(user.state.patients()) == 1
        user.press(button)
    assert [ui.table.item(row, 2).text() for row in (0, 1)] == ["accepted", "rejected"]
    reviewed = user.folder / "day" / user.state.get("label") / "reviewed"
    assert json.loads((reviewed / "run.json").read_bytes())["review"]["name"] == "R. Reader"
    assert (reviewed / "rejected/mumap.nii.gz").exists()
    user.press(ui.nextButton)
    assert user.message == "No other patient waits for a decision."


def a_validation_is_shown_with_the_mr_and_its_messages_stay_in_its_module(user):
    module = user.compare
    user.sap.progress.say("")
    slicer.util.selectModule("AtlasBoneCompare")
    module.logic.state.folder, module.logic.state.methods = user.folder / "study", ["gla"]
    user.type(module.validation.cases, user.folder / "nowhere")
    user.start(module.validation.runButton)
    user.idle()
    assert "nowhere" in module.progress.ui.message.text
    slicer.util.selectModule("SAPPseudoCT")
    assert user.message == ""
    slicer.util.selectModule("AtlasBoneCompare")
    user.type(module.validation.cases, user.folder / "tested")
    user.press(module.validation.runButton)
    assert [volume.GetName() for volume in user.shown("ABC", 3)] == ["A MR", "A CT", "A gla pseudo-CT"]


def an_atlas_is_removed_only_after_a_question(user):
    slicer.util.selectModule("SAPPseudoCT")
    ui, count = user.sap.library.ui, len(user.state.manifest().atlases)
    user.click(ui.table.viewport(), ui.table.visualItemRect(ui.table.item(0, 1)).center())
    user.press(ui.removeButton, False)
    assert len(user.state.manifest().atlases) == count
    user.press(ui.removeButton, True)
    assert ui.table.rowCount == count - 1


def a_scene_of_release_0_1_0_opens_whole(user):
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(Path(__file__).parents[1] / "scene/release-0.1.0.mrb"))
    user.pause()
    assert user.sap.inputs.ui.mr.currentNode().GetName() == "second"
    assert user.sap.stages.rows["body"].status.text.startswith("corrected by hand")
    user.press(user.sap.results.ui.selectionButton)
    assert user.shown("SAP", 3)[1].GetName() == f"Pseudo-CT of {user.state.name}"
    assert (_hu(user) >= 140).sum() == maskOf(user.state.output("bone")).array.sum()
    user.choose(user.sap.export.ui.kind, "Pseudo-CT as DICOM")
    user.press(user.sap.export.ui.exportButton, True, False)
    assert user.asked[-1].endswith("Export it without a name?")
