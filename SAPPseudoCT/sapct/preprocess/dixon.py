"""The Dixon channels beside the in-phase image."""

import numpy as np

from sapct.image import Array, Grid, Image
from sapct.numerics.resampling import onto
from sapct.preprocess.signal import soft_tissue_level, thinned

_SAME_SCALE = (0.75, 1.25)
_SAME_ECHO_SCALE = (0.6, 2.0)  # the echoes decay differently
_HIGHEST_RATIO = 1.5


def water_and_fat(
    in_phase: Image, water: Image | None, fat: Image | None, grid: Grid
) -> tuple[Image, Image] | tuple[None, None]:
    """Both on the working grid, as far as they are determined: in-phase is their sum.

    An opposed-phase magnitude does not say which of the two is the larger, so it cannot stand in for either.
    """
    given = water or fat
    if given is None:
        return None, None
    if water and fat:
        return onto(water, grid), onto(fat, grid)
    known, both = onto(given, grid), onto(in_phase, grid).array
    rest = known.like(np.maximum(both * _scale(known.array, both) - known.array, 0))
    return (known, rest) if water else (rest, known)


def opposed_ratio(in_phase: Image, out_phase: Image, grid: Grid) -> Image:
    """Opposed-phase over in-phase on the working grid. Both are uncorrected, so that their bias cancels."""
    opposed, both = onto(out_phase, grid).array, onto(in_phase, grid).array
    both = both * _scale(opposed, both, _SAME_ECHO_SCALE)
    ratio = np.divide(opposed, both, out=np.ones(grid.shape, np.float32), where=both > 0)
    return Image(np.clip(ratio, 0, _HIGHEST_RATIO), grid)


def _scale(part: Array, whole: Array, usual: tuple[float, float] = _SAME_SCALE) -> np.float32:
    """The scale of `part` relative to `whole`, from the purest water or fat voxels; 1 if it is within `usual`."""
    part, whole = thinned(part), thinned(whole)
    tissue = whole > soft_tissue_level(whole)
    purest = np.quantile(part[tissue] / whole[tissue], 0.98) if tissue.any() else 1
    return np.float32(1 if usual[0] < purest < usual[1] else purest)
