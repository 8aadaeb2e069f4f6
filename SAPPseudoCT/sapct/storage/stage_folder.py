"""The size of a folder of stored stages, and its limit. Only the standard library is needed."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sapct.storage.atomic import UNFINISHED, replacing
from sapct.storage.destinations import check_outside_library

STAGES = "stages"
"""The default folder of stages, in a folder of results."""
GB = 10**9
DEFAULT_LIMIT_GB = 20.0
_LIMIT = "limit.json"
# Nothing else is ever deleted, whatever folder a user names.
_STAGE = re.compile(rf"({UNFINISHED})?[a-z]+-[0-9a-f]{{32}}\.npz")


class Stored(NamedTuple):
    last_used: float
    size: int
    path: Path


def stored(folder: Path) -> list[Stored]:
    """The stage files in a folder, the least recently used first."""
    found = []
    for path in folder.glob("*.npz"):
        # Another process may share the folder.
        with suppress(FileNotFoundError):
            if _STAGE.fullmatch(path.name):
                status = path.stat()
                found.append(Stored(status.st_mtime, status.st_size, path))
    return sorted(found)


def trim(folder: Path, most_bytes: float) -> None:
    files = stored(folder)
    size = sum(one.size for one in files)
    for one in files:
        if size <= most_bytes and most_bytes:
            break
        one.path.unlink(missing_ok=True)
        size -= one.size


def limit_bytes(folder: Path) -> float:
    """A limit that was set on a folder of results before its `stages` existed holds too."""
    for place in (folder, folder.parent) if folder.name == STAGES else (folder,):
        with suppress(OSError, ValueError, KeyError, TypeError):
            return GB * float(json.loads((place / _LIMIT).read_bytes())["gigabytes"])
    return GB * DEFAULT_LIMIT_GB


def set_limit(folder: Path, gigabytes: float) -> None:
    """Set and apply the folder's size limit. It is stored there, so it holds for every command and worker."""
    check_outside_library(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / _LIMIT) as temporary:
        temporary.write_text(json.dumps({"gigabytes": gigabytes}), encoding="utf-8")
    trim(folder, GB * gigabytes)
