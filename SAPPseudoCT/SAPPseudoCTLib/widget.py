"""SAPPseudoCT's panel, and its logic as the application has it."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from sapct.pipeline.graph import LAST_STAGE
from sapct.synthesis.methods import METHODS
from SAPPseudoCTLib.dialogs import quietly, scrollTo
from SAPPseudoCTLib.engine import sharedEngine
from SAPPseudoCTLib.logic import Logic
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.panels.batch import BatchPanel
from SAPPseudoCTLib.panels.correct import CorrectPanel
from SAPPseudoCTLib.panels.engine import EnginePanel
from SAPPseudoCTLib.panels.export import CorrectedPetPanel, ExportPanel
from SAPPseudoCTLib.panels.inputs import InputsPanel
from SAPPseudoCTLib.panels.library import LibraryPanel
from SAPPseudoCTLib.panels.results import ResultsPanel
from SAPPseudoCTLib.panels.stages import StagesPanel
from SAPPseudoCTLib.scene.state import FOLLOWERS, INPUTS, MASKS
from SAPPseudoCTLib.scene.voxels import Node
from SAPPseudoCTLib.showing import showPatient, showStep


class SAPPseudoCTLogic(ScriptedLoadableModuleLogic, Logic):
    def __init__(self) -> None:
        super().__init__()
        self.engine = sharedEngine()


class SAPPseudoCTWidget(ModuleWidget):
    def setup(self) -> None:
        super().setup()
        self.logic, ui = SAPPseudoCTLogic(), self.ui
        self.inputs = InputsPanel(ui.inputsBox, self)
        self.library = LibraryPanel(ui.libraryBox, self)
        self.results = ResultsPanel(ui.resultsBox, ui.verdict, self)
        self.correct = CorrectPanel(ui.correctBox, self, self.run)
        self.stages = StagesPanel(ui.stagesBox, self, self.run)
        self.export = ExportPanel(ui.exportBox, self)
        self.pet = CorrectedPetPanel(ui.petBox, self)
        self.batch = BatchPanel(ui.batchBox, ui.nextPatientButton, self, self.show)
        self.panels += [self.inputs, self.library, self.results, self.correct, self.stages, self.export, self.pet]
        self.panels += [self.batch, EnginePanel(ui.engineBox, self)]
        self._patient: Node = None
        for method in METHODS.values():
            ui.methodBox.addItem(f"{method.name}: {method.title}", method.name)
        ui.methodBox.connect("activated(int)", lambda row: setattr(self.logic.state, "method", list(METHODS)[row]))
        self.onClick(ui.generateButton, lambda: self.run(LAST_STAGE), needsEngine=True)

    def exit(self) -> None:
        self.correct.brush.stop()

    def cleanup(self) -> None:
        self.correct.brush.stop()
        super().cleanup()

    def watched(self) -> list[Node]:
        state = self.logic.state
        return [*map(state.input, INPUTS), *map(state.output, (*MASKS, *FOLLOWERS, "seeds", "corrections"))]

    def update(self) -> None:
        state, ui = self.logic.state, self.ui
        self.logic.corrections.absorbEdits()
        if state.node != self._patient:
            self._turn()
        quietly(ui.methodBox, ui.methodBox.setCurrentIndex, list(METHODS).index(state.method.name))
        ui.generateButton.enabled = not self.engine.busy

    def run(self, step: str) -> None:
        self.thenShow(self.logic.generate(step), lambda _: self.show(step))

    def show(self, step: str = LAST_STAGE) -> None:
        showStep(self.logic.state, step)
        if step == LAST_STAGE:
            self._open(hasResult=True)
            self.results.turn()

    def _turn(self) -> None:
        """To another patient."""
        state = self.logic.state
        # A scene that was just loaded has views of its own.
        isLoaded = not (self._patient and self._patient.GetScene()) and bool(state.outputRoles())
        self._patient = state.node
        self.correct.brush.stop()
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        for panel in (self.progress, self.library, self.results, self.correct, self.export, self.pet):
            panel.turn()
        if state.tag and not isLoaded:
            showPatient(state)
        self._open(hasResult=bool(state.output("bone")))

    def _open(self, hasResult: bool) -> None:
        """The sections that come next. A laptop's screen has no room for all."""
        ui = self.ui
        ui.inputsBox.collapsed = ui.libraryBox.collapsed = hasResult
        ui.resultsBox.collapsed = ui.correctBox.collapsed = not hasResult
        scrollTo(ui.verdict if hasResult else ui.inputsBox)
