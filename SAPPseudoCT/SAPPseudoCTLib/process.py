"""A Python child process that speaks JSON lines."""

import contextlib
import json
import logging
import os
import signal
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

import qt

from SAPPseudoCTLib.interpreter import Interpreter
from SAPPseudoCTLib.job import Event


class Child:
    """One child process. `onExit` receives an empty string after a clean exit, and otherwise the cause."""

    def __init__(self, onEvent: Callable[[Event], None], onExit: Callable[[str], None]) -> None:
        self.pid: int | None = None
        self._onEvent, self._onExit = onEvent, onExit
        self._lastWords: deque[str] = deque(maxlen=40)
        self._process = qt.QProcess()
        self._slots: dict[str, Callable[..., None]] = {
            "readyReadStandardOutput()": self._read,
            "readyReadStandardError()": self._readErrors,
            "finished(int,QProcess::ExitStatus)": self._finished,
            "errorOccurred(QProcess::ProcessError)": self._failed,
        }
        for name, slot in self._slots.items():
            self._process.connect(name, slot)

    def start(self, python: Interpreter, arguments: Sequence[str], temporary: Path) -> None:
        """The child's own temporary files go into `temporary`, since a killed process cannot remove them."""
        environment = python.environment()
        # Slicer's ITK plug-ins crash any other ITK that loads them.
        environment.remove("ITK_AUTOLOAD_PATH")
        environment.insert("PYTHONUTF8", "1")
        environment.insert("TMPDIR", str(temporary))
        self._process.setProcessEnvironment(environment)
        self._process.start(python.program, [str(Path(__file__).with_name("child.py")), python.packages, *arguments])

    def send(self, request: Event) -> None:
        self._process.write(qt.QByteArray(json.dumps(request).encode() + b"\n"))

    def waitForOutput(self) -> None:
        """Block until the child says something or ends."""
        self._process.waitForReadyRead(-1)

    def kill(self) -> None:
        """End the process. No callback follows."""
        self._release()
        self._onEvent = lambda event: None
        self._process.waitForReadyRead(0)
        self._read()
        if self.pid:
            with contextlib.suppress(OSError):
                os.kill(self.pid, signal.SIGTERM)
            self._process.waitForFinished(1000)
        self._process.kill()
        self._process.waitForFinished(1000)

    def _read(self) -> None:
        while self._process.canReadLine():
            line = self._process.readLine().data().decode(errors="replace")
            if not line.startswith('{"event"'):
                self._onEvent({"event": "text", "text": line.strip()})
            elif (event := json.loads(line))["event"] == "started":
                self.pid = event["pid"]
            else:
                self._onEvent(event)

    def _readErrors(self) -> None:
        text = self._process.readAllStandardError().data().decode(errors="replace")
        self._lastWords.extend(line for line in text.splitlines() if line.strip())

    def _finished(self, code: int, status: int) -> None:
        self.pid = None
        self._release()
        if code == 0 and status == qt.QProcess.NormalExit:
            self._onExit("")
            return
        logging.error("The child process ended with code %s:\n%s", code, "\n".join(self._lastWords))
        # Python and pip end with the cause. The launcher reports a kill in words of its own.
        causes = [line for line in self._lastWords if "Error" in line or line.startswith("ERROR")]
        self._onExit(causes[-1] if causes else "it crashed or was killed, perhaps for lack of memory")

    def _failed(self, error: int) -> None:
        if error == qt.QProcess.FailedToStart:
            self._release()
            self._onExit(f"{self._process.program()} could not be started")

    def _release(self) -> None:
        for name, slot in self._slots.items():
            self._process.disconnect(name, slot)
        # Qt may be inside one of the process's signals, so it must outlive this call.
        qt.QTimer.singleShot(0, lambda: self._process)
