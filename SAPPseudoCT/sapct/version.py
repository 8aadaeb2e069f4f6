"""The version, stated once, and a hash of the code itself."""

import hashlib
from functools import cache
from pathlib import Path

__version__ = "0.1.0"


@cache
def code_hash() -> str:
    """The SHA-256 of the engine's source, so that changed code is never served the results of the old."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
