"""Stage results on disk, named by a hash of all that they depend on."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from sapct.findings import Finding
from sapct.image import Array, Grid, Image
from sapct.storage.arrays import DAMAGED, read_arrays, write_arrays
from sapct.storage.destinations import check_outside_library
from sapct.storage.hashes import digest
from sapct.storage.stage_folder import limit_bytes, trim
from sapct.version import code_hash

_SLACK = 0.02
_PACKED_BYTES = 2**16

# The only classes that a stored file can instantiate.
_RECORDS: dict[str, type] = {kind.__name__: kind for kind in (Finding, Grid, Image)}


def storable[Record: type](kind: Record) -> Record:
    """Allow a dataclass in stage results. Its fields may be arrays, tuples, dicts, JSON values or such classes."""
    _RECORDS[kind.__name__] = kind
    return kind


class StageCache:
    """A folder of `.npz` files, of limited size. Without a folder nothing is stored."""

    def __init__(self, folder: Path | None) -> None:
        if folder:
            check_outside_library(folder)
        self.folder = folder
        self._unchecked_bytes = np.inf

    def result[Result](self, name: str, key: Any, compute: Callable[[], Result]) -> tuple[Result, bool]:
        """The result, and whether it was stored already. A damaged file is computed again."""
        if self.folder is None:
            return compute(), False
        path = self.folder / f"{name}-{digest(code_hash(), key)[:32]}.npz"
        with suppress(*DAMAGED):
            arrays = read_arrays(path)
            found = _decode(json.loads(str(arrays["layout"])), arrays)
            with suppress(OSError):
                os.utime(path)
            return found, True
        result = compute()
        parts: dict[str, Any] = {}
        layout = json.dumps(_encode(result, parts))
        self.folder.mkdir(parents=True, exist_ok=True)
        write_arrays({"layout": layout, **parts}, path)
        # A study stores thousands of stages, so the folder is not measured after each.
        self._unchecked_bytes += len(layout) + sum(part.nbytes for part in parts.values())
        limit = limit_bytes(self.folder)
        if self._unchecked_bytes > _SLACK * limit:
            self._unchecked_bytes = 0
            trim(self.folder, (1 - 2 * _SLACK) * limit)
        return result, False


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        name = f"array{len(arrays)}"
        if value.nbytes < _PACKED_BYTES:
            arrays[name] = value
            return ["array", name]
        arrays[name] = _packed(value)
        return ["packed", [name, value.dtype.str, value.shape]]
    if type(value) in _RECORDS.values():
        content = [getattr(value, entry.name) for entry in fields(value) if entry.compare]  # not an image's header
        return [type(value).__name__, [_encode(part, arrays) for part in content]]
    if isinstance(value, tuple):
        return ["tuple", [_encode(part, arrays) for part in value]]
    if isinstance(value, dict):
        return ["dict", {name: _encode(part, arrays) for name, part in value.items()}]
    return ["json", value]


def _decode(layout: Any, arrays: Any) -> Any:
    kind, content = layout
    if kind in ("array", "json"):
        return arrays[content] if kind == "array" else content
    if kind == "packed":
        return _unpacked(arrays[content[0]], np.dtype(content[1]), content[2])
    if kind == "dict":
        return {name: _decode(part, arrays) for name, part in content.items()}
    parts = [_decode(part, arrays) for part in content]
    return tuple(parts) if kind == "tuple" else _RECORDS[kind](*parts)


def _packed(values: Array) -> Array:
    """Deflated, with the values' first bytes together, then their second: so a smooth image packs much better."""
    planes = values.ravel().view(np.uint8).reshape(-1, values.itemsize).T
    return np.frombuffer(isal_zlib.compress(np.ascontiguousarray(planes).data, 1), np.uint8)


def _unpacked(packed: Array, dtype: np.dtype[Any], shape: list[int]) -> Array:
    planes = np.frombuffer(isal_zlib.decompress(packed.data), np.uint8).reshape(dtype.itemsize, -1)
    return np.stack(list(planes), -1).view(dtype).reshape(shape)
