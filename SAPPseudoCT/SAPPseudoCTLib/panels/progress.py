"""The progress bar, Cancel, and what came of the last job."""

import qt

from sapct.pipeline.graph import STAGES
from SAPPseudoCTLib.dialogs import UI, loadPanel
from SAPPseudoCTLib.engine import Engine
from SAPPseudoCTLib.job import Job

_TITLES = {name: step.title for name, step in STAGES.items()} | {
    "phantoms": "Simulate patients",
    "check": "Read the pairs",
    "align": "Align CT to MR",
    "pose": "Find the pose",
    "prepare": "Prepare the training",
    "learn": "Learn from the library",
}


class ProgressPanel:
    def __init__(self, parent: qt.QWidget, engine: Engine) -> None:
        self.ui, self._engine, self._parent = loadPanel(UI / "SAPPseudoCTProgress.ui", parent), engine, parent
        self._told: Job | None = None
        self.ui.cancelButton.connect("clicked()", engine.cancel)
        self.say("")

    def say(self, message: str, isProblem: bool = True) -> None:
        self.ui.message.text = message
        self.ui.message.visible = bool(message)
        self.ui.message.styleSheet = "color: #d9480f" if isProblem else ""
        if message and isProblem:
            qt.QTimer.singleShot(50, self._scrollHere)

    def refresh(self) -> None:
        job = self._engine.job
        self.ui.bar.visible = self.ui.cancelButton.visible = self._engine.busy
        if job and self._engine.busy:
            stage = _TITLES.get(job.stage, job.stage.capitalize())
            count = f": {job.done} of {job.total}" if job.total > 1 else ""
            # A range of nothing would animate the bar, but also hide its text.
            self.ui.bar.setRange(0, max(job.total, 1))
            self.ui.bar.value = job.done
            self.ui.bar.format = f"{stage or job.title}{count}…"
        elif job is not self._told:
            self._told = job
            if job:
                self.say(job.error or "\n".join(job.notes), bool(job.error) and not job.cancelled)
            else:
                self.say("")

    def _scrollHere(self) -> None:
        area = self._parent
        while area and not area.inherits("QScrollArea"):
            area = area.parentWidget()
        if area:
            area.ensureWidgetVisible(self.ui.message)
