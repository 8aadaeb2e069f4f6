"""The engine's child process, which both modules share. It does one job at a time."""

import functools
import logging
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import slicer

from sapct.pipeline.graph import GRAPH
from sapct.settings import Settings
from sapct.settings.text import to_toml
from sapct.synthesis.methods import Method
from SAPPseudoCTLib.interpreter import PYTHON_SETTING, enginePython, otherPython, packagesFolder, slicersPython
from SAPPseudoCTLib.job import EngineError, Job, NotInstalledError
from SAPPseudoCTLib.packages import DEFAULT, ELASTIX, PACKAGES
from SAPPseudoCTLib.process import Child, Event
from SAPPseudoCTLib.scene.outbox import Outbox
from SAPPseudoCTLib.workspace import Workspace


class Engine:
    def __init__(self) -> None:
        self.job: Job | None = None
        """The job that is running, or else the last one."""
        self.listeners: list[Callable[[], None]] = []
        self.child: Child | None = None
        self._workspace: Workspace | None = None
        scene = slicer.mrmlScene
        scene.AddObserver(scene.StartCloseEvent, lambda *_: self.close())
        # A scene that is loaded replaces the parameter nodes that the job would write to.
        scene.AddObserver(scene.StartImportEvent, lambda *_: self.cancel())
        slicer.app.connect("aboutToQuit()", self.close)

    @property
    def installed(self) -> bool:
        return self.has(DEFAULT.name)

    def has(self, name: str) -> bool:
        """Whether the "default" or "elastix" packages are installed. Another Python reports its own missing ones."""
        return bool(otherPython()) or packagesFolder(PACKAGES[name]).is_dir()

    def requireRegistration(self, settings: Settings, methods: Iterable[Method]) -> None:
        """Raise `NotInstalledError` if one of the methods would register with an engine that is not installed."""
        registers = any(map(GRAPH["register"].runs_for, methods))
        if registers and settings.registration.engine == "elastix" and not self.has(ELASTIX.name):
            raise NotInstalledError(ELASTIX)

    @property
    def busy(self) -> bool:
        return bool(self.job and not self.job.finished)

    @property
    def folder(self) -> Path:
        """For temporary files. It is removed with the scene."""
        self._workspace = self._workspace or Workspace()
        return self._workspace.path

    def usePython(self, program: str) -> None:
        """Run the engine in another Python, which must have its packages; or, if empty, in Slicer's."""
        if program != otherPython():
            self.cancel()
            self._stop()
            slicer.app.userSettings().setValue(PYTHON_SETTING, program)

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

    def submit(self, title: str, do: str, names: dict[str, str] | None = None, **arguments: Any) -> Job:
        """Start one of the requests of `sapct serve`."""
        if not self.installed:
            raise NotInstalledError(DEFAULT)
        job = self._begin(title)
        job.names = names or {}
        if not self.child:
            self.child = Child(self._onEvent, self._onStopped)
            self.child.start(enginePython(), ["sapct", "serve", str(self.folder)], self.folder)
        if self.child:
            self.child.send({"do": do, **arguments})
        return job

    def command(self, title: str, *arguments: object, names: dict[str, str] | None = None) -> Job:
        """Start a `sapct` command."""
        return self.submit(title, "command", names, arguments=[str(argument) for argument in arguments])

    def settingsOption(self, settings: Settings) -> str:
        """The command-line option that gives these settings."""
        self._requireIdle()
        path = self.folder / "settings.toml"
        path.write_text(to_toml(settings), encoding="utf-8")
        return f"--settings={path}"

    def outbox(self) -> Outbox:
        """Writes nodes as the next job's input files. Refused during a job, whose files it would overwrite."""
        self._requireIdle()
        return Outbox(self.folder)

    def _requireIdle(self) -> None:
        if self.job and self.busy:
            raise EngineError(f"Wait for “{self.job.title}” to end, or cancel it.")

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

    def _begin(self, title: str) -> Job:
        self._requireIdle()
        self.job = Job(title, lambda: self.child.waitForOutput() if self.child else None)
        self._notify()
        return self.job

    def _onEvent(self, event: Event) -> None:
        job, kind = self.job, event["event"]
        if not job or job.finished:
            return
        if kind == "progress":
            job.stage, job.done, job.total = event["stage"], event["done"], event["total"]
        elif kind == "text":
            logging.info(event["text"])
        elif kind == "finding" or (kind == "done" and "report" not in event):
            job.notes.append(event["message"])
        elif kind == "error":
            job.fail(event["message"])
        elif kind == "end":
            self._end(job.error)
        elif kind == "step":
            try:
                job.onStep(event)
            except Exception as error:
                # Qt would swallow this, and the job would pass for a success.
                logging.exception("A result could not be loaded")
                job.fail(f"A result could not be loaded: {error}")
        self._notify()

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

    def _end(self, error: str) -> None:
        if job := self.job:
            job.error = error
            try:
                job.finish()
            except Exception as failure:
                logging.exception("A job could not be completed")
                job.fail(str(failure))
        self._notify()

    def _stop(self) -> None:
        if self.child:
            self.child.kill()
        self.child = None

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()


@functools.cache
def sharedEngine() -> Engine:
    return Engine()
