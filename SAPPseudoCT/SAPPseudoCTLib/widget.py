"""SAPPseudoCT's panel."""

from functools import partial

import qt
import slicer

from sapct.channels import CHANNELS, Channel
from sapct.pipeline.graph import LAST_STAGE
from sapct.synthesis.methods import METHODS
from SAPPseudoCTLib.dialogs import quietly
from SAPPseudoCTLib.logic import SAPPseudoCTLogic
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.panels.engine import EnginePanel
from SAPPseudoCTLib.panels.export import ExportPanel
from SAPPseudoCTLib.panels.library import LibraryPanel
from SAPPseudoCTLib.panels.results import ResultsPanel
from SAPPseudoCTLib.panels.stages import StagesPanel
from SAPPseudoCTLib.scene.state import INPUTS, MASKS
from SAPPseudoCTLib.scene.voxels import Node
from SAPPseudoCTLib.showing import showStep
from SAPPseudoCTLib.views import showStandard


class SAPPseudoCTWidget(ModuleWidget):
    def setup(self) -> None:
        super().setup()
        self.logic, ui = SAPPseudoCTLogic(), self.ui
        self.library = LibraryPanel(ui.libraryBox, self)
        self.results = ResultsPanel(ui.resultsBox, self)
        self.stages = StagesPanel(ui.stagesBox, self, self.run)
        self.export = ExportPanel(ui.exportBox, self)
        self.panels += [self.library, self.results, self.stages, self.export, EnginePanel(ui.engineBox, self)]
        for role in INPUTS:
            self._addSelector(CHANNELS[role])
        ui.samePatient = qt.QCheckBox("One person, although the DICOM tags differ")
        ui.samePatient.objectName, ui.samePatient.toolTip = "samePatient", "For series that were pseudonymised apart."
        ui.samePatient.connect("toggled(bool)", lambda isSame: setattr(self.logic.state, "samePatient", isSame))
        ui.optionalBox.layout().addRow(ui.samePatient)
        for method in METHODS.values():
            ui.methodBox.addItem(f"{method.name}: {method.title}", method.name)
        ui.methodBox.connect("activated(int)", lambda row: setattr(self.logic.state, "method", list(METHODS)[row]))
        self.onClick(ui.sampleButton, self.loadSampleData, needsEngine=True)
        self.onClick(ui.generateButton, lambda: self.run(LAST_STAGE), needsEngine=True)

    def watched(self) -> list[Node]:
        state = self.logic.state
        return [*map(state.input, INPUTS), *map(state.output, (*MASKS, "seeds"))]

    def refresh(self) -> None:
        super().refresh()
        state, ui, idle = self.logic.state, self.ui, not self.engine.busy
        for role in INPUTS:
            # It would report this as the user's choice, and a scene that is being loaded would lose its views.
            quietly(getattr(ui, role), getattr(ui, role).setCurrentNode, state.input(role))
        quietly(ui.samePatient, ui.samePatient.setChecked, state.samePatient)
        chosen = sum(bool(state.input(role)) for role in INPUTS[1:])
        ui.optionalBox.title = f"Optional images ({chosen} chosen)" if chosen else "Optional images"
        quietly(ui.methodBox, ui.methodBox.setCurrentIndex, list(METHODS).index(state.method.name))
        ui.mr.enabled = ui.sampleButton.enabled = ui.generateButton.enabled = idle

    def run(self, step: str) -> None:
        self.logic.generate(step).then(lambda: self._show(step))

    def loadSampleData(self) -> None:
        self.logic.loadSampleData().then(lambda: showStandard(self.logic.state.input("mr"), fit=True))

    def _addSelector(self, channel: Channel) -> None:
        selector = slicer.qMRMLNodeComboBox()
        selector.objectName, selector.toolTip = channel.name, f"{channel.help[0].upper()}{channel.help[1:]}."
        selector.nodeTypes, selector.noneEnabled, selector.renameEnabled = ["vtkMRMLScalarVolumeNode"], True, True
        selector.showChildNodeTypes = selector.selectNodeUponCreation = False
        selector.addEnabled = selector.removeEnabled = False
        selector.setMRMLScene(slicer.mrmlScene)
        # Only the user's own choice: a selector also changes by itself when its node leaves the scene.
        selector.connect("nodeActivated(vtkMRMLNode*)", partial(self._choose, channel.name))
        if channel.name == "mr":
            self.ui.inputsBox.layout().insertRow(0, f"{channel.title}:", selector)
        else:
            self.ui.optionalBox.layout().addRow(f"{channel.title}:", selector)
        setattr(self.ui, channel.name, selector)

    def _choose(self, role: str, volume: Node) -> None:
        self.logic.state.setInput(role, volume)
        if role == "mr" and volume:
            showStandard(volume, fit=True)

    def _show(self, step: str) -> None:
        showStep(self.logic.state, step)
        if step == LAST_STAGE:
            self.ui.libraryBox.collapsed, self.ui.resultsBox.collapsed = True, False
