"""The `sapct` command. Each subcommand is a module here with `add_arguments(parser)` and `main(args)`.

`main` may return an exit status. They import the engine only inside `main`, so that help comes at once.
"""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from sapct.cli.console import Console
from sapct.cli.options import BAD_INPUT, INTERRUPTED, chosen_settings
from sapct.errors import InputError, explained
from sapct.version import __version__

COMMANDS = (
    *("demo", "library", "run", "batch", "align", "evaluate", "compare", "validate", "tune"),
    *("mumap", "suv", "export", "correct-pet", "pet-bias", "settings", "findings", "stages", "serve"),
)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows a pipe has the ANSI code page, which lacks μ
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    args = _parser().parse_args(argv)
    args.console = console = Console(args.progress)
    try:
        with explained():
            args.settings = chosen_settings(args)
            return args.main(args) or 0
    except InputError as error:
        console.error(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        console.error("interrupted; the same command goes on from the last finished stage")
        sys.stdout.flush()
        # A normal exit would wait for the worker threads to finish their stage.
        os._exit(INTERRUPTED)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sapct", description="Pseudo-CT and attenuation maps for PET/MR. For research; not a medical device."
    )
    parser.add_argument("--version", action="version", version=f"sapct {__version__}")
    parser.set_defaults(progress="auto", preset="sap", settings_file=None, assignments=[])
    parser.set_defaults(engine=None, kvp=None, tof=None)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=str(module.__doc__).splitlines()[0], description=module.__doc__)
        command.set_defaults(main=module.main)
        module.add_arguments(command)
    return parser
