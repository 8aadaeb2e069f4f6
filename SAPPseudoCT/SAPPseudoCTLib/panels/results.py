"""The layouts, the verdict, the report and the findings of a run."""

import qt

from sapct.findings import KINDS
from sapct.pipeline.graph import LAST_STAGE
from sapct.quality.verdict import summary
from SAPPseudoCTLib import showing
from SAPPseudoCTLib.dialogs import UI, fixHeight, loadPanel, openInBrowser, rowHeight
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.scene.state import SCORE
from SAPPseudoCTLib.scene.voxels import flipped
from SAPPseudoCTLib.views import jumpTo

_COLOURS = {"pass": "#1e7d3c", "check": "#9a5b00", "fail": "#b3261e"}


class ResultsPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self.ui, self._module, logic = loadPanel(UI / "SAPPseudoCTResults.ui", parent), module, module.logic
        self._findings: list[dict] = []
        module.onClick(self.ui.selectionButton, lambda: showing.showSelection(logic.state))
        module.onClick(self.ui.differenceButton, self._showDifference)
        module.onClick(self.ui.boneButton, lambda: showing.showBone(logic.state))
        module.onClick(self.ui.uncertaintyButton, lambda: showing.showUncertainty(logic.state))
        module.onClick(self.ui.reportButton, lambda: openInBrowser(logic.reportFile()))
        self.ui.findings.connect("clicked(QModelIndex)", self._goTo)

    def refresh(self) -> None:
        state, ui = self._module.logic.state, self.ui
        hasBoth = bool(state.output("pseudo_ct") and state.input("mr"))
        ui.selectionButton.enabled = hasBoth
        ui.differenceButton.enabled = hasBoth and bool(state.input("ct")) and not self._module.engine.busy
        ui.boneButton.enabled = bool(state.output("bone") and state.input("mr"))
        ui.uncertaintyButton.visible = hasBoth and bool(state.output("uncertainty"))
        ui.reportButton.enabled = bool(state.output("report"))
        self._showVerdict()
        ui.summary.text = self._summary()
        if self._findings != (findings := self._module.logic.findings()):
            self._findings = findings
            ui.findings.clear()
            ui.findings.addItems([_line(one) for one in findings])
            fixHeight(ui.findings, min(2 * len(findings), 6) * rowHeight(ui.findings))
        ui.findings.visible = bool(findings)

    def _showVerdict(self) -> None:
        verdict, label = self._module.logic.verdict(), self.ui.verdict
        label.visible = bool(verdict) and self._module.logic.state.statuses()[LAST_STAGE] != "not run"
        if verdict:
            label.text = summary(verdict) + (". Do not use these images." if verdict["overall"] == "fail" else "")
            label.styleSheet = f"color: white; background: {_COLOURS[verdict['overall']]}; padding: 4px;"

    def _summary(self) -> str:
        state = self._module.logic.state
        statuses, record = state.statuses(), state.facts(LAST_STAGE).get("record")
        if not record or statuses[LAST_STAGE] == "not run":
            return "There is no result yet."
        lines = [f"Made by {record['method']}."]
        if statuses[LAST_STAGE] == "stale":
            lines.append("Stale: an input, a mask or a setting has changed since. Press Generate.")
        if statuses[SCORE] == "done" and (scores := state.facts(SCORE).get("scores")):
            dice, error = scores["bone"]["dice"], scores["body"]["mae_hu"]
            if dice is not None and error is not None:
                lines.append(f"Against the CT: bone Dice {dice:.2f}, mean absolute error {error:.0f} HU in the body.")
        return " ".join(lines)

    def _showDifference(self) -> None:
        logic = self._module.logic
        if logic.state.statuses()[SCORE] == "done":
            showing.showDifference(logic.state)
        else:
            self._module.start(lambda: logic.score().then(lambda: showing.showDifference(logic.state)))

    def _goTo(self, index: qt.QModelIndex) -> None:
        if position := self._findings[index.row()]["position"]:
            jumpTo(flipped(position))


def _line(finding: dict) -> str:
    kind = KINDS.get(finding["kind"])  # a saved scene may hold kinds that no longer exist
    grade = f"{kind.severity.title()}: " if kind and kind.severity != "note" else ""
    return ("➜ " if finding["position"] else "") + grade + finding["message"]
