"""Moving a CT's bones onto the same patient's MR of another day, each piece rigidly."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from sapct.image import AIR_HU, Array, Grid, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import dilate
from sapct.preprocess.scan import Scan
from sapct.registration.bones.fitting import BoneFitter
from sapct.registration.bones.motion import Pairs, indices_at, moved, places
from sapct.registration.bones.pieces import fragments, pieces
from sapct.registration.fast import unit_scale
from sapct.registration.warp import Warp

_AROUND_MM = 5.0
_SEAM_MM = 2.0
_NEAREST, _LARGEST = 2, 2
_EDGE_HU, _EDGE_HU_PER_MM = (0.0, 600.0), 50.0


@dataclass(frozen=True, eq=False)
class MovedBones:
    """All on the MR's grid."""

    hu: Array
    """The CT's values in and right around the bones; air elsewhere."""
    inside: Array
    """The bones with their marrow."""
    fit: Array
    """How well the bone fits the MR there, as a correlation; NaN where there is none, or it cannot be judged."""
    pieces: Array
    """A label from 1 for each rigid piece."""
    growth: float = 0.0
    """By what share of their length the deformable alignment finds the bones larger in the MR."""


def move_bones(scan: Scan, ct: Image, skeleton: Array, warp: Warp) -> MovedBones:
    """`skeleton` is a mask on the upright grid of `ct`, and `warp` the deformable alignment from the MR to it."""
    grid, voxel = scan.mr.grid, ct.grid.voxel_mm
    bones = MovedBones(
        np.full(grid.shape, AIR_HU, np.float32),
        np.zeros(grid.shape, bool),
        np.full(grid.shape, np.nan, np.float32),
        np.zeros(grid.shape, np.int32),
    )
    if not skeleton.any():
        return bones
    labels = fragments(ct, dilate(skeleton, max(_AROUND_MM, voxel.max()), voxel))
    voxels = {int(label): np.transpose(at) for label, at in ndimage.value_indices(labels, ignore_value=0).items()}
    sums, air = _pairs(warp, grid, ct, labels), scan.lungs.array | ~scan.body.array
    fitter = BoneFitter(unit_scale(scan.mr), air, ct, skeleton)
    centres = {label: voxels[label].mean(0) for label in sums}
    done: list[tuple[Array, Array]] = []
    # Linear interpolation would thicken every cortex.
    spline = ndimage.spline_filter(ct.array, output=np.float32, mode="nearest")
    claims = np.zeros(grid.shape, np.float32)
    for number, members in enumerate(sorted(pieces(ct, labels, sums, grid.voxel_ml), key=len, reverse=True), 1):
        own = np.concatenate([voxels[label] for label in members])
        middles = np.array([centres[label] for label in members])
        start = reduce(add, map(sums.__getitem__, members)).motion()
        motion = fitter.best(own, [start, *_likely_motions(middles * voxel, done)])
        done.append((middles * voxel, motion))
        fits = np.full(labels.max() + 1, np.nan, np.float32)
        fits[members] = fitter.fits(own, motion, middles)
        at, source = _reach(own, motion, ct.grid, grid)
        low = own.min(0)
        box = tuple(slice(a, b + 1) for a, b in zip(low, own.max(0), strict=True))
        mine = np.isin(labels[box], members)
        # Where pieces meet, the one with more bone there wins.
        claim = _at(mine * (0.1 + blur(mine & skeleton[box], _SEAM_MM / voxel)), source - low[:, None], 1, "constant")
        wins = claim > claims[at]
        at, source = tuple(index[wins] for index in at), source[:, wins]
        claims[at], bones.pieces[at] = claim[wins], number
        bones.hu[at] = ndimage.map_coordinates(spline, source, mode="nearest", prefilter=False)
        bones.inside[at] = _at(skeleton.view(np.uint8), source) >= 0.5
        bones.fit[at] = fits[_at(labels, source, 0).astype(int)]
    scales = [one.scale for one in sums.values() if one.scale > 0]
    return replace(bones, growth=float(np.median(scales)) - 1) if scales else bones


def _likely_motions(points: Array, done: list[tuple[Array, Array]]) -> list[Array]:
    """Those of the nearest and of the largest pieces so far, since the diaphragm drags the warp, and with it ribs."""
    order = np.argsort([cdist(others, points).min() for others, _ in done])
    return [done[n][1] for n in sorted({*order[:_NEAREST], *range(len(done))[:_LARGEST]})]


def _pairs(warp: Warp, grid: Grid, ct: Image, labels: Array) -> dict[int, Pairs]:
    """For each fragment in view, its points and where the warp finds them in the MR."""
    at = np.nonzero(warp.apply(ct.like(labels > 0), grid).array > 0.5)
    targets = places(np.transpose(at), grid)
    sources = targets + np.stack([_at(part, indices_at(targets, warp.grid)) for part in warp.array], 1)
    bone = np.clip(warp.pull(ct.array[None], ct.grid, grid)[0][0], *_EDGE_HU)
    slopes = np.stack([ndimage.sobel(bone, axis)[at] / (32 * mm) for axis, mm in enumerate(grid.voxel_mm)], 1)
    slopes /= np.hypot(np.linalg.norm(slopes, axis=1, keepdims=True), _EDGE_HU_PER_MM)
    groups = ndimage.value_indices(_at(labels, indices_at(sources, ct.grid), 0).astype(int), ignore_value=0)
    return {int(label): Pairs.of(sources[rows], targets[rows], slopes[rows]) for label, (rows,) in groups.items()}


def _reach(voxels: Array, motion: Array, source: Grid, grid: Grid) -> tuple[tuple[Array, ...], Array]:
    """The MR's voxels in the box around a moved piece, and their indices in the CT."""
    there = indices_at(moved(motion, places(voxels, source)), grid)
    low = np.clip(np.floor(there.min(1)) - 1, 0, grid.shape).astype(int)
    high = np.clip(np.ceil(there.max(1)) + 2, low, grid.shape).astype(int)
    at = np.indices(high - low).reshape(3, -1) + low[:, None]
    return tuple(at), indices_at(moved(np.linalg.inv(motion), places(at.T, grid)), source)


def _at(values: Array, indices: Array, order: int = 1, mode: str = "nearest") -> Array:
    return ndimage.map_coordinates(values, indices, np.float32, order, "grid-constant" if mode == "constant" else mode)
