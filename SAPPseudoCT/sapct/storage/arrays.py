"""Named arrays in a `.npz` file. Nothing in such a file is executed."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sapct.errors import InputError
from sapct.image import Array
from sapct.storage.atomic import replacing

DAMAGED = (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, MemoryError, BadZipFile, zlib.error)
"""What reading a missing or damaged file may raise."""


def read_arrays(path: Path, most_bytes: float = np.inf) -> dict[str, Array]:
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > most_bytes:
            raise ValueError(f"{path} is too large")
        return {name: np.asarray(values) for name, values in archive.items()}


def write_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    try:
        with replacing(path) as temporary:
            np.savez(temporary, **arrays)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error
