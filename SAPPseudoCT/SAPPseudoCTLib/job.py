"""One piece of work in the child process."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from SAPPseudoCTLib.packages import DEFAULT, Packages

Event = dict[str, Any]


class EngineError(RuntimeError):
    """The engine refused a job, was cancelled or stopped. The message is meant for the user."""


class NotInstalledError(EngineError):
    """A job needs packages that have not been downloaded."""

    def __init__(self, packages: Packages) -> None:
        name = "" if packages == DEFAULT else f'"{packages.name}"'
        super().__init__(
            f"{packages.user} needs packages that are not installed; call engine.install({name}).wait() once."
        )
        self.packages = packages


@dataclass(eq=False)
class Job:
    title: str
    block: Callable[[], None]
    """Blocks until the child process writes more output."""
    onStep: Callable[[dict[str, Any]], None] = lambda event: None
    names: dict[str, str] = field(default_factory=dict)
    """For each temporary file's path, the node name that replaces it in error messages."""
    owner: object = None
    """The panel that started it, and alone shows what came of it."""
    stage: str = ""
    done: int = 0
    total: int = 0
    notes: list[str] = field(default_factory=list)
    error: str = ""
    cancelled: bool = False
    finished: bool = False
    _next: list[Callable[[], object]] = field(default_factory=list)

    def then(self, action: Callable[[], object]) -> Job:
        """Call `action` if the job succeeds."""
        self._next.append(action)
        return self

    def wait(self) -> None:
        """For scripts: block until the job has ended, and raise `EngineError` unless it succeeded."""
        while not self.finished:
            self.block()
        if self.error:
            raise EngineError(self.error)

    def fail(self, message: str) -> None:
        for path, name in self.names.items():
            message = message.replace(path, name)
        self.error = message

    def finish(self) -> None:
        self.finished = True
        if not self.error:
            for action in self._next:
                action()
