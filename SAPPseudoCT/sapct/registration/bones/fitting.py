"""Fitting one piece of a CT's skeleton rigidly to the MR, and judging the fit.

The MR near the piece is modelled as a sum of the CT's soft tissue and marrow, each with a signal of its own, since
marrow may be as dark as muscle or as bright as fat. Cortex has no signal.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage, optimize
from scipy.spatial import KDTree

from sapct.image import AIR_HU, Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import dilate, distance
from sapct.registration.alignment import as_mr
from sapct.registration.bones.motion import effects, indices_at, moved, places, small_motion

_MARROW_HU = (100.0, 900.0)  # from no mineral to no marrow
_DEEP_MM = (1.5, 5.0)
_BLUR_MM = 0.8
_MOST_POINTS, _LEAST_POINTS, _STEPS = 4000, 30, 10
_OUTLIER = 0.4  # in muscle signals
_HOLD = 4.0  # the cost of leaving the start by a millimetre, in squared muscle signals
_JUDGED_MM = 18.0
_AIRY_HU, _SOLID_HU, _DOUBT = -500.0, -200.0, 0.02


class BoneFitter:
    """`mr` has muscle at 1, and `air` is its mask of lungs and surroundings. `skeleton` is on the grid of `ct`."""

    def __init__(self, mr: Image, air: Array, ct: Image, skeleton: Array) -> None:
        self._air, self._is_solid = air.view(np.uint8), ct.array > _SOLID_HU
        self._mr, self._grid = mr, ct.grid
        drawn, voxel = as_mr(ct).array, ct.grid.voxel_mm
        # At the lungs' edge, tissue with some air has the HU of fat, but not its signal.
        edge = dilate(ct.array < _AIRY_HU, 1.5 * voxel.max(), voxel)
        drawn[edge] = np.minimum(drawn[edge], 1 - ct.array[edge] / AIR_HU)
        marrow = np.interp(ct.array, _MARROW_HU, (1, 0)).astype(np.float32)
        # A thin cortex is hardly denser than the marrow under it, yet dark in the MR. So deep marrow has its own part.
        depth = distance(~skeleton, _DEEP_MM[1], voxel) - voxel.min() / 2
        deep = np.interp(depth, _DEEP_MM, (0, 1)).astype(np.float32)
        parts = drawn * ~skeleton, marrow * skeleton, marrow * deep, np.maximum(drawn - 1, 0) * skeleton
        self._parts = [blur(part, _BLUR_MM / voxel) for part in parts]

    def _fitted(self, voxels: Array, start: Array) -> Array:
        """The motion from the CT to the MR, for a piece's voxel indices, by robust Gauss–Newton steps from `start`."""
        points, parts = self._seen(voxels, start)
        if len(points) < _LEAST_POINTS:
            return start
        centre, origins, motion = points.mean(0), points, start
        moves = effects(points - centre)
        stiffness = np.einsum("npa,nqa->pq", moves, moves) / len(points) * _HOLD
        total = np.zeros(6)
        for _ in range(_STEPS):
            signal = self._signal(points)
            model, used = _modelled(parts, signal)
            slopes = np.stack([self._signal(points + step) - self._signal(points - step) for step in np.eye(3)], 1) / 2
            root = 1 / np.sqrt(1 + np.square((model - signal) / _OUTLIER))
            design = np.column_stack([np.einsum("npa,na->np", moves, slopes), used]) * root[:, None]
            matrix, pull = design.T @ design, design.T @ ((model - signal) * root)
            matrix[:6, :6] += stiffness
            pull[:6] -= stiffness @ total
            total += np.linalg.lstsq(matrix, pull, rcond=None)[0][:6]
            motion = small_motion(total, centre)
            points = moved(motion, origins)
        return motion @ start

    def best(self, voxels: Array, starts: Sequence[Array]) -> Array:
        """The best of the motions that are `fitted` from these starts. The first has the benefit of the doubt."""
        voxels = voxels[np.random.default_rng(0).permutation(len(voxels))[:_MOST_POINTS]]
        motions = [self._fitted(voxels, start) for start in starts]
        if len(motions) == 1:
            return motions[0]
        # The lungs' edge slides along the ribs with every breath, so it must not decide.
        voxels = voxels[self._is_solid[tuple(voxels.T)]]
        scores = np.array([self._score(voxels, motion) for motion in motions])
        return motions[int(np.argmax(scores - _DOUBT * (np.arange(len(scores)) > 0)))]

    def _score(self, voxels: Array, motion: Array) -> float:
        points, parts = self._seen(voxels, motion)
        solid = ndimage.map_coordinates(self._air, indices_at(points, self._mr.grid), order=0, mode="nearest") == 0
        if solid.sum() < max(_LEAST_POINTS, len(voxels) / 4):
            return 0.0
        signal = self._signal(points[solid])
        return _correlation(_modelled(parts[solid], signal)[0], signal)

    def fits(self, voxels: Array, motion: Array, centres: Array) -> Array:
        """The correlation of the model and the MR around these voxels of the CT; NaN out of view."""
        points, parts = self._seen(voxels, motion)
        found = np.full(len(centres), np.nan)
        if len(points) >= _LEAST_POINTS:
            signal = self._signal(points)
            model = _modelled(parts, signal)[0]
            for n, near in enumerate(
                KDTree(points).query_ball_point(moved(motion, places(centres, self._grid)), _JUDGED_MM)
            ):
                if len(near) >= _LEAST_POINTS:
                    found[n] = _correlation(model[near], signal[near])
        return found

    def _seen(self, voxels: Array, motion: Array) -> tuple[Array, Array]:
        """The places in the MR of the voxels that it shows, and the model's parts there."""
        points, grid = moved(motion, places(voxels, self._grid)), self._mr.grid
        indices = indices_at(points, grid).T
        seen = ((indices >= 0) & (indices <= np.array(grid.shape) - 1)).all(1)
        return points[seen], np.stack([part[tuple(voxels[seen].T)] for part in self._parts], 1).astype(float)

    def _signal(self, points: Array) -> Array:
        return ndimage.map_coordinates(self._mr.array, indices_at(points, self._mr.grid), np.float64, 1, "nearest")


def _correlation(one: Array, other: Array) -> float:
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-6))


def _modelled(parts: Array, signal: Array) -> tuple[Array, Array]:
    """The best sum of a constant and the parts, none of them negative; and the columns that it uses."""
    weights = optimize.nnls(parts - parts.mean(0), signal - signal.mean())[0]
    model = parts @ weights
    return model - model.mean() + signal.mean(), np.column_stack([parts[:, weights > 0], np.ones(len(parts))])
