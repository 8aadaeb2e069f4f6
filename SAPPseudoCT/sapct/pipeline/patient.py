"""A patient's images, as a run or a library is given them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sapct.errors import InputError
from sapct.files.dixon import CHANNELS, read_dixon
from sapct.files.images import read_activity, read_mask, read_suv
from sapct.files.limits import check_size
from sapct.files.seeds import read_seeds
from sapct.findings import Finding, Point
from sapct.image import Image
from sapct.numerics.parallel import each
from sapct.storage.hashes import digest, file_hash

Source = Path | str | Sequence[Path | str] | None
"""A file or folder or, for an MR channel, one for each station."""

_SAME_VIEW = 0.9
_SMALLEST_VIEW_MM = 20.0
_NOT_INPUTS = ("paths", "findings")
_READERS: dict[str, Callable[[Path], Any]] = {
    "pet": read_suv,
    "nac_pet": read_activity,
    "lung_seeds": read_seeds,
    "body_mask": read_mask,
    "lung_mask": read_mask,
}


@dataclass(frozen=True, eq=False)
class Patient:
    """A patient's images on their own grids. A mask that is given takes the place of the one that would be found."""

    mr: Image
    water: Image | None = None
    fat: Image | None = None
    out_phase: Image | None = None
    pet: Image | None = None
    body_mask: Image | None = None
    lung_mask: Image | None = None
    lung_seeds: Sequence[Point] = ()
    paths: dict[str, Path] = field(default_factory=dict)
    """Where each came from, for messages and the run's record; for several stations, the first one's folder."""
    findings: tuple[Finding, ...] = ()
    """What was done to the images as they were read."""
    nac_pet: Image | None = None
    """A PET without attenuation correction, in any unit. Its outline completes what the MR cuts off."""

    def __post_init__(self) -> None:
        grid = self.mr.grid
        check_size(grid.size, grid.spacing, self.name("mr"))
        if grid.extent.max() < _SMALLEST_VIEW_MM:
            raise InputError(f"{self.name('mr')} is only {grid.extent.max():.2g} mm long; is its voxel size in metres?")
        view = grid.with_spacing(grid.extent / 10)
        for role in ("water", "fat", "out_phase"):
            channel = getattr(self, role)
            if channel and channel.field_of_view(view)[self.mr.field_of_view(view)].mean() < _SAME_VIEW:
                raise InputError(f"{self.name(role)} does not show the same region as {self.name('mr')}")
        for role in ("body_mask", "lung_mask"):
            if (mask := getattr(self, role)) and not mask.field_of_view(view).any():
                raise InputError(f"{self.name(role)} lies outside {self.name('mr')}")

    @classmethod
    def read(cls, mr: Source = None, **others: Source) -> "Patient":
        """From files, named as the fields are. Water and fat together can stand in for `mr`."""
        files = {
            role: [Path(source)] if isinstance(source, Path | str) else list(map(Path, source))
            for role, source in {"mr": mr, **others}.items()
            if source
        }
        read: dict[str, Any] = {role: _READERS[role](*files[role]) for role in files if role not in CHANNELS}
        channels, findings = read_dixon({role: files[role] for role in files if role in CHANNELS})
        read |= channels
        paths = {role: given[0] if len(given) == 1 else given[0].parent for role, given in files.items()}
        return cls(**read, paths=paths, findings=findings)

    def name(self, role: str) -> str:
        """A Dixon channel that was not given apart came with another one."""
        sources = (role, *CHANNELS) if role in CHANNELS else (role,)
        return str(next((self.paths[source] for source in sources if source in self.paths), role))

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Of the content of each input that is given."""
        given = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.name not in _NOT_INPUTS}
        roles = [role for role, value in given.items() if value]
        return dict(zip(roles, each(lambda role: digest(given[role]), roles), strict=True))

    @cached_property
    def mr_sha256(self) -> str:
        """Of the MR's values in any order, so that a copy in another format or orientation is known."""
        bits = np.asarray(self.mr.array, np.float32).view(np.uint32)
        return digest(bits.size, int(bits.sum(dtype=np.uint64)), int(np.bitwise_xor.reduce(bits, None)))

    def record(self) -> dict[str, dict[str, str]]:
        """Each input's file name and hash; for a DICOM folder or an image in memory, the hash of its content."""
        paths = {role: self.paths.get(role) for role in self.hashes}
        return {
            role: {
                "name": path.name if path else role,
                "sha256": file_hash(path) if path and path.is_file() else self.hashes[role],
            }
            for role, path in paths.items()
        }
