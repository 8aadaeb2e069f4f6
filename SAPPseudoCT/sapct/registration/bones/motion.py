"""Rigid motions, as 4 × 4 matrices on (z, y, x, 1) in millimetres, from pairs of points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sapct.image import Array, Grid

_SLIDING = 0.1
_STEPS = 2


def places(indices: Array, grid: Grid) -> Array:
    """The positions [point, (z, y, x)] of indices of an upright grid."""
    return indices * grid.voxel_mm + grid.origin[::-1]


def indices_at(points: Array, grid: Grid) -> Array:
    """The inverse of `places`, as [(z, y, x), point]."""
    return ((points - grid.origin[::-1]) / grid.voxel_mm).T


def moved(motion: Array, points: Array) -> Array:
    return points @ motion[:3, :3].T + motion[:3, 3]


def small_motion(change: Array, centre: Array) -> Array:
    """A turn about `centre` by the rotation vector `change[:3]`, and a shift by `change[3:]`."""
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(change[:3]).as_matrix()
    motion[:3, 3] = centre - motion[:3, :3] @ centre + change[3:]
    return motion


def effects(offsets: Array) -> Array:
    """[point, change, axis]: how each part of a `small_motion` moves points at these offsets from its centre."""
    turns = np.cross(np.eye(3), offsets[:, None])
    return np.concatenate([turns, np.broadcast_to(np.eye(3), turns.shape)], axis=1)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Sums over pairs of a source and a target point, from which their rigid motion follows.

    A distance counts mostly across the bone's surface: along a shaft and around it, a deformable alignment slides.
    """

    moments: Array
    """The products of (source, 1, target)."""
    squares: Array
    """The sum of squared distances, as a quadratic form of a motion's first three rows and 1."""
    weight: float

    @classmethod
    def of(cls, sources: Array, targets: Array, slopes: Array) -> Pairs:
        """`slopes` are the CT's gradients at the targets, no longer than 1."""
        rows = np.column_stack([sources, np.ones(len(sources)), targets])
        directions = np.concatenate([slopes[:, None], np.tile(_SLIDING * np.eye(3), (len(rows), 1, 1))], axis=1)
        terms = (directions[..., None] * rows[:, None, None, :4]).reshape(-1, 12)
        terms = np.column_stack([terms, -(directions * targets[:, None]).sum(2).ravel()])
        return cls(rows.T @ rows, terms.T @ terms, float(np.square(directions).sum()))

    def __add__(self, other: Pairs) -> Pairs:
        return Pairs(self.moments + other.moments, self.squares + other.squares, self.weight + other.weight)

    @property
    def count(self) -> float:
        return float(self.moments[3, 3])

    @property
    def scale(self) -> float:
        """The size of the targets' cloud over that of the sources'; NaN if they are too few or lie in a plane."""
        spread = self.moments / self.count - np.outer(self.moments[3], self.moments[3]) / self.count**2
        before, after = np.linalg.det(spread[:3, :3]), np.linalg.det(spread[4:, 4:])
        return float((after / before) ** (1 / 6)) if min(before, after) > 1 else np.nan

    def miss_mm(self, motion: Array) -> float:
        """The root mean square distance between the moved sources and their targets."""
        vector = np.append(motion[:3], 1)
        return float(np.sqrt(max(vector @ self.squares @ vector / self.weight, 0)))

    def motion(self) -> Array:
        """That of the least `miss_mm`, by Gauss–Newton steps from Kabsch's solution for plain distances."""
        source, target = self.moments[3, :3] / self.count, self.moments[3, 4:] / self.count
        left, _, right = np.linalg.svd(self.moments[4:, :3] - self.count * np.outer(target, source))
        left[:, 2] *= np.linalg.det(left @ right)
        motion = np.eye(4)
        motion[:3, :3] = left @ right
        motion[:3, 3] = target - motion[:3, :3] @ source
        for _ in range(_STEPS):
            columns = effects(motion[:3].T - np.outer(motion[3], target))
            columns[:3, 3:] = 0  # a shift does not turn the axes
            slopes = columns.transpose(1, 2, 0).reshape(6, 12)
            pull = slopes @ self.squares[:12] @ np.append(motion[:3], 1)
            change = np.linalg.lstsq(slopes @ self.squares[:12, :12] @ slopes.T, -pull, rcond=1e-9)[0]
            motion = small_motion(change, target) @ motion
        return motion
