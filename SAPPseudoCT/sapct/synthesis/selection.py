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
    """The best atlas's MR, CT and lungs at each voxel.

    `asm` is that atlas's number, from 1; 0 where none has a vote.
    """

    asm: Array
    mr: Array
    ct: Array
    lungs: Array


def select_atlases(target: Scan, atlases: Iterable[WarpedAtlas], settings: Selection) -> Composite:
    """Choose the best atlas at each voxel: the atlas selection matrix (SAP paper, section 2.3.2).

    Each atlas's LNCC with the target is clipped at 0 and averaged in an axial window; the highest wins.

    Args:
        target: The preprocessed target, with its masks.
        atlases: The atlases, warped onto the target's grid.
        settings: The `selection` section of the settings.

    Returns:
        The selection matrix, and the MR, CT (HU) and lung mask that are composed of the chosen atlases.

    Example:
        >>> from sapct.registration import Registrar
        >>> from sapct.synthesis.warped import warp_atlas
        >>> library, settings = sapct.Library("library"), sapct.Settings()
        >>> target, *atlases = (library.load(entry) for entry in library.entries())
        >>> register = Registrar(target.scan.mr, settings.registration)
        >>> warped = [warp_atlas(atlas, register(atlas.scan.mr), target.scan.mr.grid) for atlas in atlases]
        >>> np.unique(select_atlases(target.scan, warped, settings.selection).asm).tolist()
        [0, 1, 2]
    """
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
