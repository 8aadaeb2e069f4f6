"""The largest inputs that are accepted. Only the standard library is needed to import this."""

import math
from collections.abc import Sequence
from pathlib import Path

from sapct.errors import InputError

MOST_VOXELS = 1_000_000_000
LONGEST_SIDE_MM = 3000.0
MOST_ATLASES = 1000

# Bytes for each voxel, beyond the images that are held already. They are a little under the measured peaks, so that
# nothing is refused that would fit.
_TO_READ = 8
TO_CONVERT, TO_EVALUATE = 14, 20
TO_RUN, TO_RUN_WORKING = 10, 20
"""For each voxel of the MR, and for each of the working grid."""
_ALWAYS_FREE = 2**25


def check_dimensions(size: Sequence[int], path: Path) -> None:
    """Raise `InputError` unless an image of this size is one volume."""
    described = " × ".join(map(str, size))
    if max(size[3:], default=1) > 1:
        raise InputError(f"{path} is a {len(size)}-D image ({described}); save the one volume that is meant as 3-D")
    if len(size) < 3 or min(size[:3]) < 2:
        raise InputError(f"{path} is a 2-D image ({described}); a 3-D volume is needed")


def check_size(size: Sequence[int], spacing: Sequence[float], path: Path | str) -> None:
    """Raise `InputError` for a volume that is implausible or too large for memory.

    Call it on the header, before any voxel is read.
    """
    if math.prod(size) > MOST_VOXELS:
        raise InputError(f"{path} has {' × '.join(map(str, size))} voxels; the limit is {MOST_VOXELS:,}")
    for count, step in zip(size, spacing, strict=True):
        if not 0 < count * step <= LONGEST_SIDE_MM:
            raise InputError(
                f"{path} is {count * step:.0f} mm long by its header; the limit is {LONGEST_SIDE_MM:.0f} mm. "
                "Check its voxel size"
            )
    check_memory(_TO_READ * math.prod(size), f"{path}, with {' × '.join(map(str, size))} voxels,")


def check_memory(needed_bytes: int, subject: Path | str) -> None:
    """Refuse work that cannot fit. Linux kills a process that takes too much, and leaves it no time for a message."""
    from sapct.files.memory import free_bytes

    if needed_bytes > _ALWAYS_FREE and needed_bytes > (free := free_bytes()):
        raise InputError(
            f"{subject} needs at least {needed_bytes / 1e9:.2f} GB of memory, and {free / 1e9:.2f} GB are free; "
            "close other programs, allow more, or crop the image"
        ) from MemoryError()


def check_atlas_count(count: int, path: Path | str) -> None:
    if count > MOST_ATLASES:
        raise InputError(f"{path} has {count:,} patients; the limit for a library is {MOST_ATLASES:,}")
