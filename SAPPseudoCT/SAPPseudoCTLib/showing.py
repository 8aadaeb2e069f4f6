"""Putting SAPPseudoCT's results on the screen."""

import slicer

from sapct.pipeline.graph import LAST_STAGE
from SAPPseudoCTLib.scene.state import MASKS, State
from SAPPseudoCTLib.scene.voxels import Node, Voxels
from SAPPseudoCTLib.views import ATLAS_VIEWS, RESULT_VIEWS, Pane, faceFront, showStandard

_BONE_HU = 140


def showPatient(state: State) -> None:
    """Nothing of the patient before stays in any view."""
    RESULT_VIEWS.clear()
    showStandard(state.input("mr"), fit=True, bringUp=bool(state.input("mr")) and not state.output("pseudo_ct"))
    if state.input("mr") and state.output("pseudo_ct"):
        showSelection(state)


def showStep(state: State, step: str) -> None:
    if step == LAST_STAGE:
        showSelection(state) if state.output("pseudo_ct") else showBone(state)
        return
    _showSegments(state, step)
    image = state.output("draft" if step in ("regress", "correct") else "preprocessed")
    showStandard(image or state.input("mr"), state.output("asm") if step == "select" else None)


def showSelection(state: State) -> None:
    title, role = ("Sources", "sources") if state.output("sources") else ("ASM", "asm")
    _beside(state, _pseudoCt(state), Pane(title, state.input("mr"), label=state.output(role)))


def showUncertainty(state: State) -> None:
    _beside(state, _pseudoCt(state), Pane("Error", state.output("uncertainty")))


def showMumap(state: State) -> None:
    _beside(state, Pane("μ-map", state.output("mumap")))


def showPet(state: State) -> None:
    _beside(state, Pane("PET on μ-map", state.output("mumap"), state.input("pet"), opacity=0.5))


def showCorrectedPet(state: State) -> None:
    _beside(state, Pane("PET", state.input("pet")), Pane("Corrected", state.output("corrected_pet")))


def showCorrecting(state: State) -> None:
    result = state.output("pseudo_ct") or state.input("mr")
    _beside(state, Pane("Pseudo-CT", result, label=state.output("corrections"), outlined=True))


def showDifference(state: State) -> None:
    _showSegments(state)
    ct, difference = state.output("aligned_ct"), state.output("difference")
    RESULT_VIEWS.show([_pseudoCt(state), Pane("CT", ct), Pane("Difference", difference)])


def showOutline(state: State) -> None:
    _showSegments(state, "bone")
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    slicer.app.sendPostedEvents()
    showStandard(state.input("mr"), fit=True)


def showBone(state: State) -> None:
    state.output("bone").CreateClosedSurfaceRepresentation()
    showOutline(state)
    faceFront("vtkMRMLViewNode1")


def showAtlas(mr: Node, ct: Node) -> None:
    """The CT's bone in colour over the MR, in the coronal slice that has most of it."""
    display = ct.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeWarm1")
    display.SetWindowLevelMinMax(-600, 600)
    display.SetThreshold(_BONE_HU, 1e6)
    display.SetApplyThreshold(True)
    ATLAS_VIEWS.clear()
    ATLAS_VIEWS.show([Pane("Atlas MR", mr), Pane("CT on MR", mr, ct, opacity=0.5)])
    voxels = Voxels.ofVolume(ct)
    row = (voxels.array >= _BONE_HU).sum((0, 2)).argmax()
    middle = voxels.ras([len(voxels.array) / 2, row, voxels.array.shape[2] / 2])
    slicer.modules.markups.logic().JumpSlicesToLocation(*middle, False, ATLAS_VIEWS.group)


def _beside(state: State, *panes: Pane) -> None:
    """Beside the MR, on which the bone is outlined."""
    _showSegments(state, "bone")
    RESULT_VIEWS.show([Pane("MR", state.input("mr")), *panes])
    if bone := state.output("bone"):
        bone.GetDisplayNode().AddViewNodeID(RESULT_VIEWS.sliceViewIds()[0])


def _pseudoCt(state: State) -> Pane:
    return Pane("Pseudo-CT", state.output("pseudo_ct"))


def _showSegments(state: State, *shown: str) -> None:
    for role in (*MASKS, "bone"):
        if node := state.output(role):
            node.GetDisplayNode().SetVisibility(role in shown)
