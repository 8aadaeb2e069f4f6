"""Putting SAPPseudoCT's results on the screen."""

import slicer

from sapct.pipeline.graph import LAST_STAGE
from SAPPseudoCTLib.scene.state import MASKS, State
from SAPPseudoCTLib.views import RESULT_VIEWS, Pane, faceFront, showStandard


def showStep(state: State, step: str) -> None:
    if step == LAST_STAGE:
        showSelection(state) if state.output("pseudo_ct") else showBone(state)
        return
    drafted = step in ("regress", "correct")
    _showSegments(state, *({step} & set(MASKS)), *(["bone"] if drafted and state.method.bone_only else []))
    image = state.output("draft") if drafted and not state.method.bone_only else state.output("preprocessed")
    showStandard(image or state.input("mr"), state.output("asm") if step == "select" else None)


def showSelection(state: State) -> None:
    mr = state.input("mr")
    title, role = ("Sources", "sources") if state.output("sources") else ("ASM", "asm")
    RESULT_VIEWS.show([Pane("MR", mr), _pseudoCt(state), Pane(title, mr, label=state.output(role))])


def showDifference(state: State) -> None:
    ct, difference = state.output("aligned_ct"), state.output("difference")
    RESULT_VIEWS.show([_pseudoCt(state), Pane("CT", ct), Pane("Difference", difference)])


def showUncertainty(state: State) -> None:
    expected = Pane("Error", state.output("uncertainty"))
    RESULT_VIEWS.show([Pane("MR", state.input("mr")), _pseudoCt(state), expected])


def showBone(state: State) -> None:
    _showSegments(state, "bone")
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    slicer.app.sendPostedEvents()
    showStandard(state.input("mr"), fit=True)
    faceFront("vtkMRMLViewNode1")


def _pseudoCt(state: State) -> Pane:
    return Pane("Pseudo-CT", state.output("pseudo_ct"))


def _showSegments(state: State, *shown: str) -> None:
    for role in (*MASKS, "bone"):
        if node := state.output(role):
            node.GetDisplayNode().SetVisibility(role in shown)
