"""Which atlases, in which pose, are worth a full registration. They are chosen region by region, from rough fits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.library.atlas import Atlas
from sapct.numerics.masks import bounding_box, dilate
from sapct.preprocess.lungs import between_and_below
from sapct.registration.fast.levels import coarser
from sapct.registration.fast.rough import likeliest
from sapct.synthesis.covering import choose
from sapct.synthesis.supply import AtlasSupply, Candidate
from sapct.synthesis.warped import WarpedAtlas, WarpedAtlases, warp_atlas

_BONE_WEIGHT, _DICE_WEIGHT = 0.25, 0.5
_BONE_REGION_MM, _LITTLE_BONE = 12.0, 0.01
_BELOW_LUNGS_MM = 200.0  # liver, spleen and stomach
_BESIDE_BONE_MM, _BONE_HU = 6.0, 200.0


def chosen_atlases(
    supply: AtlasSupply, *, search: bool = True, expected_bone: Callable[[], Array | None] = lambda: None
) -> tuple[WarpedAtlases, tuple[Finding, ...]]:
    """The atlases and mirror images that serve the target best, warped onto it, and findings on those that failed.

    `expected_bone` gives the probability of bone from the MR alone, if there is a network. It tells the right turn
    of a cropped limb much better than the MR's likeness does.
    """
    candidates, grid = supply.candidates(search=search), supply.scan.mr.grid
    merits = np.array([one.fit.lncc for one in candidates], np.float32)
    turns = np.array([one.fit.warp.pose.quarter_turns for one in candidates])
    if (bone := expected_bone()) is None:
        turn = likeliest([one.fit for one in candidates]).warp.pose.quarter_turns
    else:
        local, dice = _bone_agreement(supply, candidates, Image(bone, grid))
        fits = merits.mean(1) + _DICE_WEIGHT * dice
        turn = max(set(turns), key=lambda one: np.sort(fits[turns == one])[-3:].mean())
        merits += _BONE_WEIGHT * local
    # A patient lies in only one way. But an atlas may lie in another, and then it fits in no other turn.
    posed = {one.entry.id for one, own in zip(candidates, turns, strict=True) if own == turn}
    rows = np.flatnonzero((turns == turn) | [one.entry.id not in posed for one in candidates])
    kept, dropped = supply.refined(
        [candidates[rows[row]] for row in choose(merits[rows], max(supply.settings.plus.atlases, 1))]
    )

    def warped(index: int) -> WarpedAtlas:
        entry, warp = kept[index]
        atlas = supply.library.load(entry)
        if warp.pose.mirrored and entry.lung_volume_ml:
            atlas = replace(atlas, covered=atlas.covered.like(atlas.covered.array & ~viscera(atlas)))
        return warp_atlas(atlas, warp, grid)

    # The fusion looks at each atlas once, so keeping them would only cost memory.
    return WarpedAtlases([entry.alias for entry, _ in kept], warped, keep=False), dropped


def _bone_agreement(supply: AtlasSupply, candidates: Sequence[Candidate], expected: Image) -> tuple[Array, Array]:
    """For each candidate: from −1 to 1 in each region, 0 where neither has bone; and the soft Dice where it reaches."""
    expected, by_region = coarser(expected, supply.registrar.rough.voxel_mm), supply.registrar.rough.by_region

    @lru_cache(1)
    def bone_of(atlas_id: str) -> Image:
        return coarser(supply.bone_of(supply.library.entry(atlas_id)), supply.registrar.rough.voxel_mm)

    local, dice = [], []
    for entry, fit in candidates:
        own = fit.warp.apply(bone_of(entry.id), expected.grid).array
        both, either = own * expected.array, (own * own + expected.array * expected.array) / 2
        gain, total = (by_region(expected.like(values), _BONE_REGION_MM) for values in (2 * both - either, either))
        local.append(gain / (total + _LITTLE_BONE))
        dice.append(both.sum() / (either.sum() + 1))
    return np.array(local), np.array(dice)


def viscera(atlas: Atlas) -> Array:
    """Where a mirrored atlas has no vote: the heart, lungs and upper abdomen, which are not symmetric.

    That is the space between and below the lungs, without the bones around it.
    """
    lungs = atlas.scan.lungs
    region = between_and_below(lungs, _BELOW_LUNGS_MM)
    heights = bounding_box(region)[0]
    region[heights] &= ~dilate(atlas.ct.array[heights] > _BONE_HU, _BESIDE_BONE_MM, lungs.grid.voxel_mm)
    return region | lungs.array
