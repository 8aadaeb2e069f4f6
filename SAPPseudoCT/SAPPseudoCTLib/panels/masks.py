"""Lung seeds, and correcting the body and lung masks."""

from collections.abc import Callable

import qt
import slicer
import vtk

from SAPPseudoCTLib.dialogs import UI, confirmed, loadPanel
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.scene.segments import SEGMENT
from SAPPseudoCTLib.scene.voxels import Node

_POINTS = slicer.vtkMRMLMarkupsNode
_SEED_EVENTS = (_POINTS.PointPositionDefinedEvent, _POINTS.PointEndInteractionEvent, _POINTS.PointRemovedEvent)


class MaskPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget, step: str, run: Callable[[str], object]) -> None:
        self.ui = loadPanel(UI / "SAPPseudoCTMask.ui", parent)
        self._module, self._step, self._run = module, step, run
        self._interaction = slicer.app.applicationLogic().GetInteractionNode()
        self._seeds: Node = None
        self._seedsMoved = False
        self.ui.seedsRow.visible = step == "lungs"
        module.onClick(self.ui.editButton, self._edit)
        module.onClick(self.ui.discardButton, self._discard, needsEngine=True)
        if step == "lungs":
            module.onClick(self.ui.placeButton, self._togglePlacing, needsEngine=True)
            module.onClick(self.ui.clearButton, lambda: module.logic.seeds().RemoveAllControlPoints())
            module.addObserver(self._interaction, vtk.vtkCommand.ModifiedEvent, module.refreshSoon)

    def refresh(self) -> None:
        state, idle = self._module.logic.state, not self._module.engine.busy
        corrected = bool(state.correction(self._step))
        self.ui.editButton.enabled = bool(state.output(self._step)) and idle
        self.ui.discardButton.enabled = corrected and idle
        if self._step != "lungs":
            return
        self._follow(state.output("seeds"))
        self.ui.placeButton.checked = self._isPlacing()
        # Seeds have no say over a corrected mask.
        self.ui.placeButton.enabled = bool(state.input("mr")) and not corrected
        self.ui.clearButton.enabled = bool(state.seeds()) and not corrected
        if self._seedsMoved and idle:
            self._seedsMoved = False
            self._module.progress.say("")  # it may be about a seed that is gone
            if self._module.engine.installed and state.statuses()["lungs"] != "done":
                self._module.attempt(lambda: self._run("lungs"))

    def _follow(self, seeds: Node) -> None:
        if seeds != self._seeds:
            self._module.removeObservers(self._onSeeds)
            self._seeds, self._seedsMoved = seeds, False
            for event in _SEED_EVENTS if seeds else ():
                self._module.addObserver(seeds, event, self._onSeeds)

    def _onSeeds(self, *_: object) -> None:
        self._seedsMoved = True
        self._module.refreshSoon()

    def _isPlacing(self) -> bool:
        active = slicer.app.applicationLogic().GetSelectionNode().GetActivePlaceNodeID()
        placing = self._interaction.GetCurrentInteractionMode() == self._interaction.Place
        return bool(placing and self._seeds and active == self._seeds.GetID())

    def _togglePlacing(self) -> None:
        if self._isPlacing():
            self._interaction.SwitchToViewTransformMode()
            return
        slicer.modules.markups.logic().SetActiveList(self._module.logic.seeds())
        self._interaction.SwitchToPersistentPlaceMode()
        # This shows the present mask, and readies the engine for the first click.
        if not self._module.engine.busy:
            self._run("lungs")

    def _edit(self) -> None:
        state = self._module.logic.state
        self._interaction.SwitchToViewTransformMode()
        state.output(self._step).GetDisplayNode().SetVisibility(True)
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(state.output(self._step))
        editor.setSourceVolumeNode(state.output("preprocessed") or state.input("mr"))
        editor.setCurrentSegmentID(SEGMENT)

    def _discard(self) -> None:
        if confirmed("Discard your corrections of this mask?"):
            self._module.logic.discardCorrection(self._step)
            self._run(self._step)
