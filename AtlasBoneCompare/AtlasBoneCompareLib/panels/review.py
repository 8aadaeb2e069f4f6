"""Checking one patient's result by eye."""

from collections.abc import Iterator

import qt

from AtlasBoneCompareLib.panels.metrics import UI
from AtlasBoneCompareLib.scene.case import CaseNodes
from AtlasBoneCompareLib.showing import showCase
from SAPPseudoCTLib.dialogs import loadPanel
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.scene.peaks import peaks
from SAPPseudoCTLib.scene.voxels import Voxels
from SAPPseudoCTLib.views import jumpTo


class ReviewPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self.ui, self._module = loadPanel(UI / "AtlasBoneCompareReview.ui", parent), module
        self._row: tuple[str, str] | None = None
        self._shown: object = None
        self._peaks: Iterator[tuple[int, tuple[float, list[float]]]] | None = None
        self._peakText = ""
        module.onClick(self.ui.errors, lambda: self._showErrors(self.ui.errors.checked))
        module.onClick(self.ui.nextButton, self._goToNext)
        module.onClick(self.ui.acceptButton, lambda: self._save("accepted" * self.ui.acceptButton.checked))
        module.onClick(self.ui.rejectButton, lambda: self._save("rejected" * self.ui.rejectButton.checked))
        # At every key, so that no note is lost to a click elsewhere or to closing the scene.
        self.ui.note.connect("textEdited(QString)", lambda _: module.attempt(lambda: self._save(self._verdict())))

    def refresh(self) -> None:
        state, ui = self._module.logic.state, self.ui
        self._row = state.shown()
        if state.get("shown") != self._shown:
            self._shown, self._peaks, self._peakText = state.get("shown"), None, ""
        for widget in (ui.errors, ui.nextButton, ui.acceptButton, ui.rejectButton, ui.note):
            widget.enabled = bool(self._row)
        review = state.study().reviews()[self._row] if self._row else {"verdict": "", "note": ""}
        ui.acceptButton.checked = review["verdict"] == "accepted"
        ui.rejectButton.checked = review["verdict"] == "rejected"
        if ui.note.text != review["note"]:
            ui.note.text = review["note"]
        ui.errors.checked = state.get("errors", False)
        ui.title.text = "Click a row of the table."
        if self._row:
            findings = [finding["message"] for finding in state.study().result(*self._row)["findings"]]
            ui.title.text = " ".join(
                ["{}, {}. The real bone is outlined.".format(*self._row), self._peakText, *findings]
            )

    def _verdict(self) -> str:
        return "accepted" if self.ui.acceptButton.checked else "rejected" * self.ui.rejectButton.checked

    def _save(self, verdict: str) -> None:
        if self._row:
            self._module.logic.state.study().review(*self._row, verdict, self.ui.note.text)

    def _showErrors(self, wanted: bool) -> None:
        state = self._module.logic.state
        state.set("errors", wanted)
        showCase(state, *state.shown())

    def _goToNext(self) -> None:
        state = self._module.logic.state
        self._showErrors(True)
        if self._peaks is None:
            errors = CaseNodes(state, *state.shown()).volume("distance_error", state.shown()[1])
            if not errors:
                self._peakText = "This method found no bone, so there is no distance to it."
                return
            self._peaks = enumerate(peaks(Voxels.ofVolume(errors)), 1)
        if peak := next(self._peaks, None):
            number, (millimetres, position) = peak
            self._peakText = f"Error {number}: {millimetres:.1f} mm."
            jumpTo(position)
        else:
            self._peaks, self._peakText = None, "There is no further error."
