"""Answer requests from 3D Slicer, one JSON object a line on standard input.

{"do": "command", "arguments": [...]} is any sapct command that takes --progress. Any other "do" names a method of
sapct.worker.session.Session, and the rest are its arguments. The answer is JSON lines that end with {"event": "end"}.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from sapct.errors import InputError, explained

_REQUESTS = ("advance", "score", "add", "load", "load_pet", "open", "revise", "correct_pet", "demo")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder for stage results and images")
    parser.set_defaults(progress="json")


def main(args: argparse.Namespace) -> None:
    from sapct import cli
    from sapct.worker.session import Session

    session = Session(args.folder, args.console.progress, lambda step, **facts: _emit("step", step=step, **facts))
    for line in sys.stdin:
        try:
            kind, request = _parsed(line)
            if kind == "command":
                cli.main(_with_progress(request["arguments"]))
            else:
                with explained():
                    getattr(session, kind)(**request)
        except InputError as error:
            args.console.error(str(error))
        _emit("end")


def _with_progress(arguments: list[str]) -> list[str]:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], "--progress", "json", *arguments[end:]]


def _parsed(line: str) -> tuple[str, dict[str, Any]]:
    try:
        request = dict(json.loads(line))
    except (ValueError, TypeError) as error:
        raise InputError(f"a request must be a JSON object: {error}") from error
    kind = request.pop("do", None)
    if kind not in ("command", *_REQUESTS):
        raise InputError(f'"do" must be one of command, {", ".join(_REQUESTS)}, not {kind!r}')
    return kind, request


def _emit(event: str, **details: Any) -> None:
    print(json.dumps({"event": event, **details}), flush=True)
