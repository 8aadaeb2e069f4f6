"""Console output: progress bars and messages for a person, or JSON lines for a program."""

import json
import sys
from typing import Any

from sapct.findings import KINDS


class Console:
    def __init__(self, mode: str) -> None:
        self._mode = ("bar" if sys.stderr.isatty() else "none") if mode == "auto" else mode
        self._bar: Any = None

    def progress(self, stage: str, done: int, total: int) -> None:
        if self._mode == "json":
            self._emit("progress", stage=stage, done=done, total=total)
        elif self._mode == "bar" and total:
            from tqdm import tqdm

            if self._bar is None or self._bar.desc.strip() != stage:
                self._close()
                layout = "{desc} {bar:30} {n}/{total} {elapsed}"
                self._bar = tqdm(desc=f"{stage:12}", total=total, bar_format=layout, mininterval=0)
            self._bar.total = total
            self._bar.update(done - self._bar.n)
            if done == total:
                self._close()

    def finding(self, kind: str, message: str, position: Any = None) -> None:
        self._say(
            "finding", f"{KINDS[kind].severity.title()}: {message}", kind=kind, message=message, position=position
        )

    def verdict(self, text: str, verdict: dict[str, Any]) -> None:
        self._say("verdict", text, **verdict)

    def patient(self, text: str, row: dict[str, Any]) -> None:
        self._say("patient", text, **row)

    def done(self, message: str, **details: Any) -> None:
        self._say("done", message, message=message, **details)

    def error(self, message: str) -> None:
        self._close()
        if self._mode == "json":
            self._emit("error", message=message)
        print(f"sapct: {message}", file=sys.stderr, flush=True)

    def _say(self, event: str, text: str, /, **details: Any) -> None:
        self._close()
        if self._mode == "json":
            self._emit(event, **details)
        else:
            print(text)

    def _emit(self, event: str, **details: Any) -> None:
        print(json.dumps({"event": event, **details}), flush=True)

    def _close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
