"""Jobs for the engine, one at a time, and what it answers. It knows nothing of Qt, or of how the engine is reached."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sapct.pipeline.graph import GRAPH
from sapct.settings import Settings
from sapct.settings.text import to_toml
from sapct.synthesis.methods import Method
from SAPPseudoCTLib.job import EngineError, Event, Job, NotInstalledError
from SAPPseudoCTLib.packages import DEFAULT, ELASTIX
from SAPPseudoCTLib.scene.outbox import Outbox


class Requests(ABC):
    def __init__(self) -> None:
        self.job: Job | None = None
        """The job that is running, or else the last one."""
        self.listeners: list[Callable[[], None]] = []

    @property
    @abstractmethod
    def folder(self) -> Path:
        """For temporary files."""

    @property
    @abstractmethod
    def sampleFolder(self) -> Path: ...

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether the "default" or "elastix" packages are installed."""

    @abstractmethod
    def _send(self, request: Event) -> None: ...

    @abstractmethod
    def _block(self) -> None:
        """Wait for the engine to say more."""

    @property
    def installed(self) -> bool:
        return self.has(DEFAULT.name)

    def requireRegistration(self, settings: Settings, methods: Iterable[Method]) -> None:
        """Raise `NotInstalledError` if one of the methods would register with an engine that is not installed."""
        registers = any(map(GRAPH["register"].runs_for, methods))
        if registers and settings.registration.engine == "elastix" and not self.has(ELASTIX.name):
            raise NotInstalledError(ELASTIX)

    @property
    def busy(self) -> bool:
        return bool(self.job and not self.job.finished)

    def submit(self, title: str, do: str, names: dict[str, str] | None = None, **arguments: Any) -> Job:
        """Start one of the requests of `sapct serve`."""
        if not self.installed:
            raise NotInstalledError(DEFAULT)
        job = self._begin(title)
        job.names = names or {}
        self._send({"do": do, **arguments})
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

    def makeSample(self) -> Job:
        return self.submit("Make the sample data", "demo", out=str(self.sampleFolder))

    def _begin(self, title: str) -> Job:
        self._requireIdle()
        self.job = Job(title, self._block)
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

    def _end(self, error: str) -> None:
        if job := self.job:
            job.error = error
            try:
                job.finish()
            except Exception as failure:
                logging.exception("A job could not be completed")
                job.fail(str(failure))
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()
