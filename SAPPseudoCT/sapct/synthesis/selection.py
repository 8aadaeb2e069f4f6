"""The atlas selection matrix and the composite image (SAP paper, section 2.3.2)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sapct.image import AIR_HU, Array
from sapct.numerics.filters import box_mean
from sapct.preprocess.scan import Scan
from sapct.registration.similarity import LocalCorrelation
from sapct.settings.sections import Selection
from sapct.storage.stage_cache import storable
from sapct.synthesis.warped import WarpedAtlas


@storable
@dataclass(frozen=True, eq=False)
class Composite:
    """`asm` is k where the k-th atlas fits best and 0 where none has a vote. The rest is that atlas's."""

    asm: Array
    mr: Array
    ct: Array
    lungs: Array


def select_atlases(target: Scan, atlases: Iterable[WarpedAtlas], settings: Selection) -> Composite:
    """LNCC, clipped at 0 and averaged in an axial window; the highest wins."""
    grid, body = target.mr.grid, target.body.array
    lncc = LocalCorrelation(target.mr, settings.lncc_sigma_mm)
    window = settings.window_mm / grid.voxel_mm * (0, 1, 1)
    best = np.full(grid.shape, -1, np.float32)
    chosen = Composite(
        asm=np.zeros(grid.shape, np.uint16),
        mr=np.zeros(grid.shape, np.float32),
        ct=np.full(grid.shape, AIR_HU, np.float32),
        lungs=np.zeros(grid.shape, bool),
    )
    for number, atlas in enumerate(atlases, 1):
        votes = atlas.votes & body
        score = box_mean(np.maximum(lncc(atlas.mr), 0) * votes, window)
        wins = votes & (score > best)
        np.copyto(best, score, where=wins)
        np.copyto(chosen.asm, number, where=wins)
        np.copyto(chosen.mr, atlas.mr, where=wins)
        np.copyto(chosen.ct, atlas.ct, where=wins)
        np.copyto(chosen.lungs, atlas.lungs, where=wins)
    return chosen
