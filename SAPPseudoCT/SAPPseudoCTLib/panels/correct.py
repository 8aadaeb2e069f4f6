"""The Correct tool, and masks from another segmentation."""

from collections.abc import Callable

import qt
import slicer

from sapct.labels import HU_RANGE, SET_HU, Label
from sapct.pipeline.graph import LAST_STAGE
from SAPPseudoCTLib import showing
from SAPPseudoCTLib.brush import Brush
from SAPPseudoCTLib.dialogs import confirmed, nodeSelector
from SAPPseudoCTLib.form import Form
from SAPPseudoCTLib.logic.base import needed
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.scene.segments import visibleSegments
from SAPPseudoCTLib.scene.voxels import Voxels

_LABELS = {
    "Paint bone": Label.BONE,
    "Erase bone": Label.NO_BONE,
    "Paint lung": Label.LUNG,
    "Erase lung or gas": Label.NO_LUNG,
    "Paint soft tissue": Label.SOFT_TISSUE,
    "Paint fat": Label.FAT,
    "Paint gas or air": Label.GAS,
    "Set HU (metal, cement)": SET_HU,
    "Take corrections back": 0,
}
_SHAPES = {"Disc": ("Paint", False), "Ball": ("Paint", True), "Outline": ("Draw", False)}
_USES = {"the bone mask": "bone", "the lung mask": "lungs", "the body mask": "body", "one stroke": ""}


class CorrectPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget, run: Callable[[str], object]) -> None:
        self._module, self._run = module, run
        self._paintsOn: object = None
        self.brush = Brush(lambda mask: module.attempt(lambda: self._paint(mask)))
        form = self.ui = Form(parent)
        form.row("", tissue=form.choice(_LABELS, "What a stroke does."), hu=form.number(HU_RANGE, 3000, "HU"))
        shape = form.choice(_SHAPES, "A disc in one slice, a ball, or an outline that a right click closes and fills.")
        paint = form.button("Correct", "Drag in a slice view. The pseudo-CT and the μ-map follow each stroke.")
        form.row("", paintButton=paint, shape=shape, diameter=form.number((1, 200), 10, "mm"))
        form.row(
            "",
            undoButton=form.button("Undo", "Take back the last stroke."),
            redoButton=form.button("Redo", "Make it again."),
            clearButton=form.button("Clear all", "Take back every correction. Undo brings them back."),
        )
        source = nodeSelector(
            "vtkMRMLSegmentationNode", "Any segmentation of this patient, such as TotalSegmentator's."
        )
        form.row("Segments:", segmentation=source)
        use = form.button("Use", "Use the segmentation's visible segments.")
        discard = form.button("Discard bone mask", "Go back to the method's own bone.")
        form.row("As:", use=form.choice(_USES, "A mask replaces the automatic one."), useButton=use)
        form.row("", discardButton=discard)
        paint.checkable = True
        module.onClick(paint, self._toggle)
        module.onClick(form.undoButton, lambda: module.logic.corrections.undo())
        module.onClick(form.redoButton, lambda: module.logic.corrections.redo())
        module.onClick(form.clearButton, lambda: module.logic.corrections.clear())
        module.onClick(use, self._use, needsEngine=True)
        module.onClick(discard, self._discardMask, needsEngine=True)
        form.tissue.connect("currentIndexChanged(int)", module.refreshSoon)
        shape.connect("currentIndexChanged(int)", self._reshape)
        form.diameter.connect("valueChanged(double)", self._reshape)

    def refresh(self) -> None:
        ui, state, corrections = self.ui, self._module.logic.state, self._module.logic.corrections
        if self._paintsOn != self._place() or not corrections.available:
            self.brush.stop()
        ui.paintButton.enabled, ui.paintButton.checked = corrections.available, self.brush.isActive
        ui.hu.visible = _LABELS[ui.tissue.currentText] == SET_HU
        ui.undoButton.enabled, ui.redoButton.enabled = corrections.canUndo, corrections.canRedo
        ui.clearButton.enabled = corrections.available and bool(state.output("corrections"))
        ui.useButton.enabled = bool(state.input("mr")) and not self._module.engine.busy
        ui.discardButton.visible = bool(state.input("bone_mask"))

    def turn(self) -> None:
        self.ui.segmentation.setCurrentNode(None)

    def _place(self) -> object:
        """Whose voxels a stroke falls on."""
        base = self._module.logic.state.output("uncorrected")
        return base and (base, Voxels.ofVolume(base).ijkToRas.tolist(), base.GetImageData().GetDimensions())

    def _toggle(self) -> None:
        if self.brush.isActive:
            self.brush.stop()
            return
        state, self._paintsOn = self._module.logic.state, self._place()
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        self._module.logic.corrections.begin()
        self.brush.start(state.output("uncorrected"))  # this empties the views' label layers
        showing.showCorrecting(state)
        self._shape()

    def _reshape(self, *_: object) -> None:
        if self.brush.isActive:
            self._shape()

    def _shape(self) -> None:
        effect, isSphere = _SHAPES[self.ui.shape.currentText]
        self.brush.shape(effect, self.ui.diameter.value, isSphere)

    def _paint(self, mask: Voxels) -> None:
        label = _LABELS[self.ui.tissue.currentText]
        self._module.logic.corrections.paint(mask, label + int(self.ui.hu.value) * (label == SET_HU))

    def _use(self) -> None:
        logic, mask = self._module.logic, _USES[self.ui.use.currentText]
        node = needed(self.ui.segmentation.currentNode(), "Choose a segmentation.")
        if not self._module.mayBorrow(node):
            return
        if not mask:
            base = needed(logic.state.output("uncorrected"), "Generate a pseudo-CT first.")
            self._paint(visibleSegments(node, Voxels.ofVolume(base)))
        elif mask == "bone" or not logic.state.correction(mask) or confirmed("Replace the mask that you corrected?"):
            logic.useSegmentation(node, mask)
            self._run(LAST_STAGE)

    def _discardMask(self) -> None:
        self._module.logic.discardCorrection("bone")
        self._run(LAST_STAGE)
