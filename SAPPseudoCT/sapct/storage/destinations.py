"""Where a command may write: never into a library, and never over its own inputs. Needs only the standard library."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sapct.errors import InputError

MANIFEST, LIBRARY_FORMAT = "manifest.json", "sapct-library"
Inputs = Iterable[Path | str | None]
"""The files that a command reads. None stands for one that was not given."""


def is_library(folder: Path) -> bool:
    """Other programs write a `manifest.json` too, so its content decides."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        return (folder / MANIFEST).is_file() and json.loads((folder / MANIFEST).read_bytes())[
            "format"
        ] == LIBRARY_FORMAT
    return False


def check_outside_library(path: Path) -> None:
    """A library is shared, and must not come to hold a patient's results."""
    real = Path(os.path.realpath(path))
    for folder in (real, *real.parents):
        if is_library(folder):
            raise InputError(f"{path} is inside the library {folder}; choose a place outside it")


def check_not_input(path: Path, inputs: Inputs) -> None:
    """Files are compared, not names, so that links and other spellings are found."""
    if not path.exists():
        return
    for source in filter(None, inputs):
        if Path(source).exists() and path.samefile(source):
            raise InputError(f"{path} is an input of this command, and would be lost; write elsewhere, or use a copy")


def check_output_file(path: Path, inputs: Inputs, overwrite: bool, companion: Path | None = None) -> None:
    """Raise `InputError` unless a command may write the file that the user named, and its `companion`.

    The user did not name the companion, so `overwrite` covers it only where it belongs to an earlier `path`.
    """
    inputs = list(inputs)
    for file in filter(None, (path, companion)):
        check_outside_library(file)
        check_not_input(file, inputs)
        if not os.path.lexists(file):
            continue
        if file.exists() and not file.is_file():
            raise InputError(f"{file} exists and is not a file; choose another name")
        if not os.path.lexists(path):
            raise InputError(f"{file} exists, and writing {path.name} would replace it; choose another name")
        if not overwrite:
            raise InputError(f"{file} exists; choose another name, or use --overwrite")
