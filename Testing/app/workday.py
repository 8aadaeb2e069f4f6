"""A day's work from DICOM to DICOM, in order, inside Slicer.

The folder has `patients` A and B as DICOM, the same as pairs in `tested`, a `library`, and a `dixon` study with two
echoes in one series.
"""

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

_SQUARE = ((-20, -20), (20, -20), (20, 20), (-20, 20))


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
    labels = slicer.app.layoutManager().sliceWidget("SAP1").sliceLogic().GetLabelLayer().GetVolumeNode()
    assert labels == user.state.output("corrections")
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


def each_tissue_and_each_shape_of_brush_is_painted_with_the_mouse(user):
    ui, before = user.sap.correct.ui, _hu(user)
    user.type(ui.diameter, 30)
    user.press(ui.paintButton)
    point = _most_bone(user)
    line, square = [point, point + np.array([0, 0, 8])], [point + np.array([x, 0, z]) for x, z in _SQUARE]
    strokes = {
        ("Paint gas", "Disc"): (-1000, -900),
        ("Paint lung", "Ball"): (-950, -400),
        ("Paint fat", "Disc"): (-130, -60),
        ("Paint soft", "Outline"): (0, 70),
        ("Set HU", "Ball"): (3000, 3000),
    }
    for (tissue, shape), (lowest, highest) in strokes.items():
        user.choose(ui.tissue, tissue)
        user.choose(ui.shape, shape)
        user.drag("SAP0", *(square if shape == "Outline" else line), close=shape == "Outline")
        changed = _hu(user) != before
        assert lowest <= np.median(_hu(user)[changed]) <= highest, tissue
        assert (changed.any((0, 2)).sum() > 2) == (shape == "Ball"), shape
        assert np.array_equal(arrayFromVolume(user.state.output("mumap")), hu_to_mu(_hu(user)))
        user.press(ui.undoButton)
    user.press(ui.redoButton)
    user.choose(ui.tissue, "Take corrections back")
    user.drag("SAP0", *line)
    assert _hu(user).max() < 3000
    user.press(ui.undoButton)
    user.press(ui.undoButton)
    user.press(ui.paintButton)
    assert np.array_equal(_hu(user), before)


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


def the_scanners_template_and_the_whole_folder_are_exported(user):
    ui = user.sap.export.ui
    for kind, name in {"μ-map as the scanner's": "umap", "All results": "all"}.items():
        (user.folder / name).mkdir()
        user.choose(ui.kind, kind)
        user.press(ui.exportButton, user.folder / name)
    written, template = (
        [pydicom.dcmread(file) for file in (user.folder / name).iterdir()]
        for name in ("umap", "patients/A/attenuation")
    )
    assert (len(written), written[0].PatientID) == (len(template), "A")
    assert max(one.pixel_array.max() for one in written) > 1.1 * max(one.pixel_array.max() for one in template)
    assert np.array_equal(Voxels.read(user.folder / "all/pseudo_ct.nii.gz").array, _hu(user))
    assert "R. Reader" in (user.folder / "all/report.html").read_text("utf-8")


def interfile_is_proposed_under_its_own_extension(user):
    user.choose(user.sap.export.ui.kind, "μ-map as STIR Interfile")
    user.type(user.sap.export.ui.smoothing, 4)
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
    own = user.sap.pet.ui.mumap.currentPath
    user.type(user.sap.pet.ui.mumap, user.folder / "umap")
    assert "is stale" in user.sap.pet.ui.change.text
    user.type(user.sap.pet.ui.mumap, own)
    assert "bone +" in user.sap.pet.ui.change.text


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
    assert user.sap.export.ui.smoothing.value == 0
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
    assert user.sap.export.ui.smoothing.value == 4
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


def a_segmentation_becomes_a_mask_or_a_stroke(user):
    _turn_to(user, "B")
    ui, grid = user.sap.correct.ui, user.state.output("pseudo_ct")
    result = Voxels(_hu(user), Voxels.ofVolume(grid).ijkToRas)
    heights = np.arange(len(result.array))[:, None, None]
    bone, body = (result.array >= 140) & (heights > 3), (onGrid(maskOf(user.state.output("body")), result) > 0)
    parts = {"upper bones": bone & (heights > 12), "lower bones": bone & (heights <= 12), "body": body & (heights > 1)}
    other = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Another program")
    other.CreateDefaultDisplayNodes()
    for name, mask in parts.items():
        other.GetSegmentation().AddEmptySegment(name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype("u1"), other, name, grid)

    def use(what, *visible):
        for name in parts:
            other.GetDisplayNode().SetSegmentVisibility(name, name in visible)
        user.choose(ui.use, what)
        user.press(ui.useButton)

    user.choose(ui.segmentation, "Another program")
    use("the bone mask", "upper bones", "lower bones")
    assert np.array_equal(onGrid(maskOf(user.state.output("bone")), result) > 0, bone)
    user.choose(ui.tissue, "Set HU")
    use("one stroke", "lower bones")
    assert np.array_equal(_hu(user) == 3000, parts["lower bones"])
    user.press(ui.clearButton)
    use("the body mask", "body")
    assert _hu(user)[0].max() == -1000 < result.array[0].max()
    slicer.mrmlScene.RemoveNode(other)


def a_pet_from_the_dicom_browser_is_converted_to_suv(user):
    from DICOMLib import DICOMUtils

    database = slicer.dicomDatabase
    series = database.seriesForStudy(database.studiesForPatient(database.patients()[0])[0])
    pet = [one for one in series if database.fieldForSeries("Modality", one) == "PT"]
    in_bq = slicer.mrmlScene.GetNodeByID(DICOMUtils.loadSeriesByUID(pet)[0])
    user.choose(user.sap.inputs.ui.pet, in_bq.GetName())
    user.idle()
    assert np.isclose(arrayFromVolume(user.state.input("pet")).max(), arrayFromVolume(in_bq).max() / 5000, rtol=1e-3)


def the_dicom_browser_loads_two_echoes_as_a_new_patient(user):
    from DICOMLib import DICOMUtils

    count = len(user.state.patients())
    DICOMUtils.clearDatabase(slicer.dicomDatabase)
    DICOMUtils.importDicom(str(user.folder / "dixon"))
    slicer.util.selectModule("DICOM")
    browser = slicer.util.getModuleWidget("DICOM").browserWidget
    table = browser.dicomBrowser.dicomTableManager().patientsTable().tableView()
    user.pause(1000)
    user.click(table.viewport(), qt.QPoint(40, table.rowHeight(0) // 2))
    user.click(browser.loadButton)
    user.until(lambda: len(user.state.patients()) > count)
    slicer.util.selectModule("SAPPseudoCT")
    assert user.state.input("out_phase") and not user.state.input("pet")
    assert user.backgrounds() == {user.state.input("mr")}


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


def a_library_is_built_from_folders(user):
    panel = user.sap.library
    user.state.change({"learning.effort": 0})
    (user.folder / "built").mkdir()
    user.press(panel.ui.buildButton, user.folder / "tested", user.folder / "built")
    assert [panel.ui.table.item(row, 0).text() for row in range(panel.ui.table.rowCount)] == ["A", "B"]
    assert panel.ui.buildButton.visible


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
