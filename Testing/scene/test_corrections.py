"""Corrections are a layer of their own, and the results follow it."""

import numpy as np
import pytest
import slicer
from nodes import affine, ball, put_under, reloaded
from served import logic_in
from slicer.util import arrayFromVolume, arrayFromVolumeModified

import sapct
from sapct.errors import InputError
from sapct.labels import SET_HU, Label
from SAPPseudoCTLib.scene.peaks import doubtfulPlaces
from SAPPseudoCTLib.scene.placing import onGrid
from SAPPseudoCTLib.scene.segments import labelmapOf, maskOf, setMask
from SAPPseudoCTLib.scene.voxels import Voxels, arrayOf


def hu(logic):
    return arrayFromVolume(logic.pseudoCt()).copy()


def grid(logic):
    return Voxels.ofVolume(logic.pseudoCt())


def stroke(logic, radius=4):
    return ball(radius, grid(logic).ijkToRas @ affine(shift=(24, 18, 3)))


def agree(logic):
    state = logic.state
    assert np.array_equal(arrayFromVolume(state.output("mumap")), sapct.hu_to_mu(hu(logic)))
    assert np.array_equal(onGrid(maskOf(state.output("bone")), grid(logic)) > 0, hu(logic) >= 140)
    return not logic.isStale


def test_strokes_are_undone_and_redone_exactly(generated):
    logic, steps = generated, [hu(generated)]
    for radius, label in ((5, Label.BONE), (3, Label.NO_BONE), (2, SET_HU + 3000), (1, 0)):
        logic.corrections.paint(stroke(logic, radius), label)
        steps.append(hu(logic))
        assert agree(logic)
        assert (steps[-1] != steps[-2]).any()
    assert len(np.unique(steps[1][steps[1] != steps[0]])) > 10
    for expected in steps[-2::-1]:
        logic.corrections.undo()
        assert np.array_equal(hu(logic), expected)
    logic.corrections.redo()
    logic.corrections.clear()
    assert np.array_equal(hu(logic), steps[0])
    logic.corrections.undo()
    assert np.array_equal(hu(logic), steps[1])
    with pytest.raises(InputError, match="no label"):
        logic.corrections.paint(stroke(logic), 8)


def test_corrections_outlast_a_new_run_and_the_scene_and_are_what_is_written(generated, engine, tmp_path):
    logic, inside = generated, onGrid(stroke(generated), grid(generated)) > 0
    logic.corrections.paint(stroke(logic), Label.BONE)
    logic.state.method = "dixon"
    logic.generate().wait()
    assert np.array_equal(hu(logic) >= 140, inside)
    scene, _logics = reloaded(logic.state.scene, tmp_path)
    again = logic_in(scene, engine)
    again.review("accepted", "R. Reader", "looks <right>")
    again.saveResults(tmp_path / "out").wait()
    assert np.abs(sapct.read_ct(tmp_path / "out/pseudo_ct.nii.gz").array - hu(logic)).max() <= 1
    assert set(np.unique(arrayFromVolume(again.state.output("corrections")))) == {0, Label.BONE}
    report = again.reportFile().read_text("utf-8")
    assert f'Bone painted</td><td class="number">{inside.sum() * 0.392:.2f} ml' in report
    assert "<b>Accepted</b> by R. Reader" in report
    again.corrections.clear()
    assert again.state.review == {}
    assert "Bone painted" not in again.reportFile().read_text("utf-8")


def test_a_cut_in_the_bone_segment_is_exported_and_kept(generated, tmp_path):
    logic, before = generated, hu(generated)
    labelmap = labelmapOf(logic.state.output("bone"))
    arrayOf(labelmap)[10:14] = 0
    labelmap.Modified()
    logic.exportMumap(tmp_path / "mu.nii").wait()
    assert before[10:14].max() > 400
    assert sapct.read_mumap(tmp_path / "mu.nii").array[10:14].max() < sapct.hu_to_mu(np.array(140))
    logic.generate().wait()
    assert hu(logic)[10:14].max() < 140
    assert np.array_equal(np.delete(hu(logic), np.s_[10:14], 0), np.delete(before, np.s_[10:14], 0))
    assert agree(logic)
    logic.corrections.undo()
    assert np.array_equal(hu(logic), before)


@pytest.mark.parametrize(("role", "value", "expected"), [("pseudo_ct", -55, -55), ("mumap", 0.1491, 1000)])
def test_an_edited_volume_counts_even_if_it_is_edited_during_a_run(generated, role, value, expected):
    job, node = generated.generate(), generated.state.output(role)
    arrayFromVolume(node)[5, 20:25, 30:35] = value
    arrayFromVolumeModified(node)
    job.wait()
    assert set(hu(generated)[5, 20:25, 30:35].ravel()) == {expected}
    assert agree(generated)


def test_an_edit_that_is_saved_unseen_counts_after_loading(generated, engine, tmp_path):
    generated.corrections.paint(stroke(generated), Label.FAT)
    arrayFromVolume(generated.pseudoCt())[5, 20, 30] = 2222
    arrayFromVolumeModified(generated.pseudoCt())
    scene, _logics = reloaded(generated.state.scene, tmp_path)
    again = logic_in(scene, engine)
    assert not again.corrections.canUndo
    again.generate().wait()
    assert hu(again)[5, 20, 30] == 2222


def test_a_result_that_was_cropped_is_stale_and_is_not_replaced(generated):
    node = generated.pseudoCt()
    slicer.util.updateVolumeFromArray(node, hu(generated)[:5])
    assert generated.isStale
    generated.generate().wait()
    assert (len(arrayFromVolume(node)), len(hu(generated)), node.GetName()[:6]) == (5, 28, "Edited")


def test_corrections_go_where_the_mr_goes(generated):
    logic, state = generated, generated.state
    logic.corrections.paint(stroke(logic), SET_HU + 3000)
    before, state.method = hu(logic) == 3000, "three-class"
    for role in ("out_phase", "pet"):
        state.setInput(role, None)
    put_under(state.input("mr"), affine(shift=(30, -11, 4)))
    logic.generate().wait()
    assert np.array_equal(hu(logic) == 3000, before)


def test_a_method_that_gives_only_bone_is_corrected_too(generated, tmp_path):
    inside = onGrid(stroke(generated), place := grid(generated)) > 0
    generated.corrections.paint(stroke(generated), Label.BONE)
    generated.state.method = "mv"
    generated.generate().wait()
    generated.saveResults(tmp_path / "out").wait()
    bone = onGrid(maskOf(generated.state.output("bone")), place) > 0
    assert bone[inside].all()
    assert np.array_equal(sapct.read_mask(next((tmp_path / "out").rglob("bone.nii.gz"))).array, bone)


def test_the_visible_segments_of_another_segmentation_become_the_bone(generated, site):
    logic, truth = generated, site.truth["A"]["true_ct"].array >= 140
    other = logic.state.scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "TotalSegmentator")
    other.CreateDefaultDisplayNodes()
    setMask(other, Voxels(~truth, grid(logic).ijkToRas), "organs", (1, 0, 0))
    organs = other.GetSegmentation().GetSegment("mask")
    other.GetSegmentation().RemoveSegment("mask")
    other.GetSegmentation().AddSegment(organs, "organs")
    other.GetDisplayNode().SetSegmentVisibility("organs", False)
    with pytest.raises(InputError, match="no visible segment"):
        logic.useSegmentation(other, "bone")
    setMask(other, Voxels(truth, grid(logic).ijkToRas), "bones", (1, 1, 1))
    logic.useSegmentation(other, "bone")
    assert logic.isStale
    logic.generate().wait()
    assert not (hu(logic) >= 140)[~truth].any()
    assert (hu(logic) >= 140)[truth].mean() > 0.95
    logic.discardCorrection("bone")
    assert (logic.isStale, logic.state.input("bone_mask")) == (True, None)


def test_a_mask_on_another_grid_is_painted_where_it_lies(generated):
    fine = ball(6, grid(generated).ijkToRas @ affine((0, 0, 30), (0.5, 0.5, 0.5), (30, 15, 8)))
    generated.corrections.paint(fine, SET_HU + 3000)
    painted = grid(generated).ras(np.argwhere(hu(generated) == 3000))
    assert np.allclose(painted.mean(0), fine.ras(np.argwhere(fine.array)).mean(0), atol=2)
    assert len(painted) == pytest.approx(fine.array.sum() / 8, rel=0.1)


def test_doubtful_places_are_the_gravest_findings_and_then_the_highest_expected_errors(state):
    error = np.zeros((40, 40, 40), np.int16)
    error[:5, :5, :5], error[30:35, 20:25, 10:15], error[20, 20, 20] = 100, 300, 2000
    node = state.ensureOutput("uncertainty", "vtkMRMLScalarVolumeNode", "Error")
    Voxels(error, affine(scale=(2, 2, 2))).intoVolume(node)
    findings = [("stations-stitched", [0, 0, 0]), ("doubtful-region", [1, 2, 300]), ("effusion", [4, 5, 600])]
    record = {"findings": [{"kind": kind, "message": kind, "position": at} for kind, at in findings]}
    state.update("facts", "mumap", {"record": record})
    assert doubtfulPlaces(state) == [
        ("effusion", [-4, -5, 600]),
        ("doubtful-region", [-1, -2, 300]),
        ("The expected error is about 300 HU here.", [24, 44, 64]),
        ("The expected error is about 100 HU here.", [4, 4, 4]),
    ]
