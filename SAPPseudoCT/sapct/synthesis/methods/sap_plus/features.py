"""What the corrector sees of a voxel: values of several volumes at and around it.

Distances are in steps, the voxel size of the library, so that a target with other voxels is seen at the same scale.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sapct.image import Array
from sapct.numerics.filters import blur
from sapct.numerics.parallel import kernel, split
from sapct.preprocess.scan import Scan
from sapct.synthesis.methods.sap_plus.fusion import Fused, relative, squashed

UNIT = 4096
"""Features are whole numbers, with this for 1."""
IN_PHASE, OPPOSED, WATER_FAT = range(3)
"""How much of a Dixon scan there is. Each includes those before it."""

Offset = tuple[int, ...]
_HERE: list[Offset] = [(0, 0, 0)]
_CUBE: list[Offset] = list(itertools.product((-1, 0, 1), repeat=3))


def _star(reach: int) -> list[Offset]:
    return [tuple(sign * reach * (axis == one) for one in range(3)) for axis in range(3) for sign in (-1, 1)]


def _corners(reach: int) -> list[Offset]:
    return list(itertools.product((-reach, reach), repeat=3))


class Volume(NamedTuple):
    offsets: list[Offset]
    is_signal: bool = False
    """Whether it scales with the MR's gain."""
    needs: int = IN_PHASE


_VOLUMES = {
    "mr": Volume(_CUBE + _star(2) + _corners(2), True),
    "mr near": Volume(_HERE + _star(3) + _corners(3), True),
    "mr far": Volume(_HERE + _star(7), True),
    "darkness": Volume(_HERE + _star(2)),
    "texture": Volume(_HERE),
    "body": Volume(_HERE),
    "depth": Volume(_HERE),
    "lungs": Volume(_HERE),
    "ct": Volume(_HERE + _star(1)),
    "bone": Volume(_HERE + _star(1) + _corners(1)),
    "bone near": Volume(_HERE + _star(3)),
    "plain ct": Volume(_HERE),
    "plain bone": Volume(_HERE + _star(2)),
    "spread": Volume(_HERE),
    "fit": Volume(_HERE),
    "votes": Volume(_HERE),
    "misfit": Volume(_HERE + _star(1)),
    "misfit near": Volume(_HERE),
    "opposed": Volume(_HERE + _star(1), needs=OPPOSED),
    "has opposed": Volume(_HERE, needs=OPPOSED),
    "fat": Volume(_CUBE, True, WATER_FAT),
    "fat near": Volume(_HERE + _star(3), True, WATER_FAT),
    "fat fraction": Volume(_HERE, needs=WATER_FAT),
    "has fat": Volume(_HERE, needs=WATER_FAT),
}


class Layout:
    """The order of the features for a library with this much of a Dixon scan."""

    def __init__(self, dixon: int) -> None:
        self.dixon = dixon
        self.names = [name for name, volume in _VOLUMES.items() if volume.needs <= dixon]
        self.taps = [(slot, *at) for slot, name in enumerate(self.names) for at in _VOLUMES[name].offsets]
        volumes = [_VOLUMES[self.names[tap[0]]] for tap in self.taps]
        self.is_signal = np.array([volume.is_signal for volume in volumes])
        self.needs = np.array([volume.needs for volume in volumes])

    def mirrors(self) -> Array:
        """[mirror, feature]: the orders in which the 16 mirror images of an upright patient would show the features."""
        place = {tap: index for index, tap in enumerate(self.taps)}
        return np.array(
            [
                [place[slot, z * a, (x if turned else y) * b, (y if turned else x) * c] for slot, z, y, x in self.taps]
                for a, b, c, turned in itertools.product((1, -1), (1, -1), (1, -1), (False, True))
            ]
        )


def dixon_of(scan: Scan) -> int:
    return WATER_FAT if scan.water and scan.fat else OPPOSED if scan.opposed_ratio else IN_PHASE


class VoxelFeatures:
    """Of one target. A Dixon channel that it lacks reads 0, as it sometimes did in training."""

    def __init__(self, scan: Scan, unit: float, fused: Fused, step_mm: Array, layout: Layout, dixon: int) -> None:
        self._shape = scan.mr.grid.shape
        step = step_mm / scan.mr.grid.voxel_mm
        taps = np.array(layout.taps)
        offsets = (np.sign(taps[:, 1:]) * np.maximum(np.rint(np.abs(taps[:, 1:]) * step), 1)).astype(np.int64)
        self._border = np.abs(offsets).max(0)
        self._stack = np.zeros((len(layout.names), *(self._shape + 2 * self._border)), np.int16)
        for name, values in _volumes(scan, unit, fused, step, dixon):
            plane_count, slot = self._stack.shape[1], self._stack[layout.names.index(name)]
            split(_keep, plane_count, np.ascontiguousarray(values, np.float32), self._border, slot)
        self._strides = np.array(self._stack.strides) // self._stack.itemsize
        self._taps = (np.column_stack([taps[:, 0], offsets + self._border]) @ self._strides).astype(np.uint64)

    def at(self, voxels: Array, dtype: type) -> Array:
        """[voxel, feature], for flat indices into the target's grid."""
        places = (self._strides[1:] @ np.array(np.unravel_index(voxels, self._shape))).astype(np.uint64)
        out: Array = np.empty((len(voxels), len(self._taps)), dtype)
        _gather(self._stack.ravel(), places, self._taps, out)
        return out


def _volumes(scan: Scan, unit: float, fused: Fused, step: Array, dixon: int) -> Iterator[tuple[str, Array]]:
    """One at a time, since together they would fill the memory."""
    mr = relative(scan.mr.array, np.float32(1 / unit))
    near = blur(mr, 1.5 * step)
    yield from (("mr", mr), ("mr near", near))
    yield "mr far", blur(mr, 4 * step)
    yield "darkness", blur(np.clip(1.5 - 2 * mr, 0, 1), step)
    yield "texture", 2 * blur(np.abs(mr - near), 1.5 * step)
    yield "body", blur(scan.body.array, step)
    yield "depth", blur(scan.body.array, 5 * step)
    yield "lungs", blur(scan.lungs.array, step)
    yield "ct", squashed(fused.ct)
    yield from (("bone", fused.bone), ("plain ct", fused.plain_ct), ("plain bone", fused.plain_bone))
    yield "bone near", blur(fused.bone, 1.5 * step)
    yield "spread", fused.spread
    yield "fit", np.log1p(fused.fit) / 4
    # Training has few atlases for each patient, so more must not look different.
    yield "votes", np.minimum(fused.votes, 3) / 3
    misfit = (mr - fused.mr) * (fused.votes > 0)
    yield "misfit", misfit
    yield "misfit near", blur(misfit, 1.5 * step)
    if dixon == IN_PHASE:
        return
    fraction, ones = scan.fat_fraction, np.ones_like(mr)
    yield "has opposed", ones
    if fraction is not None:
        yield "opposed", np.abs(2 * fraction - 1)
    elif scan.opposed_ratio:
        yield "opposed", scan.opposed_ratio.array
    if dixon == WATER_FAT and fraction is not None:
        fat = mr * fraction
        yield from (("has fat", ones), ("fat fraction", fraction), ("fat", fat))
        yield "fat near", blur(fat, 1.5 * step)


@kernel
def _keep(start: int, stop: int, values: Array, border: Array, out: Array) -> None:
    """As whole numbers, with the edge continued into the border."""
    depth, rows, columns = values.shape
    for z in range(start, stop):
        for y in range(out.shape[1]):
            source = values[min(max(z - border[0], 0), depth - 1), min(max(y - border[1], 0), rows - 1)]
            row = out[z, y, border[2] :]
            for x in range(columns):
                row[x] = np.int16(min(max(source[x], np.float32(-7)), np.float32(7)) * np.float32(UNIT))
            out[z, y, : border[2]], row[columns:] = row[0], row[columns - 1]


@kernel
def _gather(stack: Array, places: Array, taps: Array, out: Array) -> None:
    for voxel in range(len(places)):
        for tap in range(len(taps)):
            out[voxel, tap] = stack[places[voxel] + taps[tap]]
