"""The progress bar, Cancel, and what came of the last job."""

import qt

from sapct.pipeline.graph import STAGES
from SAPPseudoCTLib.dialogs import UI, loadPanel, scrollTo
from SAPPseudoCTLib.engine import Engine
from SAPPseudoCTLib.job import Job

_TITLES = {name: step.title for name, step in STAGES.items()} | {
    "phantoms": "Simulate patients",
    "read": "Read the patient",
    "batch": "Patient",
    "check": "Read the pairs",
    "align": "Align CT to MR",
    "pose": "Find the pose",
    "prepare": "Prepare the training",
    "learn": "Learn from the library",
}


class ProgressPanel:
    def __init__(self, parent: qt.QWidget, engine: Engine) -> None:
        self.ui, self._engine = loadPanel(UI / "SAPPseudoCTProgress.ui", parent), engine
        self._told: Job | None = None
        self.ui.cancelButton.connect("clicked()", engine.cancel)
        self.say("")

    def say(self, message: str, isProblem: bool = True) -> None:
        self.ui.message.text = message
        self.ui.message.visible = bool(message)
        self.ui.message.styleSheet = "color: #d9480f" if isProblem else ""
        if message and isProblem:
            scrollTo(self.ui.message)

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
            if job and job.owner is self:
                self.say(job.error or "\n".join(job.notes), bool(job.error) and not job.cancelled)
            elif not job:
                self.say("")

    def turn(self) -> None:
        """What was said of one patient does not hold for the next."""
        self.say("")
