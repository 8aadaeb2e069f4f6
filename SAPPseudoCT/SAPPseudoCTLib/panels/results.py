"""The verdict, the findings, the layouts and the review of a run."""

from functools import partial

import qt

from sapct.pipeline.graph import LAST_STAGE
from sapct.quality.verdict import summary
from SAPPseudoCTLib import showing
from SAPPseudoCTLib.dialogs import openInBrowser
from SAPPseudoCTLib.form import Form
from SAPPseudoCTLib.interpreter import remembered
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.scene.peaks import byGravity, doubtfulPlaces, severity
from SAPPseudoCTLib.scene.state import SCORE
from SAPPseudoCTLib.scene.voxels import flipped
from SAPPseudoCTLib.views import jumpTo

COLOURS = {"pass": "#1e7d3c", "check": "#9a5b00", "fail": "#b3261e", "error": "#b3261e", "note": "#868e96"}


class ResultsPanel:
    def __init__(self, parent: qt.QWidget, verdict: qt.QLabel, module: ModuleWidget) -> None:
        self._module, logic = module, module.logic
        self._findings: list[dict] = []
        self._visited = 0
        self.rows: list[qt.QWidget] = []
        """One for each finding, gravest first."""
        form = self.ui = Form(parent)
        form.verdict = verdict
        form.row("", summary=form.text())
        form.row("", doubts=form.column())
        form.row("", nextButton=form.button("Next doubtful place", "Walk the places that the result is least sure of."))
        form.row("", place=form.text())
        self._notesBox = form.group("Notes")
        self._notesBox.setLayout(qt.QVBoxLayout())
        views = {
            "selectionButton": ("Pseudo-CT", "MR, pseudo-CT, and which atlas fitted where.", showing.showSelection),
            "outlineButton": ("Bone on MR", "The bone's outline on the MR, in three planes.", showing.showOutline),
            "boneButton": ("Bone in 3D", "The same, with the bone's surface.", showing.showBone),
            "mumapButton": ("μ-map", "The MR beside the μ-map.", showing.showMumap),
            "petButton": ("PET on μ-map", "To see that they lie on each other.", showing.showPet),
            "uncertaintyButton": ("Expected error", "Where it is likely wrong, in HU.", showing.showUncertainty),
        }
        buttons = [(name, form.button(text, tip)) for name, (text, tip, _) in views.items()]
        for start in (0, 3):
            form.row("", **dict(buttons[start : start + 3]))
        for name, button in buttons:
            module.onClick(button, lambda show=views[name][2]: show(logic.state))  # type: ignore[misc]
        form.row(
            "",
            differenceButton=form.button("Compare with the CT", "The reference CT is first aligned to the MR."),
            reportButton=form.button("Report", "Open the report in the web browser."),
        )
        form.row("", name=form.line("Your name"), note=form.line("Note"))
        form.row(
            "",
            acceptButton=form.button("Accept", "Goes into the report. Any later change of the images takes it back."),
            rejectButton=form.button("Reject", "Goes into the report, and marks every export."),
        )
        for decision, button in {"accepted": form.acceptButton, "rejected": form.rejectButton}.items():
            button.checkable = True
            module.onClick(button, partial(self._decide, decision))
        form.note.connect("editingFinished()", lambda: module.attempt(self._takeNote))
        module.onClick(form.nextButton, self._goToNext)
        module.onClick(form.differenceButton, self._showDifference)
        module.onClick(form.reportButton, self._report)

    def refresh(self) -> None:
        state, ui, idle = self._module.logic.state, self.ui, not self._module.engine.busy
        hasBone = bool(state.output("bone") and state.input("mr"))
        hasCt = hasBone and bool(state.output("pseudo_ct"))
        ui.selectionButton.enabled = ui.mumapButton.enabled = hasCt
        ui.differenceButton.enabled = hasCt and bool(state.input("ct")) and idle
        ui.petButton.enabled = hasCt and bool(state.input("pet"))
        ui.boneButton.enabled = ui.outlineButton.enabled = ui.nextButton.enabled = hasBone
        ui.uncertaintyButton.enabled = hasCt and bool(state.output("uncertainty"))
        ui.reportButton.enabled = bool(state.output("report")) and idle
        for decision, button in {"accepted": ui.acceptButton, "rejected": ui.rejectButton}.items():
            button.enabled, button.checked = hasBone and idle, state.review.get("decision") == decision
        ui.place.visible = bool(ui.place.text)
        self._showVerdict()
        ui.summary.text = self._summary()
        if self._findings != (findings := byGravity(self._module.logic.findings())):
            self._findings, self._visited, ui.place.text = findings, 0, ""
            self._list()

    def turn(self) -> None:
        review = self._module.logic.state.review
        self.ui.note.text, self.ui.name.text = review.get("note", ""), review.get("name", remembered("Reviewer"))
        self._visited, self.ui.place.text = 0, ""

    def _list(self) -> None:
        for row in self.rows:
            row.hide()
            row.deleteLater()
        self.rows = [self._row(finding) for finding in self._findings]
        notes = sum(severity(finding) == "note" for finding in self._findings)
        self._notesBox.title, self._notesBox.visible = f"Notes ({notes})", bool(notes)

    def _row(self, finding: dict) -> qt.QWidget:
        grade, row, label = severity(finding), qt.QWidget(), self.ui.text()
        label.text = f"{grade.title()}: " * (grade != "note") + finding["message"]
        label.styleSheet = f"border: none; border-left: 4px solid {COLOURS[grade]};"
        line = qt.QHBoxLayout(row)
        line.setContentsMargins(0, 0, 0, 0)
        line.addWidget(label, 1)
        if position := finding["position"]:
            button = qt.QToolButton()
            button.text, button.toolTip = "Go", "Bring the views to this place."
            button.connect("clicked()", lambda: jumpTo(flipped(position)))
            line.addWidget(button)
        (self._notesBox if grade == "note" else self.ui.doubts).layout().addWidget(row)
        return row

    def _showVerdict(self) -> None:
        logic, label = self._module.logic, self.ui.verdict
        verdict, status, review = logic.verdict(), logic.state.statuses()[LAST_STAGE], logic.state.review
        label.visible = bool(verdict) and status != "not run"
        if verdict:
            lines = [logic.state.name, summary(verdict)]
            lines += [f"{review['decision'].capitalize()} by {review['name']}."] if review else []
            lines += ["Do not use these images."] * logic.isRejected
            lines += ["Stale: press Generate."] * (status == "stale")
            grade = "fail" if logic.isRejected else "note" if status == "stale" else verdict["overall"]
            label.text, label.styleSheet = (
                "\n".join(lines),
                f"color: white; background: {COLOURS[grade]}; padding: 4px;",
            )

    def _summary(self) -> str:
        state = self._module.logic.state
        statuses, record = state.statuses(), state.record()
        if not record or statuses[LAST_STAGE] == "not run":
            return "There is no result yet."
        isCorrected = state.output("corrections") and state.resultStamp() != state.get("found", {}).get("result")
        where = " in the batch, with its library" * state.isOfBatch
        lines = [f"Made by {record['method']}{where}{', and corrected by hand' * bool(isCorrected)}."]
        if statuses[LAST_STAGE] == "stale":
            lines.append("Stale: an input, a mask, a setting or the program has changed since.")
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
            self._module.start(lambda: self._module.thenShow(logic.score(), showing.showDifference))

    def _goToNext(self) -> None:
        places = doubtfulPlaces(self._module.logic.state)
        if self._visited < len(places):
            why, position = places[self._visited]
            self._visited += 1
            self.ui.place.text = f"{self._visited} of {len(places)}. {why}"
            jumpTo(position)
        else:
            self._visited, self.ui.place.text = 0, f"There is no {'further ' * bool(places)}doubtful place."

    def _report(self) -> None:
        logic = self._module.logic
        if logic.reportIsCurrent:
            openInBrowser(logic.reportFile())
        else:
            self._module.start(lambda: logic.saveResults().then(lambda: openInBrowser(logic.reportFile())))

    def _decide(self, decision: str) -> None:
        self._review("" if self._module.logic.state.review.get("decision") == decision else decision)

    def _takeNote(self) -> None:
        if (review := self._module.logic.state.review) and review["note"] != self.ui.note.text.strip():
            self._review(review["decision"])

    def _review(self, decision: str) -> None:
        logic = self._module.logic
        logic.review(decision, self.ui.name.text, self.ui.note.text)
        remembered("Reviewer", self.ui.name.text)
        if logic.batchPatient():
            logic.saveReview()
