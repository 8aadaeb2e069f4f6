"""The largest inputs that are accepted. Only the standard library is needed to check them."""

import math
from collections.abc import Sequence
from pathlib import Path

from sapct.errors import InputError

MOST_VOXELS = 1_000_000_000
LONGEST_SIDE_MM = 3000.0
MOST_ATLASES = 1000


def check_size(size: Sequence[int], spacing: Sequence[float], path: Path | str) -> None:
    """Raise `InputError` for an implausibly large volume. Call it on the header, before any voxel is read."""
    if math.prod(size) > MOST_VOXELS:
        raise InputError(f"{path} has {' × '.join(map(str, size))} voxels; the limit is {MOST_VOXELS:,}")
    for count, step in zip(size, spacing, strict=True):
        if not 0 < count * step <= LONGEST_SIDE_MM:
            raise InputError(
                f"{path} is {count * step:.0f} mm long by its header; the limit is {LONGEST_SIDE_MM:.0f} mm. "
                "Check its voxel size"
            )


def check_atlas_count(count: int, path: Path | str) -> None:
    if count > MOST_ATLASES:
        raise InputError(f"{path} has {count:,} patients; the limit for a library is {MOST_ATLASES:,}")
