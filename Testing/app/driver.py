"""Runs inside Slicer: `driver.py FOLDER PYTHON` goes through the scenarios in order, and writes how each ended."""

import inspect
import json
import sys
import time
import traceback
from pathlib import Path

import qt
import slicer


class User:
    """Works the widgets, and lets the event loop run meanwhile."""

    def __init__(self, folder, python):
        self.folder, self.python = Path(folder), python
        self.sap = slicer.util.getModuleWidget("SAPPseudoCT")
        self.compare = slicer.util.getModuleWidget("AtlasBoneCompare")
        self.engine = self.sap.engine

    @property
    def state(self):
        return self.sap.logic.state

    def pause(self, milliseconds=100):
        loop = qt.QEventLoop()
        qt.QTimer.singleShot(milliseconds, loop.quit)
        loop.exec_()

    def until(self, condition):
        deadline = time.monotonic() + 600
        self.pause()
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            self.pause()
        self.pause()

    def idle(self):
        self.until(lambda: not self.engine.busy)

    def reach(self, stage):
        """Wait for a stage of the running job, but not beyond that job's end."""
        self.until(lambda: self.engine.job.stage == stage or not self.engine.busy)
        assert self.engine.busy, self.sap.progress.ui.message.text

    def start(self, button):
        self.pause()
        assert button.enabled
        button.click()

    def press(self, button):
        """And wait for the job, which must succeed."""
        before = self.engine.job
        self.start(button)
        self.idle()
        assert self.engine.job is before or not self.engine.job.error, self.engine.job.error

    def stale(self):
        self.pause()
        return [name for name, row in self.sap.stages.rows.items() if row.status.text.endswith(("stale", "not run"))]

    def shown(self, tag, count):
        """The background volumes of a side-by-side layout."""
        views = [slicer.app.layoutManager().sliceWidget(f"{tag}{number}") for number in range(count)]
        assert all(view.visible for view in views)
        return [view.sliceLogic().GetBackgroundLayer().GetVolumeNode() for view in views]


def main():
    sys.path.append(str(Path(__file__).parent))
    import scenarios

    # An error in a Qt slot or a VTK observer is only printed, and would otherwise go unnoticed.
    unhandled, outcomes = [], {}
    sys.excepthook = lambda *error: unhandled.append("".join(traceback.format_exception(*error)))
    user = User(*sys.argv[1:3])
    user.engine.usePython(user.python)
    for name, scenario in vars(scenarios).items():
        if inspect.isfunction(scenario) and scenario.__module__ == "scenarios":
            try:
                scenario(user)
            except Exception:
                unhandled.append(traceback.format_exc())
            outcomes[name] = "\n".join(unhandled) or "passed"
            print(f"{name}: {outcomes[name]}", flush=True)
            unhandled.clear()
    (user.folder / "outcomes.json").write_text(json.dumps(outcomes))


try:
    main()
finally:
    slicer.util.exit()
