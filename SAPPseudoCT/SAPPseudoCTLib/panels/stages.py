"""A row for each stage, with its state, its Run button and its settings."""

from collections.abc import Callable

import qt

from sapct.pipeline.graph import STAGES, Stage, offered_sections
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.panels.masks import MaskPanel
from SAPPseudoCTLib.panels.settingsForm import SettingsForm
from SAPPseudoCTLib.scene.state import MASKS, Status

_COLOURS = {"done": "#2b8a3e", "stale": "#d9480f"}


class StagesPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget, run: Callable[[str], object]) -> None:
        self._module = module
        self.rows = {name: _Row(parent, module, step, run) for name, step in STAGES.items()}

    def refresh(self) -> None:
        statuses = self._module.logic.state.statuses()
        for name, row in self.rows.items():
            row.refresh(statuses[name])


class _Row:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget, step: Stage, run: Callable[[str], object]) -> None:
        self._module, self._step = module, step
        self.opener, self.status, self.runButton = qt.QToolButton(), qt.QLabel(), qt.QPushButton("Run")
        self.opener.text, self.opener.toolTip = step.title, "Show this stage's settings."
        self.opener.checkable = self.opener.autoRaise = True
        self.opener.toolButtonStyle, self.opener.arrowType = qt.Qt.ToolButtonTextBesideIcon, qt.Qt.RightArrow
        self.opener.connect("toggled(bool)", self._open)
        self.runButton.toolTip = "Run this stage, and those before it that are not done."
        module.onClick(self.runButton, lambda: run(step.name), needsEngine=True)
        header, self.details = qt.QHBoxLayout(), qt.QWidget()
        header.addWidget(self.opener)
        header.addStretch(1)
        header.addWidget(self.status)
        header.addWidget(self.runButton)
        self.details.setLayout(qt.QVBoxLayout())
        self.details.hide()
        parent.layout().addLayout(header)
        parent.layout().addWidget(self.details)
        self.mask = MaskPanel(self.details, module, step.name, run) if step.name in MASKS else None
        self.form = SettingsForm(self.details, module)

    def refresh(self, status: Status) -> None:
        state, step = self._module.logic.state, self._step
        applies, notes = step.runs_for(state.method), list[str]()
        if self.mask:
            self.mask.refresh()
            if state.correction(step.name):
                notes.append("corrected by hand")
            if status == "done" and "volume_ml" in state.facts(step.name):
                notes.append(f"{state.facts(step.name)['volume_ml']:.0f} ml")
        self.status.text = ", ".join([*notes, status]) if applies else "not in this method"
        self.status.styleSheet = f"color: {_COLOURS[status]}" if applies and status in _COLOURS else ""
        self.runButton.enabled = applies and not self._module.engine.busy
        self.form.show(offered_sections(step, state.method))

    def _open(self, isOpen: bool) -> None:
        self.details.visible = isOpen
        self.opener.arrowType = qt.Qt.DownArrow if isOpen else qt.Qt.RightArrow
