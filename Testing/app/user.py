"""Somebody at the mouse and the keyboard. xdotool sends the X server real events."""

import subprocess
import time
from pathlib import Path

import numpy as np
import qt
import slicer


class User:
    """Works the widgets, and lets the event loop run meanwhile."""

    def __init__(self, folder, python):
        self.folder, self.python = Path(folder), python
        self.sap = slicer.util.getModuleWidget("SAPPseudoCT")
        self.compare = slicer.util.getModuleWidget("AtlasBoneCompare")
        self.engine = self.sap.engine
        self.engine.usePython(python)
        self.answers, self.asked, self._answered = [], [], None
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._answer)
        self._timer.start(500)
        slicer.util.mainWindow().showMaximized()

    @property
    def state(self):
        return self.sap.logic.state

    @property
    def message(self):
        self.pause()
        return self.sap.progress.ui.message.text

    def pause(self, milliseconds=100):
        loop = qt.QEventLoop()
        qt.QTimer.singleShot(milliseconds, loop.quit)
        loop.exec_()

    def until(self, condition):
        deadline = time.monotonic() + 300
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

    def start(self, button, *answers):
        """`answers` are for the dialogs that follow."""
        self.answers += answers
        self.click(button)
        self.until(lambda: not self.answers and not slicer.app.activeModalWidget())

    def press(self, button, *answers):
        """And wait for the job, which must succeed."""
        before = self.engine.job
        self.start(button, *answers)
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

    def backgrounds(self):
        """The volumes in all views that can be seen."""
        self.pause()
        views = map(slicer.app.layoutManager().sliceWidget, slicer.app.layoutManager().sliceViewNames())
        return {view.sliceLogic().GetBackgroundLayer().GetVolumeNode() for view in views if view.visible}

    def reveal(self, widget):
        """Open the sections that hide it, and scroll to it."""
        self.pause(150)
        above = [widget]
        while above[-1].parentWidget():
            above.append(above[-1].parentWidget())
        for box in reversed(above[1:]):
            if box.className() in ("ctkCollapsibleButton", "ctkCollapsibleGroupBox") and box.collapsed:
                self.click(box, qt.QPoint(30, 9))
            for row in self.sap.stages.rows.values():
                if box == row.details and not box.visible:
                    self.click(row.opener)
        self.pause()
        for area in (one for one in above[2:] if one.inherits("QScrollArea")):
            area.ensureWidgetVisible(widget)

    def click(self, widget, at=None, wait=True):
        if wait:
            self.reveal(widget)
        assert widget.visible and widget.enabled
        # A check box answers only on its mark and its text.
        at = at or qt.QPoint(9 if widget.inherits("QCheckBox") else widget.width // 2, widget.height // 2)
        point = widget.mapToGlobal(at)
        self._send("mousemove", point.x(), point.y(), "click", 1)
        if wait:
            self.pause(250)

    def type(self, editor, text):
        self.click(editor, qt.QPoint(12, editor.height // 2))
        self._enter(text)
        self.pause(300)

    def choose(self, selector, text, *answers):
        """From a combo box or a node selector, the first item that begins so."""
        self.answers += answers
        box = selector if selector.inherits("QComboBox") else selector.findChild(qt.QComboBox)
        self.click(box)
        self.pause(500)  # a combo box ignores a click that follows at once
        view = box.view()
        index = view.model().index(box.findText(text, qt.Qt.MatchStartsWith), 0, box.rootModelIndex())
        view.scrollTo(index)
        self.click(view.viewport(), qt.QPoint(40, view.visualRect(index).center().y()), wait=False)
        self.until(lambda: not self.answers)

    def drag(self, view_name, *points, close=False):
        """With the left button, through these RAS points of a slice view. A right click can `close` the outline."""
        self.pause(700)  # another module's panel may have moved the views
        widget = slicer.app.layoutManager().sliceWidget(view_name)
        view, to_ras = widget.sliceView(), slicer.util.arrayFromVTKMatrix(widget.mrmlSliceNode().GetXYToRAS())
        for number, point in enumerate(points):
            x, y, *_ = np.linalg.solve(to_ras, [*point, 1])
            at = view.mapToGlobal(qt.QPoint(round(x), view.height - round(y)))
            self._send("mousemove", at.x(), at.y())
            self.pause()
            self._send(*["mousedown", 1] * (number == 0) or ["sleep", 0])
            self.pause()
        self._send("mouseup", 1, *["sleep", 0.2, "click", 3] * close)
        self.pause(400)

    def _answer(self):
        """A path is typed, True and False are OK and Cancel, and a function is called. Nothing else is expected."""
        dialog = slicer.app.activeModalWidget()
        if not dialog or dialog == self._answered or dialog.inherits("QProgressDialog"):
            return
        self._answered, expected = dialog, bool(self.answers)
        answer = self.answers.pop(0) if expected else False
        self.asked.append(dialog.selectedFiles()[0] if dialog.inherits("QFileDialog") else getattr(dialog, "text", ""))
        self._send("windowfocus", "--sync", int(dialog.winId()))
        if callable(answer):
            answer(dialog)
        elif isinstance(answer, bool):
            self._send("key", "Return" if answer else "Escape")
        else:
            self._enter(answer)
        assert expected, f"An unexpected dialog: {self.asked[-1]}"

    def _enter(self, text):
        self._send("key", "ctrl+a")
        self._send("type", "--delay", 2, text)
        self._send("key", "Return")

    def _send(self, *words):
        subprocess.run(["xdotool", *map(str, words)], env=slicer.util.startupEnvironment(), check=True)
