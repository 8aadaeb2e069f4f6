"""The engine's child process, which both modules share. It does one job at a time."""

import contextlib
import functools
import re
from pathlib import Path

import slicer

from sapct.version import __version__
from SAPPseudoCTLib.interpreter import dataFolder, enginePython, otherPython, packagesFolder, remembered, slicersPython
from SAPPseudoCTLib.job import Event, Job
from SAPPseudoCTLib.packages import DEFAULT, PACKAGES
from SAPPseudoCTLib.process import Child
from SAPPseudoCTLib.requests import Requests
from SAPPseudoCTLib.workspace import Workspace


class Engine(Requests):
    def __init__(self) -> None:
        super().__init__()
        self.child: Child | None = None
        self._workspace: Workspace | None = None
        scene = slicer.mrmlScene
        scene.AddObserver(scene.StartCloseEvent, lambda *_: self.close())
        # A scene that is loaded replaces the parameter nodes that the job would write to.
        scene.AddObserver(scene.StartImportEvent, lambda *_: self.cancel())
        slicer.app.connect("aboutToQuit()", self.close)

    def has(self, name: str) -> bool:
        """Another Python reports its own missing packages."""
        return bool(otherPython()) or packagesFolder(PACKAGES[name]).is_dir()

    @property
    def folder(self) -> Path:
        """For temporary files. It is removed with the scene."""
        self._workspace = self._workspace or Workspace()
        return self._workspace.path

    @property
    def sampleFolder(self) -> Path:
        return dataFolder() / f"sample-{__version__}"

    def usePython(self, program: str) -> None:
        """Run the engine in another Python, which must have its packages; or, if empty, in Slicer's."""
        if program != otherPython():
            self.cancel()
            self._stop()
            remembered("Python", program)

    def install(self, name: str = DEFAULT.name) -> Job:
        """Download the "default" or "elastix" packages into a private folder. Slicer's packages are not touched."""
        packages = PACKAGES[name]
        job, folder = self._begin("Installing the engine's packages"), packagesFolder(packages)
        unfinished = folder.with_suffix(".unfinished")
        job.then(lambda: unfinished.rename(folder))
        self._stop()
        self.child = Child(self._onPip, lambda why: self._onExit(why and f"The installation failed: {why}"))
        options = ["--only-binary", ":all:", "--no-input", "--disable-pip-version-check", "--upgrade"]
        arguments = ["pip", "install", *options, "--target", str(unfinished), "-r", str(packages.requirements)]
        self.child.start(slicersPython(), arguments, self.folder)
        return job

    def cancel(self) -> None:
        """End the child process. The results of finished stages are kept."""
        if self.job and self.busy:
            self._stop()
            self.job.cancelled = True
            self._end("Cancelled. Finished stages are kept.")

    def close(self) -> None:
        """End the child process and remove every temporary file."""
        self.cancel()
        self._stop()
        if self._workspace:
            self._workspace.remove()
        self._workspace = self.job = None
        self._notify()

    def _send(self, request: Event) -> None:
        if not self.child:
            self.child = Child(self._onEvent, self._onStopped)
            self.child.start(enginePython(), ["sapct", "serve", str(self.folder)], self.folder)
        if self.child:
            self.child.send(request)

    def _block(self) -> None:
        if self.child:
            self.child.waitForOutput()

    def _onEvent(self, event: Event) -> None:
        with slicer.util.RenderBlocker() if event["event"] == "step" else contextlib.nullcontext():
            super()._onEvent(event)

    def _onPip(self, event: Event) -> None:
        if self.job and (package := re.match(r"Collecting ([\w.-]+)", event["text"])):
            self.job.stage = f"download {package[1]}"
        elif self.job and event["text"].startswith("Installing"):
            self.job.stage = ""
        self._onEvent(event)

    def _onStopped(self, why: str) -> None:
        self._onExit(f"The engine stopped: {why or 'it ended early'}. Finished stages are kept.")

    def _onExit(self, error: str) -> None:
        self.child = None
        if self.busy:
            self._end(error)

    def _stop(self) -> None:
        if self.child:
            self.child.kill()
        self.child = None


@functools.cache
def sharedEngine() -> Engine:
    return Engine()
