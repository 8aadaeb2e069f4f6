"""AtlasBoneCompare's panel."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from AtlasBoneCompareLib.logic import Logic
from AtlasBoneCompareLib.panels.metrics import MetricsPanel
from AtlasBoneCompareLib.panels.pet import PetPanel
from AtlasBoneCompareLib.panels.review import ReviewPanel
from sapct.errors import InputError
from sapct.pipeline.graph import GRAPH, STAGES
from sapct.synthesis.methods import METHODS
from SAPPseudoCTLib.dialogs import confirmed, showPath
from SAPPseudoCTLib.engine import sharedEngine
from SAPPseudoCTLib.form import Form
from SAPPseudoCTLib.interpreter import remembered
from SAPPseudoCTLib.job import Job
from SAPPseudoCTLib.logic.base import needed
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.panels.engine import EnginePanel
from SAPPseudoCTLib.panels.settingsForm import SettingsForm
from SAPPseudoCTLib.widget import SAPPseudoCTLogic

_METHODS_IN_A_ROW = 2
_BUILT_IN = ("preprocess", "body", "lungs")
"""Stages that ran when the library was built, whose settings a study cannot change."""


class AtlasBoneCompareLogic(ScriptedLoadableModuleLogic, Logic):
    def __init__(self) -> None:
        super().__init__()
        self.engine = sharedEngine()


class AtlasBoneCompareWidget(ModuleWidget):
    def setup(self) -> None:
        super().setup()
        self.logic, ui = AtlasBoneCompareLogic(), self.ui
        self.metrics = MetricsPanel(ui.metricsBox, self)
        self.review = ReviewPanel(ui.reviewBox, self)
        self.pet = PetPanel(ui.petBox, self)
        self.panels += [self.metrics, self.review, self.pet, EnginePanel(ui.engineBox, self)]
        self._form = SettingsForm(ui.settingsBox, self)
        self.ticks = {name: qt.QCheckBox(name) for name in METHODS}
        for number, (name, tick) in enumerate(self.ticks.items()):
            tick.toolTip = METHODS[name].title
            ui.methodsBox.layout().addWidget(tick, *divmod(number, _METHODS_IN_A_ROW))
            self.onClick(tick, self._takeTicks)
        self._patients: list[str] = []
        ui.library.connect("currentPathChanged(QString)", lambda path: setattr(self.logic.state, "library", path))
        ui.folder.connect("currentPathChanged(QString)", self._chooseFolder)
        ui.patient.connect("activated(int)", lambda row: setattr(self.logic.state, "patient", self._patients[row]))
        self.onClick(ui.curves, lambda: setattr(self.logic.state, "curves", ui.curves.checked))
        self.onClick(ui.sampleButton, self.logic.useSampleLibrary, needsEngine=True)
        self.onClick(ui.runButton, lambda: self._study(self.logic.compare), needsEngine=True)
        form = self.validation = Form(ui.validationBox)
        form.row("Test patients:", cases=form.path("MR/CT pairs that are not in the library: a folder or a CSV list."))
        form.row("Rival:", rival=form.line("optional; a file in each patient's folder"))
        form.rival.toolTip = "Another program's pseudo-CT, or the scanner's μ-map, such as mumap.nii.gz."
        form.row("", runButton=form.button("Validate", "With the library, methods and results folder chosen above."))
        self.onClick(form.runButton, self._validate, needsEngine=True)

    def enter(self) -> None:
        state = self.logic.state
        state.library = state.library or SAPPseudoCTLogic().state.library or remembered("Library")
        state.folder = state.folder or Path(slicer.app.defaultScenePath, "AtlasBoneCompare")
        super().enter()

    def update(self) -> None:
        state, ui = self.logic.state, self.ui
        showPath(ui.library, state.library)
        showPath(ui.folder, state.folder)
        self._listPatients()
        for name, tick in self.ticks.items():
            tick.checked = name in state.methods
        ui.curves.checked = state.curves
        steps = [step for name, step in STAGES.items() if name not in _BUILT_IN]
        sections = (name for step in steps for method in state.methods for name in step.read_sections(METHODS[method]))
        self._form.show(dict.fromkeys(name for name in sections if name not in GRAPH["place"].sections))
        for widget in (ui.runButton, ui.sampleButton, ui.folder, self.validation.runButton):
            widget.enabled = not self.engine.busy

    def _listPatients(self) -> None:
        state, box = self.logic.state, self.ui.patient
        try:
            patients = ["", *(entry.id for entry in state.manifest().atlases)]
        except InputError:
            patients = [""]
        if patients != self._patients:
            self._patients = patients
            box.clear()
            box.addItems(["Each in turn (leave-one-out)", *patients[1:]])
        if state.patient not in patients:
            state.patient = ""
        box.currentIndex = patients.index(state.patient)

    def _takeTicks(self) -> None:
        self.logic.state.methods = [name for name, tick in self.ticks.items() if tick.checked]

    def _chooseFolder(self, path: str) -> None:
        self.logic.state.folder = path
        if self.logic.state.hasStudy():
            self.ui.metricsBox.collapsed = self.ui.reviewBox.collapsed = False

    def _validate(self) -> None:
        cases, rival = self.validation.cases.currentPath, self.validation.rival.text.strip()
        self._study(
            partial(self.logic.validate, needed(cases, "Choose the test patients."), rival and {"rival": rival})
        )

    def _study(self, run: Callable[..., Job]) -> None:
        state = self.logic.state
        self.logic.check()
        question = (
            f"{state.folder} holds a study. Replace it?\n\nResults that still apply are kept, with their verdicts."
        )
        if not state.hasStudy() or confirmed(question):
            run(overwrite=state.hasStudy()).then(self._showStudy)

    def _showStudy(self) -> None:
        self.ui.studyBox.collapsed, self.ui.metricsBox.collapsed, self.ui.reviewBox.collapsed = True, False, False
        self.ui.validationBox.collapsed = True
        self.metrics.showRow(0)
