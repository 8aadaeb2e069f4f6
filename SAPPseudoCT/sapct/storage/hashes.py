"""SHA-256 of files, images and plain values, which is how results are known to be the same."""

import hashlib
import json
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sapct.image import Array, Image

_END_BYTES, _SMALL_BYTES = 2**16, 2**20
_PLAIN_GZIP = b"\x1f\x8b\x08\x00"  # no extra field, as files of several members have


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def quick_hash(path: Path) -> str:
    """Of a large gzip file, a hash of its two ends alone: they hold the length and the checksum of all its content."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        start = stream.read(_END_BYTES)
        if size <= _SMALL_BYTES or not start.startswith(_PLAIN_GZIP):
            return file_hash(path)
        stream.seek(size - _END_BYTES)
        return hashlib.sha256(start + stream.read() + str(size).encode()).hexdigest()


def digest(*parts: Any) -> str:
    """The SHA-256 of any images, dataclasses and JSON values."""
    return hashlib.sha256(json.dumps(parts, default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, Image):
        return value.grid, str(value.array.dtype), hashlib.sha256(np.ascontiguousarray(value.array).data).hexdigest()
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise TypeError(f"no digest for {type(value).__name__}")


def unordered_hash(values: Array) -> str:
    """A hash of an image's values that ignores their order, so that a copy in another orientation is recognised."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    return digest(bits.size, int(bits.sum(dtype=np.uint64)), int(np.bitwise_xor.reduce(bits, None)))
