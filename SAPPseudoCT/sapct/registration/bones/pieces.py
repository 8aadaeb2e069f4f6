"""Splitting a CT's skeleton into pieces that move as one.

Bones touch at the CT's resolution, so they cannot be told apart by connection. The skeleton is cut into fragments along
its least dense surfaces. These are joined again, by the densest links first, for as long as one motion fits both.
"""

import numpy as np
from scipy import ndimage

from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import basins, components
from sapct.registration.bones.motion import Pairs

_FRAGMENT_MM = 20.0
_MOST_MISS_MM = 1.5
_JOINT_HU, _SMALLEST_PIECE_ML = 250.0, 10.0


def fragments(ct: Image, region: Array) -> Array:
    """Labels from 1 within `region`: one for each basin around the densest voxel of a 20 mm cube."""
    voxel = ct.grid.voxel_mm
    smooth, where = blur(ct.array, 1 / voxel), np.argwhere(region)
    parts = components(region)[0][region]
    cubes = (where * voxel / _FRAGMENT_MM).astype(int)
    keys = np.ravel_multi_index((parts, *cubes.T), (parts.max() + 1, *cubes.max(0) + 1))
    by_density = np.argsort(-smooth[region], kind="stable")
    peaks = where[by_density[np.unique(keys[by_density], return_index=True)[1]]]
    markers = np.zeros(region.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return basins(smooth, markers, region)


def pieces(ct: Image, labels: Array, sums: dict[int, Pairs], voxel_ml: float) -> list[list[int]]:
    """The fragments of each piece. `sums` has those in view, with a pair of points for each `voxel_ml`."""
    piece_of = {label: label for label in sums}
    members, sums = {label: [label] for label in sums}, dict(sums)
    for hu, *pair in _links(ct.array, labels):
        one, other = (piece_of.get(label, 0) for label in pair)
        if not (one and other) or one == other:
            continue
        smaller_ml = min(sums[one].count, sums[other].count) * voxel_ml
        if hu < _JOINT_HU and smaller_ml > _SMALLEST_PIECE_ML:
            continue
        motion = (sums[one] + sums[other]).motion()
        # The deformable alignment errs most on small things.
        allowed_mm = _MOST_MISS_MM * (1 if smaller_ml > _SMALLEST_PIECE_ML else 2)
        if max(sums[one].miss_mm(motion), sums[other].miss_mm(motion)) < allowed_mm:
            sums[one] = sums[one] + sums.pop(other)
            piece_of |= dict.fromkeys(members[other], one)
            members[one] += members.pop(other)
    return list(members.values())


def _links(hu: Array, labels: Array) -> list[tuple[float, int, int]]:
    """For each two fragments that touch, the highest HU at which they do; the densest first."""
    count, keys, heights = int(labels.max()) + 1, [], []
    for axis in range(3):
        own, values = np.moveaxis(labels, axis, 0), np.moveaxis(hu, axis, 0)
        touch = (own[1:] != own[:-1]) & (own[1:] > 0) & (own[:-1] > 0)
        low, high = np.sort([own[1:][touch], own[:-1][touch]], axis=0).astype(np.int64)
        keys.append(low * count + high)
        heights.append(np.minimum(values[1:][touch], values[:-1][touch]))
    pairs, which = np.unique(np.concatenate(keys), return_inverse=True)
    highest = ndimage.maximum(np.concatenate(heights), which, np.arange(len(pairs))) if len(pairs) else []
    return sorted(((top, *divmod(int(pair), count)) for top, pair in zip(highest, pairs, strict=True)), reverse=True)
