"""Atlases warped onto the target's grid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sapct.image import Array, Grid
from sapct.library.atlas import Atlas
from sapct.numerics.keeper import Keeper
from sapct.numerics.parallel import each
from sapct.registration.warp import Warp

_MEMORY_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class WarpedAtlas:
    """Arrays on the target's grid. The atlas has a vote only where `votes` is set."""

    id: str
    mr: Array
    ct: Array
    votes: Array
    lungs: Array
    whole_lung_ml: float | None = None
    """The lung volume in the atlas's own MR, before any warp; None if the lungs are truncated or absent."""
    fat_fraction: Callable[[], Array | None] = lambda: None
    """Gives the warped fat fraction. It is read on demand, since only one method uses it."""


def warp_atlas(atlas: Atlas, warp: Warp, grid: Grid) -> WarpedAtlas:
    scan = atlas.scan
    # Lung lies within the covered body, so one layer holds both: a half is the edge of one, and 1.5 of the other.
    regions = np.add(atlas.covered.array, scan.lungs.array & atlas.covered.array, dtype=np.float32)
    (mr, ct, regions), inside = warp.pull(np.stack([scan.mr.array, atlas.ct.array, regions]), scan.mr.grid, grid)
    return WarpedAtlas(atlas.id, mr, ct, inside & (regions >= 0.5), inside & (regions >= 1.5), scan.whole_lung_ml)


class WarpedAtlases(Sequence[WarpedAtlas]):
    """Warps each atlas when it is asked for, and keeps as many as fit in a fixed amount of memory."""

    def __init__(self, ids: Sequence[str], make: Callable[[int], WarpedAtlas], keep: bool = True) -> None:
        self.ids, self._count, self._make = ids, len(ids), make
        self._kept = Keeper[WarpedAtlas](_MEMORY_BYTES * keep, lambda atlas: 4 * atlas.mr.nbytes)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> WarpedAtlas:  # type: ignore[override]
        index = range(self._count)[index]
        return self._kept.get(index, lambda: self._make(index))

    def __iter__(self) -> Iterator[WarpedAtlas]:
        return each(self.__getitem__, range(self._count))
