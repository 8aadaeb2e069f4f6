"""The atlases' opinion of each voxel, and how far they agree. Atlases pass through one at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sapct.image import Array, Grid
from sapct.numerics.filters import blur, box_mean
from sapct.numerics.parallel import kernel, split
from sapct.synthesis.corrections import GAS_HU
from sapct.synthesis.warped import WarpedAtlas

_WIDE_VOXELS = 2.8
_NOISE = 0.003  # a smaller squared difference earns no more weight
_SQUASH_TOP, _SQUASH_HU = 1.5, 250.0
_GAS, _LUNG = 1, 2


@dataclass(frozen=True, eq=False)
class Fused:
    """Means over the atlases that have a vote, and 0 where none has.

    `ct`, `mr` and `bone` weigh each atlas by how well its MR matches close by. The plain means do not, so they hold
    what is usual at a place even where the target is not.
    """

    votes: Array
    fit: Array
    """The mean weight."""
    ct: Array
    mr: Array
    bone: Array
    plain_ct: Array
    """Squashed."""
    plain_bone: Array
    spread: Array
    """The standard deviation of the squashed CT."""
    gas: Array
    """Where any atlas has air outside its lungs."""
    lungs: Array
    """Where any has lung."""
    asm: Array
    """k where the k-th atlas matches best in the selection window."""


def fuse(mr: Array, unit: float, grid: Grid, atlases: Iterable[WarpedAtlas], window_mm: float) -> Fused:
    """`unit` is the signal of soft tissue. An atlas weighs the inverse square of its local squared difference."""
    sums, seen = np.zeros((8, *mr.shape), np.float32), np.zeros(mr.shape, np.uint8)
    best, asm = np.full(mr.shape, 1e30, np.float32), np.zeros(mr.shape, np.uint16)
    near, wide = np.empty((2, *mr.shape), np.float32)
    scale = np.float32(1 / unit)
    for number, atlas in enumerate(atlases, 1):
        split(_differ, len(mr), mr, atlas.mr, scale, wide)
        blur(blur(wide, 1.0, near), _WIDE_VOXELS, wide)
        split(_add, len(mr), near, wide, atlas.mr, scale, atlas.ct, atlas.votes, atlas.lungs, sums, seen)
        split(_choose, len(mr), box_mean(near, window_mm / grid.voxel_mm * (0, 1, 1)), atlas.votes, number, best, asm)
    votes, weight, ct, fused_mr, bone, plain_ct, plain_bone, square = sums
    sums[2:5] /= np.maximum(weight, np.float32(1e-20))
    count = np.maximum(votes, 1)
    sums[5:] /= count
    weight /= count
    np.sqrt(np.maximum(square - plain_ct * plain_ct, 0), out=square)
    return Fused(votes, weight, ct, fused_mr, bone, plain_ct, plain_bone, square, seen & _GAS > 0, seen >= _LUNG, asm)


def unsquashed(values: Array) -> Array:
    return _SQUASH_HU * values / (_SQUASH_TOP - np.abs(values))


@kernel
def squashed(hu: Any) -> Any:
    """HU on a scale that is fine around soft tissue, and on which air and dense bone are no outliers."""
    return np.float32(_SQUASH_TOP) * hu / (np.abs(hu) + np.float32(_SQUASH_HU))


@kernel
def relative(mr: Array, scale: float | np.float32) -> Array:
    """In soft-tissue signals. Brighter fat says nothing new."""
    return np.minimum(mr * scale, np.float32(4))


@kernel
def _differ(start: int, stop: int, target: Array, atlas: Array, scale: float, out: Array) -> None:
    for z in range(start, stop):
        one, other, row = target[z].ravel(), atlas[z].ravel(), out[z].ravel()
        for i in range(len(row)):
            row[i] = (relative(one[i], scale) - relative(other[i], scale)) ** 2


@kernel
def _add(
    start: int,
    stop: int,
    near: Array,
    wide: Array,
    mr: Array,
    scale: float,
    ct: Array,
    votes: Array,
    lungs: Array,
    sums: Array,
    seen: Array,
) -> None:
    _, rows, columns = mr.shape
    terms = np.empty((8, columns), np.float32)
    for z in range(start, stop):
        for y in range(rows):
            for x in range(columns):
                terms[0, x] = votes[z, y, x]
            if not terms[0].any():
                continue
            for x in range(columns):
                terms[1, x] = terms[0, x] / (near[z, y, x] + np.float32(0.5) * wide[z, y, x] + np.float32(_NOISE)) ** 2
            for x in range(columns):
                terms[2, x] = terms[1, x] * ct[z, y, x]
                terms[3, x] = terms[1, x] * relative(mr[z, y, x], scale)
            for x in range(columns):
                bone = min(max((ct[z, y, x] - np.float32(40)) / np.float32(200), np.float32(0)), np.float32(1))
                terms[4, x], terms[6, x] = terms[1, x] * bone, terms[0, x] * bone
            for x in range(columns):
                value = terms[0, x] * squashed(ct[z, y, x])
                terms[5, x], terms[7, x] = value, value * value
            for term in range(8):
                for x in range(columns):
                    sums[term, z, y, x] += terms[term, x]
            for x in range(columns):
                seen[z, y, x] |= _LUNG if lungs[z, y, x] else _GAS * (votes[z, y, x] & (ct[z, y, x] < GAS_HU))


@kernel
def _choose(start: int, stop: int, misfit: Array, votes: Array, number: int, best: Array, asm: Array) -> None:
    for z in range(start, stop):
        own, has, least, chosen = misfit[z].ravel(), votes[z].ravel(), best[z].ravel(), asm[z].ravel()
        for i in range(len(own)):
            if has[i] and own[i] < least[i]:
                least[i], chosen[i] = own[i], number
