"""What a user does, in order. Each function goes on from the one before, inside Slicer."""

import os
import shutil
import signal
import subprocess
from pathlib import Path
from unittest import TestCase, mock

import numpy as np
import qt
import slicer
from slicer.util import arrayFromSegmentBinaryLabelmap, arrayFromVolume, updateSegmentBinaryLabelmapFromArray

from AtlasBoneCompareLib.scene.study import Study
from sapct.errors import InputError
from sapct.library.manifest import image_path
from sapct.pipeline.graph import STAGES
from SAPPseudoCTLib import interpreter, moduleWidget
from SAPPseudoCTLib.scene.peaks import byGravity
from SAPPseudoCTLib.scene.segments import SEGMENT, maskOf
from SAPPseudoCTLib.scene.voxels import Voxels

ROLES = ("mr", "water", "fat", "pet")


def a_missing_input_is_named_in_the_panel(user):
    slicer.util.selectModule("SAPPseudoCT")
    user.press(user.sap.ui.generateButton)
    assert user.sap.progress.ui.message.text == "Choose the in-phase MR."
    assert "SAPPseudoCT" in slicer.modules.sampleDataSources


def a_wrong_image_is_refused_under_its_nodes_name(user):
    user.state.setInput("mr", slicer.util.loadVolume(str(user.folder / "demo/patient/ct.nii.gz")))
    user.start(user.sap.stages.rows["body"].runButton)
    user.idle()
    assert user.sap.progress.ui.message.text.startswith("“ct” looks like a CT")


def cancel_ends_the_process_and_keeps_finished_stages(user):
    for role in (*ROLES, "ct"):
        user.state.setInput(role, slicer.util.loadVolume(str(user.folder / f"demo/patient/{role}.nii.gz")))
    user.sap.library.ui.folder.currentPath = str(user.folder / "demo/library")
    user.pause()
    user.sap.library.ui.table.item(4, 0).setCheckState(qt.Qt.Unchecked)
    user.start(user.sap.ui.generateButton)
    user.reach("register")
    pid = user.engine.child.pid
    user.sap.progress.ui.cancelButton.click()
    assert user.stale()[0] == "register"
    assert subprocess.run(["ps", "-p", str(pid)], capture_output=True, check=False).returncode


def a_crash_gives_a_readable_message(user):
    user.start(user.sap.ui.generateButton)
    user.until(lambda: user.engine.job.stage)
    os.kill(user.engine.child.pid, signal.SIGKILL)
    user.idle()
    assert user.sap.progress.ui.message.text.startswith("The engine stopped: it crashed or was killed")


def generate_gives_the_command_lines_pseudo_ct(user):
    user.press(user.sap.ui.generateButton)
    assert user.stale() == []
    assert user.shown("SAP", 3)[1] == user.state.output("pseudo_ct")
    command = [user.python, "-m", "sapct", "run", "--library=demo/library", "--exclude=phantom-5", "--out=typed"]
    command += [f"--{role}=demo/patient/{role}.nii.gz" for role in ROLES]
    subprocess.run(command, cwd=user.folder, env=slicer.util.startupEnvironment(), check=True)
    typed, made = Voxels.read(user.folder / "typed/pseudo_ct.nii.gz"), Voxels.ofVolume(user.state.output("pseudo_ct"))
    assert np.array_equal(typed.array, made.array)
    assert np.allclose(typed.ijkToRas, made.ijkToRas)


def a_finding_leads_to_its_place_beside_the_expected_error(user):
    user.press(user.sap.results.ui.uncertaintyButton)
    assert user.shown("SAP", 3)[2] == user.state.output("uncertainty")
    position = next(one["position"] for one in byGravity(user.sap.logic.findings()) if one["position"])
    user.click(next(filter(None, (row.findChild(qt.QToolButton) for row in user.sap.results.rows))))
    view = slicer.app.layoutManager().sliceWidget("SAP2")
    assert abs(view.mrmlSliceNode().GetSliceToRAS().GetElement(1, 3) + position[1]) < 0.01
    legends = view.sliceView().displayableManagerByClassName("vtkMRMLColorLegendDisplayableManager")
    legend = slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(user.state.output("uncertainty"))
    assert legends.GetColorLegendActor(legend).GetVisibility()


def the_difference_is_shown_beside_the_ct(user):
    user.press(user.sap.results.ui.differenceButton)
    assert user.shown("SAP", 3) == [user.state.output(role) for role in ("pseudo_ct", "aligned_ct", "difference")]
    assert "bone Dice 0." in user.sap.results.ui.summary.text


def the_results_can_be_exported(user):
    user.sap.logic.exportCt(user.folder / "dicom").wait()
    assert len(list((user.folder / "dicom").glob("*.dcm"))) == len(arrayFromVolume(user.state.output("pseudo_ct")))
    user.sap.logic.exportMumap(user.folder / "mu.nii", pet=user.state.input("pet")).wait()
    assert Voxels.read(user.folder / "mu.nii").array.shape == arrayFromVolume(user.state.input("pet")).shape
    user.sap.logic.exportMumap(user.folder / "mu.hv", pet=user.state.input("pet")).wait()
    assert (user.folder / "mu.hv").read_text().startswith("!INTERFILE")


def a_failed_run_is_shown_and_not_exported_unasked(user):
    logic, label, pet = user.sap.logic, user.sap.results.ui.verdict, user.state.input("pet")
    assert "Verdict: " in label.text
    assert "FAIL" not in label.text
    in_kbq = slicer.modules.volumes.logic().CloneVolume(slicer.mrmlScene, pet, "PET in kBq per ml")
    slicer.util.updateVolumeFromArray(in_kbq, arrayFromVolume(pet) * 4)
    user.state.setInput("pet", in_kbq)
    try:
        user.press(user.sap.ui.generateButton)
        assert "lungs fail" in label.text
        assert arrayFromVolume(user.state.output("mumap")).any()
        user.press(user.sap.export.ui.exportButton, False)
        assert "not in SUV" in user.asked[-1]
        with TestCase().assertRaisesRegex(InputError, "failed its checks"):
            logic.exportMumap(user.folder / "rejected.nii")
        logic.exportMumap(user.folder / "rejected.nii", allowRejected=True).wait()
        assert b"REJECTED" in (user.folder / "rejected.nii").read_bytes()[:348]
    finally:
        user.state.setInput("pet", pet)
        slicer.mrmlScene.RemoveNode(in_kbq)
        user.press(user.sap.ui.generateButton)


def a_deleted_input_is_not_replaced_by_another_volume(user):
    water = user.state.input("water")
    copy = slicer.modules.volumes.logic().CloneVolume(slicer.mrmlScene, water, "copy")
    user.state.setInput("water", copy)
    user.state.setForExport("hardware", copy)
    user.pause()
    slicer.mrmlScene.RemoveNode(copy)
    user.pause()
    chosen = (
        user.state.input("water"),
        user.sap.inputs.ui.water.currentNode(),
        user.sap.export.ui.hardware.currentNode(),
    )
    user.state.setInput("water", water)
    assert chosen == (None, None, None)


def a_setting_reruns_only_from_its_stage(user):
    user.sap.stages.rows["correct"].form.editors["corrections.lesion_suv"].value = 3
    assert user.stale()[-1] == "mumap"
    assert "select" not in user.stale()
    user.press(user.sap.ui.generateButton)
    record = user.state.facts("mumap")["record"]
    assert record["settings"]["corrections"]["lesion_suv"] == 3
    assert all(stage["reused"] for stage in record["stages"] if stage["name"] in ("register", "select"))


def the_lung_mask_follows_a_seed(user):
    panel, both = user.sap.stages.rows["lungs"].mask.ui, maskOf(user.state.output("lungs"))
    user.press(panel.placeButton)
    points = both.ras(np.argwhere(both.array))
    user.sap.logic.seeds().AddControlPoint(*np.median(points[points[:, 0] > points[:, 0].mean()], axis=0))
    user.idle()
    assert 0.3 < maskOf(user.state.output("lungs")).array.sum() / both.array.sum() < 0.7
    user.sap.logic.seeds().AddControlPoint(0, 5000, 0)
    user.idle()
    assert user.sap.progress.ui.message.text.startswith("“Seed 2” is not in a dark region")
    user.sap.logic.seeds().RemoveNthControlPoint(1)
    assert user.message == ""
    user.press(panel.placeButton)
    user.press(panel.clearButton)
    assert maskOf(user.state.output("lungs")).array.sum() == both.array.sum()


def a_mask_corrected_in_segment_editor_is_used(user):
    body, grid = user.state.output("body"), user.state.output("preprocessed")
    user.press(user.sap.stages.rows["body"].mask.ui.editButton)
    assert slicer.util.getModuleWidget("SegmentEditor").editor.segmentationNode() == body
    assert not user.state.correction("body")
    mask = arrayFromSegmentBinaryLabelmap(body, SEGMENT, grid)
    assert arrayFromVolume(user.state.output("pseudo_ct"))[:10].max() > 0
    mask[:12] = 0
    updateSegmentBinaryLabelmapFromArray(mask, body, SEGMENT, grid)
    slicer.util.selectModule("SAPPseudoCT")
    assert user.stale()[:2] == ["body", "lungs"]
    user.press(user.sap.ui.generateButton)
    assert arrayFromVolume(user.state.output("pseudo_ct"))[:10].max() == -1000


def lung_that_is_erased_from_the_mask_gets_more_mu(user):
    lungs, grid = user.state.output("lungs"), user.state.output("preprocessed")
    mask, before = (
        arrayFromSegmentBinaryLabelmap(lungs, SEGMENT, grid),
        arrayFromVolume(user.state.output("mumap")).copy(),
    )
    erased = (mask > 0) & (np.linalg.norm(np.indices(mask.shape).T - np.argwhere(mask)[2000], axis=-1).T < 5)
    updateSegmentBinaryLabelmapFromArray(mask * ~erased, lungs, SEGMENT, grid)
    user.press(user.sap.ui.generateButton)
    assert before[erased].mean() < 0.05 < 0.09 < arrayFromVolume(user.state.output("mumap"))[erased].min()


def a_segmentation_becomes_the_lung_mask(user):
    ui, grid = user.sap.correct.ui, user.state.output("preprocessed")
    mask = arrayFromSegmentBinaryLabelmap(user.state.output("lungs"), SEGMENT, grid)
    mask[np.argwhere(mask)[0, 0] + 1] = 0
    other = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Another program")
    other.GetSegmentation().AddEmptySegment("lungs")
    updateSegmentBinaryLabelmapFromArray(mask, other, "lungs", grid)
    user.choose(ui.segmentation, "Another program")
    user.choose(ui.use, "the lung mask")
    user.press(ui.useButton, True)
    assert user.asked[-1] == "Replace the mask that you corrected?"
    assert (maskOf(user.state.output("lungs")).array.sum(), user.stale()) == (mask.sum(), [])
    slicer.mrmlScene.RemoveNode(other)


def one_patient_is_compared_and_reviewed(user):
    slicer.util.selectModule("AtlasBoneCompare")
    module, state = user.compare, user.compare.logic.state
    assert state.library == user.state.library
    state.folder, state.methods, state.patient = user.folder / "study", ["gla", "mv"], "phantom-2"
    user.press(module.ui.runButton)
    assert module.metrics.ui.table.mrmlTableNode().GetNumberOfRows() == 2
    module.metrics.ui.table.clicked(module.metrics.ui.table.model().index(1, 0))
    names = [volume.GetName() for volume in user.shown("ABC", 4)]
    assert names == ["phantom-2 MR", "phantom-2 CT", "phantom-2 gla pseudo-CT", "phantom-2 mv bone"]
    user.press(module.review.ui.nextButton)
    largest = arrayFromVolume(slicer.util.getNode("phantom-2 mv distance error")).max()
    assert f"Error 1: {largest:.1f} mm" in module.review.ui.title.text
    user.press(module.review.ui.rejectButton)
    assert Study(user.folder / "study").reviews()["phantom-2", "mv"]["verdict"] == "rejected"
    for button in (module.metrics.ui.barsButton, module.metrics.ui.curvesButton):
        user.press(button)
        assert slicer.app.layoutManager().plotWidget(0).mrmlPlotViewNode().GetPlotChartNode() == state.output("chart")


def both_modules_offer_to_download_elastix_and_start_nothing_if_declined(user):
    with (
        mock.patch.object(interpreter, "dataFolder", return_value=user.folder / "without-elastix"),
        mock.patch.object(moduleWidget, "confirmed", return_value=False) as asked,
    ):
        interpreter.packagesFolder().mkdir(parents=True)
        for module, button in ((user.sap, user.sap.ui.generateButton), (user.compare, user.compare.ui.runButton)):
            slicer.util.selectModule(module.moduleName)
            state, before = module.logic.state, user.engine.job
            settings = state.settings
            asked.reset_mock()
            try:
                user.engine.usePython("")
                state.change({"registration.engine": "elastix"})
                user.press(button)
                asked.assert_called_once()
                assert asked.call_args.args[0].startswith("The elastix engine needs Python packages")
                assert module.progress.ui.message.text.startswith("The elastix engine cannot run")
                assert user.engine.job is before
            finally:
                state.settings = settings
                user.engine.usePython(user.python)


def the_pet_bias_is_simulated_and_measured(user):
    logic = user.compare.logic
    user.press(user.compare.pet.ui.runButton)
    assert user.shown("Bias", 1)[0].GetName() == "CT under the PET bias"
    over = slicer.app.layoutManager().sliceWidget("Bias0").sliceLogic().GetForegroundLayer().GetVolumeNode()
    assert over.GetName() == "phantom-2 gla simulated PET bias"
    pet = user.state.input("pet")
    brighter = slicer.modules.volumes.logic().CloneVolume(pet, "brighter")
    slicer.util.updateVolumeFromArray(brighter, arrayFromVolume(pet) * np.float32(1.1))
    logic.measurePetBias(user.state.input("ct"), pet, {"10 % more": brighter}, user.state.output("lungs")).wait()
    table = logic.state.output("bias_table")
    rows = {table.GetCellText(row, 1): table.GetCellText(row, 2) for row in range(table.GetNumberOfRows())}
    assert float(rows[user.state.output("lungs").GetSegmentation().GetSegment(SEGMENT).GetName()]) == 10
    arrayFromVolume(ct := slicer.modules.volumes.logic().CloneVolume(user.state.input("ct"), "boneless"))[...] = (
        np.minimum(arrayFromVolume(user.state.input("ct")), 100)
    )
    arrayFromVolume(ct)[0, 0, :3] = 1500
    logic.measurePetBias(ct, pet, {"10 % more": brighter}).wait()
    table = logic.state.output("bias_table")
    assert all(np.isfinite(float(table.GetCellText(row, 2))) for row in range(table.GetNumberOfRows()))


def two_patients_are_refused_until_one_person_is_ticked(user):
    def tags(node):
        return {"patient_id": node.GetID()}

    def refused_until_ticked(module, button, box):
        slicer.util.selectModule(module.moduleName)
        user.start(button)
        user.idle()
        assert "Patient IDs differ" in module.progress.ui.message.text, module.progress.ui.message.text
        user.click(box)
        user.press(button)
        assert "differ" not in module.progress.ui.message.text
        box.click()

    panel, before = user.compare.pet.ui, user.compare.logic.state.get("bias")["folder"]
    panel.mode.currentIndex, user.sap.inputs.optionalBox.collapsed = 1, False
    panel.ct.setCurrentNode(user.state.input("ct"))
    panel.reference.setCurrentNode(user.state.input("pet"))
    user.pause()
    panel.pets.findItems("brighter", qt.Qt.MatchExactly)[0].setCheckState(qt.Qt.Checked)
    with mock.patch("SAPPseudoCTLib.scene.outbox.tagsOf", tags):
        refused_until_ticked(user.compare, panel.runButton, panel.samePatient)
        refused_until_ticked(user.sap, user.sap.stages.rows["body"].runButton, user.sap.inputs.ui.samePatient)
    assert user.compare.logic.state.get("bias")["folder"] != before
    assert not user.state.samePatient


def a_pet_that_links_out_of_the_library_is_not_read(user):
    entry = next(entry for entry in user.state.manifest().atlases if entry.id == "phantom-2")
    pet = Path(user.state.library, "atlases", entry.folder, "pet.nii.gz")
    pet.symlink_to(outside := pet.rename(user.folder / "outside.nii.gz"))
    try:
        with TestCase().assertRaisesRegex(InputError, "leads out of the library"):
            user.compare.logic.simulatePetBias("phantom-2")
    finally:
        outside.replace(pet)


def closing_the_scene_mid_run_is_safe_and_leaves_no_images(user):
    slicer.util.selectModule("SAPPseudoCT")
    user.press(user.sap.results.ui.selectionButton)
    assert slicer.util.saveScene(str(user.folder / "scene.mrb"))
    user.state.change({"registration.stiffness": 2})
    user.start(user.sap.ui.generateButton)
    user.reach("register")
    workspace = user.engine.folder
    slicer.mrmlScene.Clear()
    assert not user.engine.busy
    assert not workspace.exists()
    assert user.stale()[:3] == list(STAGES)[:3]
    assert not slicer.util.getNodesByClass("vtkMRMLVolumeNode")


def a_saved_scene_restores_both_modules(user):
    slicer.util.loadScene(str(user.folder / "scene.mrb"))
    assert user.stale() == []
    assert user.sap.inputs.ui.mr.currentNode().GetName() == "mr"
    assert user.sap.stages.rows["body"].status.text.startswith("corrected by hand")
    assert user.sap.stages.rows["correct"].form.editors["corrections.lesion_suv"].value == 3
    assert user.shown("SAP", 3)[1] == user.state.output("pseudo_ct")
    assert "<html" in user.sap.logic.reportFile().read_text(encoding="utf-8")
    slicer.util.selectModule("AtlasBoneCompare")
    user.pause()
    assert user.compare.review.ui.rejectButton.checked


def an_atlas_that_links_out_of_the_library_is_not_shown(user):
    slicer.util.selectModule("SAPPseudoCT")
    panel, folder = user.sap.library.ui, user.state.manifest().atlases[0].folder
    image = Path(user.state.library, "atlases", folder, "mr.nii.gz")
    image.symlink_to(outside := image.rename(user.folder / "outside.nii.gz"))
    user.pause()
    panel.table.clearSelection()
    panel.table.selectRow(0)
    message = user.message
    outside.replace(image)
    assert "leads out of the library" in message


def a_pair_from_the_scene_keeps_its_opposed_phase_and_its_corrected_mask(user):
    state = user.state
    opposed = slicer.util.loadVolume(str(user.folder / "demo/patient/out_phase.nii.gz"))
    for role in ("water", "fat", "out_phase"):
        state.setInput(role, opposed if role == "out_phase" else None)
    state.library = str(user.folder / "one-pair")
    state.change({"learning.effort": 0})
    body, grid = state.output("body"), state.output("preprocessed")
    mask = arrayFromSegmentBinaryLabelmap(body, SEGMENT, grid)
    mask[1:12] = mask[12]
    updateSegmentBinaryLabelmapFromArray(mask, body, SEGMENT, grid)
    user.sap.logic.addToLibrary("pair").wait()
    assert "opposed_ratio" in (entry := state.manifest().atlases[0]).images
    assert np.array_equal(Voxels.read(image_path(Path(state.library), entry, "body")).array > 0, mask > 0)


def a_ct_alone_becomes_an_atlas_and_an_earlier_ct_needs_no_library(user):
    state, ui, patient = user.state, user.sap.inputs.ui, user.state.pinned()
    other = slicer.util.loadVolume(str(user.folder / "demo/cases/phantom-1/ct.nii.gz"), {"name": "other CT"})
    user.choose(ui.mr, "None")
    user.choose(ui.ct, other.GetName())
    user.press(user.sap.library.ui.addButton, "alone")
    assert user.sap.library.ui.table.item(0, 1).text() == "CT only"
    patient.activate()
    state.library = ""
    user.sap.logic.discardCorrection("body")
    user.choose(ui.earlier_ct, state.input("ct").GetName())
    assert user.sap.ui.methodBox.currentText.startswith("dixon")
    user.press(user.sap.ui.generateButton)
    assert (arrayFromVolume(state.output("pseudo_ct")) > 300).any()
    assert slicer.app.layoutManager().sliceWidget("SAP2").mrmlSliceNode().GetLayoutLabel() == "Sources"


def an_untrained_library_is_trained_by_its_button(user):
    slicer.util.selectModule("SAPPseudoCT")
    bare = shutil.copytree(user.folder / "demo/library", user.folder / "bare", ignore=shutil.ignore_patterns("models"))
    user.state.library, model = bare, bare / "models" / "sap-plus.npz"
    user.state.change({"learning.effort": 0.01})
    user.sap.ui.libraryBox.collapsed = False
    user.pause()
    user.press(user.sap.library.ui.trainButton)
    assert model.exists()
