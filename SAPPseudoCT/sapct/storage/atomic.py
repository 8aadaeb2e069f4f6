"""Writing that leaves either the old file or the whole new one."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WRITTEN = ".written.json"
"""In a folder of results: what was asked for, and the hash of each file."""
UNFINISHED = r"\.[0-9a-f]{8}-"
"""The pattern in front of the name of a file that is being written, or that a kill left."""


def remove_unfinished(folder: Path) -> None:
    """Delete the files that a kill left in a folder. Nobody else may be writing to it."""
    for path in folder.glob(".*"):
        if re.match(UNFINISHED, path.name) and path.is_file():
            path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling with the same suffixes, which takes the place of `path` if the block succeeds.

    The sibling may be made a folder, provided that `path` does not exist yet.
    """
    temporary = path.with_name(f".{secrets.token_hex(4)}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if error.filename in (temporary, str(temporary)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        else:
            temporary.unlink(missing_ok=True)
