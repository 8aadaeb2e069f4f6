"""The warped atlases as one CT, each weighted by its local correlation with the target."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.resampling import regrid
from sapct.registration.fast.levels import coarser
from sapct.registration.similarity import LocalCorrelation
from sapct.synthesis.warped import WarpedAtlas

GAS_HU = -500.0
_VOXEL_MM = 4.0  # the weights are smooth, so they are worked out on a coarse grid
_LNCC_MM, _NEAR_MM, _WIDE_MM = 9.0, 5.0, 15.0
_SHARPNESS = 20.0
_BONE_RAMP_HU = (40.0, 240.0)


@dataclass(frozen=True, eq=False)
class Fused:
    """Weighted means over the atlases that have a vote, and 0 where none has."""

    ct: Array
    bone: Array
    """The share of the atlases that have bone."""
    fit: Array
    """Their LNCC with the target."""
    asm: Array
    """The number of the atlas with the highest weight, from 1."""
    gas: Array
    """Where any atlas has air outside its lungs."""
    lungs: Array
    """Where any has lung."""


def bone_share(hu: Array) -> Array:
    """From 0 in soft tissue to 1 in bone, by partial volume."""
    low, high = _BONE_RAMP_HU
    return np.clip((hu - np.float32(low)) / np.float32(high - low), 0, 1)


def fuse(mr: Image, atlases: Iterable[WarpedAtlas]) -> Fused:
    """An atlas weighs exp(20 · LNCC), with the LNCC smoothed over 5 and over 15 mm.

    The atlases pass through one at a time, so memory does not grow with their count.
    """
    coarse, shape = coarser(mr, _VOXEL_MM), mr.grid.shape
    lncc, voxel = LocalCorrelation(coarse, _LNCC_MM), coarse.grid.voxel_mm
    total, best, ct, bone, fit = (np.zeros(shape, np.float32) for _ in range(5))
    asm, gas, lungs = np.zeros(shape, np.uint16), np.zeros(shape, bool), np.zeros(shape, bool)
    for number, atlas in enumerate(atlases, 1):
        local = lncc(coarser(mr.like(atlas.mr), _VOXEL_MM).array) * coarser(mr.like(atlas.votes), _VOXEL_MM).array
        smooth = regrid(coarse.like((blur(local, _NEAR_MM / voxel) + blur(local, _WIDE_MM / voxel)) / 2), mr.grid).array
        for z in np.flatnonzero(atlas.votes.any((1, 2))):  # a plane's temporaries stay in the cache
            weight = np.exp(np.float32(_SHARPNESS) * smooth[z]) * atlas.votes[z]
            np.copyto(asm[z], number, where=weight > best[z])
            np.maximum(best[z], weight, out=best[z])
            total[z] += weight
            ct[z] += weight * atlas.ct[z]
            bone[z] += weight * bone_share(atlas.ct[z])
            fit[z] += weight * smooth[z]
            gas[z] |= atlas.votes[z] & ~atlas.lungs[z] & (atlas.ct[z] < GAS_HU)
        lungs |= atlas.lungs
    np.maximum(total, np.float32(1e-20), out=total)
    for sums in (ct, bone, fit):
        sums /= total
    return Fused(ct, bone, fit, asm, gas, lungs)
