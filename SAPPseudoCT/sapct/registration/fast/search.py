"""Discrete displacement search: a cost for every shift of every control point, then regularisation."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.parallel import kernel, split
from sapct.registration.fast.agreement import agreed_shifts
from sapct.registration.fast.descriptors import OUTSIDE, describe
from sapct.registration.fast.levels import cells
from sapct.registration.warp import Warp

# Nine voxels stand for a cell: a Latin square in its thirds, so that each row along each axis has one.
_THIRDS = np.array([(a, b, (a + b) % 3) for a in range(3) for b in range(3)])
_OUTSIDE_CAP = 19  # bits; where the moving image has no data, no mismatch costs more
_SMOOTH = 0.6


class Search:
    """One level of the search, with all that depends only on the fixed image.

    `stiffness` is the cost, in differing bits a voxel, of neighbours whose shifts differ by their own distance.
    """

    def __init__(self, fixed: Image, node_mm: float, reach_mm: float, stiffness: float) -> None:
        grid = fixed.grid
        self._nodes, self._stride = cells(grid, node_mm)
        self._finer = cells(grid, node_mm / 2)[0]
        self._reach = np.maximum(np.round(reach_mm / grid.voxel_mm), 1).astype(np.int64)
        self._around = grid.centred(np.array(grid.size) + 2 * self._reach[::-1], grid.spacing, grid.centre)
        self._penalties = len(_THIRDS) * stiffness * grid.voxel_mm / self._nodes.voxel_mm[:, None]
        self._offsets = (2 * _THIRDS + 1) * self._stride // 6
        self._width = self._nodes.shape[2] + 2 * self._reach[2] // self._stride[2] + 1
        phases = self._phases(describe(fixed.array), self._nodes.shape[1])
        self._words = np.stack(
            [phases[z :: self._stride[0], y, x][: self._nodes.shape[0]] for z, y, x in self._offsets], 1
        )

    def __call__(self, moving: Image, warp: Warp) -> Warp:
        """`warp`, improved by shifts of whole voxels."""
        (warped,), inside = warp.pull(moving.array[None], moving.grid, self._around)
        words = describe(warped)
        np.bitwise_or(words, OUTSIDE, out=words, where=~inside)
        phases = self._phases(words, self._nodes.shape[1] + 2 * self._reach[1] // self._stride[1] + 2)
        labels = tuple((2 * self._reach + 1).tolist())
        cost = np.empty((*labels, *self._nodes.shape), np.int16)
        split(
            _costs, len(self._words), self._words, phases, self._offsets, self._stride, self._width, _OUTSIDE_CAP, cost
        )
        best = np.unravel_index(agreed_shifts(cost, self._penalties), labels)
        shifts = [(i - reach) * mm for i, reach, mm in zip(best, self._reach, self._around.voxel_mm, strict=True)]
        return warp.after(Warp(np.stack([blur(shift, _SMOOTH) for shift in shifts]), self._nodes).on(self._finer))

    def _phases(self, words: Array, rows: int) -> Array:
        """[z, y in its cell, x in its cell, cell]: the same voxel of all cells of a plane lies side by side."""
        planes = self._nodes.shape[0] * self._stride[0] + 2 * self._reach[0]
        out = np.empty((planes, self._stride[1], self._stride[2], rows * self._width), np.int64)
        split(_deal, planes, words, self._width, out)
        return out


@kernel
def _deal(start: int, stop: int, words: Array, width: int, out: Array) -> None:
    depth, height, columns = words.shape
    _, along_y, along_x, size = out.shape
    for z in range(start, stop):
        for y in range(size // width * along_y):
            row = words[min(z, depth - 1), min(y, height - 1)]
            for phase in range(along_x):
                target = out[z, y % along_y, phase, y // along_y * width :]
                for i in range(width):
                    target[i] = row[np.uint64(min(i * along_x + phase, columns - 1))]


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@kernel
def _costs(
    start: int, stop: int, fixed: Array, moving: Array, offsets: Array, stride: Array, width: int, cap: int, cost: Array
) -> None:
    """The differing bits of each cell's samples, for each shift: cost[dz, dy, dx, z, y, x]."""
    along_z, along_y, along_x, _, rows, columns = cost.shape
    total = np.empty(rows * width, np.int64)
    for k in range(start, stop):
        for dz in range(along_z):
            for dy in range(along_y):
                for dx in range(along_x):
                    total[:] = 0
                    for sample in range(len(offsets)):
                        z, y, x = (
                            k * stride[0] + offsets[sample, 0] + dz,
                            offsets[sample, 1] + dy,
                            offsets[sample, 2] + dx,
                        )
                        here = fixed[k, sample]
                        there = moving[z, y % stride[1], x % stride[2], y // stride[1] * width + x // stride[2] :]
                        for i in range(len(total)):
                            bits = _count_bits(here[i] ^ there[i])
                            total[i] += min(bits, cap) if there[i] < 0 else bits
                    for j in range(rows):
                        row = total[j * width :]
                        for i in range(columns):
                            cost[dz, dy, dx, k, j, i] = row[i]
