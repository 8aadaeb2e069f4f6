"""Solids as approximate signed distances in millimetres, negative inside.

Each has a bounding box and is evaluated only there, so a body of hundreds of solids costs a few passes over the image.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from sapct.image import Array

FAR = 1000.0


@dataclass(frozen=True)
class Block:
    """Where in the anatomy each voxel of a box lies. Distances are needed only up to `reach` outside a solid."""

    xyz: Array
    reach: float
    # For x, y and z, the least and the greatest value in each plane of voxels across that axis.
    ranges: tuple[Array, ...]

    @classmethod
    def of(cls, xyz: Array, reach: float) -> Block:
        planes = zip(xyz, [(0, 1), (0, 2), (1, 2)], strict=True)
        return cls(xyz, reach, tuple(np.stack([values.min(axes), values.max(axes)]) for values, axes in planes))

    def around(self, shape: Shape, margin: float = 0.0) -> tuple[tuple[slice, ...], Block] | None:
        """The array slices and the part of this block that hold a shape, or None if it lies elsewhere."""
        reach = self.reach + margin
        box = []
        for axis in (2, 1, 0):
            least, greatest = self.ranges[axis]
            (hits,) = ((greatest >= shape.low[axis] - reach) & (least <= shape.high[axis] + reach)).nonzero()
            if not hits.size:
                return None
            box.append(slice(hits[0], hits[-1] + 1))
        ranges = tuple(values[:, cut] for values, cut in zip(self.ranges, box[::-1], strict=True))
        return tuple(box), Block(self.xyz[:, *box], reach, ranges)


@dataclass(frozen=True)
class Shape:
    """A solid as a signed distance and a bounding box. `a & b` is the intersection, and `a - b` the difference."""

    low: Array
    high: Array
    distance: Callable[[Block], Array]

    def grown(self, mm: float) -> Shape:
        def distance(block: Block) -> Array:
            return self.distance(Block(block.xyz, block.reach + abs(mm), block.ranges)) - float(mm)

        return Shape(self.low - max(mm, 0), self.high + max(mm, 0), distance)

    def shell(self, thickness: float) -> Shape:
        """A wall centred on the surface."""
        half = float(thickness) / 2
        outer = self.grown(half)
        return Shape(outer.low, outer.high, lambda block: np.abs(outer.distance(block) + half) - half)

    def __and__(self, other: Shape) -> Shape:
        low, high = np.maximum(self.low, other.low), np.minimum(self.high, other.high)
        return Shape(low, high, lambda block: np.maximum(self.distance(block), other.distance(block)))

    def __sub__(self, other: Shape) -> Shape:
        return Shape(self.low, self.high, lambda block: np.maximum(self.distance(block), -other.distance(block)))


def union(shapes: Sequence[Shape], blend: float = 0.0) -> Shape:
    """The union of solids, with creases smoothed where both are nearer than `blend` mm."""

    def distance(block: Block) -> Array:
        nearest = np.full(block.xyz.shape[1:], FAR, np.float32)
        for shape in shapes:
            if found := block.around(shape, blend):
                box, part = found
                a, b = nearest[box], shape.distance(part)
                fillet = np.maximum(blend - np.abs(a - b), 0) ** 2 / (4 * blend) if blend else 0
                nearest[box] = np.minimum(a, b) - fillet
        return nearest

    low, high = np.min([s.low for s in shapes], axis=0), np.max([s.high for s in shapes], axis=0)
    return Shape(low - blend / 4, high + blend / 4, distance)


def ellipsoid(centre: ArrayLike, radii: ArrayLike) -> Shape:
    middle, axes = np.asarray(centre, np.float32), np.broadcast_to(np.asarray(radii, np.float32), 3)

    def distance(block: Block) -> Array:
        per_axis = axes[:, None, None, None]
        squares = ((block.xyz - middle[:, None, None, None]) / per_axis) ** 2 + 1e-9
        level = np.sqrt(squares.sum(0))
        # The level set divided by its slope: exact at the surface, where the soft edge needs it.
        return (level - 1) * level / np.sqrt((squares / per_axis**2).sum(0))

    return Shape(middle - axes, middle + axes, distance)


def tube(points: ArrayLike, radii: ArrayLike) -> Shape:
    """A round-ended tube along a polyline, with one radius or one for each point."""
    path = np.asarray(points, np.float32)
    nodes = zip(path, np.broadcast_to(np.asarray(radii, np.float32), len(path)), strict=True)
    return union([_segment(*start, *end) for start, end in itertools.pairwise(nodes)])


def _segment(start: Array, first: float, end: Array, last: float) -> Shape:
    axis = (end - start)[:, None, None, None]
    gradient = axis / (axis**2).sum()

    def distance(block: Block) -> Array:
        offset = block.xyz - start[:, None, None, None]
        along = (offset * gradient).sum(0).clip(0, 1)
        offset -= along * axis
        return np.sqrt((offset**2).sum(0)) - (first + along * (last - first))

    return Shape(np.minimum(start - first, end - last), np.maximum(start + first, end + last), distance)


def loft(sections: ArrayLike, x: float = 0.0, boxiness: float = 0.5) -> Shape:
    """A flat-ended solid through axial sections (z, centre y, half width, half depth), given from the feet up.

    `boxiness` runs from 0, an ellipse, to 1, a rounded rectangle.
    """
    table = np.asarray(sections, float)
    bottom, top = float(table[0, 0]), float(table[-1, 0])
    step = 0.25
    profile = PchipInterpolator(table[:, 0], table[:, 1:])
    heights = np.arange(bottom, top, step)
    centre, width, depth = profile(heights).T.astype(np.float32)
    # Where the wall slopes, the distance to it is shorter than the distance within the section.
    lean = (1 / np.hypot(1, np.abs(profile(heights, 1)[:, 1:]).mean(1))).clip(0.75).astype(np.float32)

    def distance(block: Block) -> Array:
        px, py, pz = block.xyz
        row = ((pz - bottom) / step).astype(np.intp).clip(0, len(heights) - 1)
        a, b = width.take(row), depth.take(row)
        u, v = ((px - float(x)) / a) ** 2 + 1e-6, ((py - centre.take(row)) / b) ** 2
        level = np.sqrt(np.sqrt((u + v) ** 2 - 2 * boxiness * u * v))
        wall = (level - 1) * np.sqrt((u + v) / (u / a**2 + v / b**2)) * lean.take(row)
        end = np.maximum(bottom - pz, pz - top)
        # Measured to the rim beyond both wall and end, so that a grown solid has round edges.
        return np.sqrt(wall.clip(0) ** 2 + end.clip(0) ** 2) + np.maximum(wall, end).clip(None, 0)

    low = np.array([x - width.max(), (centre - depth).min(), bottom])
    return Shape(low, np.array([x + width.max(), (centre + depth).max(), top]), distance)
