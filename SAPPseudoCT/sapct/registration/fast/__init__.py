"""The fast engine: a search over poses, discrete searches from coarse to fine, then continuous refinement."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sapct.image import Image
from sapct.numerics.effort import is_large
from sapct.numerics.masks import bounding_box
from sapct.preprocess.signal import SOFT_TISSUE
from sapct.registration.fast.levels import coarser
from sapct.registration.fast.refine import Refinement
from sapct.registration.fast.search import Search
from sapct.registration.warp import Warp
from sapct.settings.sections import Registration

_FAT = 2.5  # in soft-tissue signals; how much brighter fat gets depends on the scanner, not on anatomy
_MARGIN_MM = 12.0


class SearchLevel(NamedTuple):
    voxel_mm: float
    node_mm: float
    reach_mm: float
    stiffness: float


class RefinementLevel(NamedTuple):
    voxel_mm: float
    node_mm: float
    steps: int
    stiffness: float


def prepare(target: Image, settings: Registration) -> Callable[[Image, Warp], Warp]:
    """The function that refines an atlas's rough fit to this target."""
    stiff = settings.stiffness
    searches = [SearchLevel(5, 15, 15, 3 * stiff), SearchLevel(3, 12, 6, 3 * stiff)]
    refinements = [RefinementLevel(4, 8, 4, stiff), RefinementLevel(2, 4.5, 4, stiff / 2)]
    if is_large(target.grid):
        searches, refinements[1] = searches[:1], RefinementLevel(3, 6, 4, stiff / 2)
    deform = Deformation(cropped(unit_scale(target)), searches, refinements)
    return lambda atlas, rough: deform(unit_scale(atlas), rough)


def unit_scale(mr: Image) -> Image:
    """A preprocessed MR with soft tissue at 1."""
    scaled = np.multiply(mr.array, np.float32(1 / SOFT_TISSUE), dtype=np.float32)
    return mr.like(np.minimum(scaled, np.float32(_FAT), out=scaled))


class Deformation:
    """The levels of a deformable registration to one fixed image."""

    def __init__(self, fixed: Image, searches: Sequence[SearchLevel], refinements: Sequence[RefinementLevel]) -> None:
        self._searches = [(mm, Search(coarser(fixed, mm), *values)) for mm, *values in searches]
        self._refinements = [
            (level.voxel_mm, Refinement(coarser(fixed, level.voxel_mm), *level[1:])) for level in refinements
        ]

    def __call__(self, moving: Image, warp: Warp) -> Warp:
        """`warp`, improved level by level, and free of folds."""
        scale = warp.pose.scale
        for voxel_mm, search in self._searches:
            warp = search(coarser(moving, voxel_mm / scale), warp).unfolded()
        for voxel_mm, refine in self._refinements:
            warp = refine(coarser(moving, voxel_mm / scale), warp)
        return warp.unfolded()


def cropped(image: Image) -> Image:
    """The image cropped to the patient, with a margin."""
    tissue = image.array > 0.5
    return image.cropped(bounding_box(tissue, _MARGIN_MM / image.grid.voxel_mm)) if tissue.any() else image
