"""Joining the stations (bed positions) of a whole-body MR into one volume."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapct.errors import InputError
from sapct.files.limits import check_size
from sapct.findings import Point
from sapct.header import joined
from sapct.image import Array, Grid, Image

Span = tuple[float, float]
"""The lowest and highest position of a volume along the patient's long axis, in mm."""

_MOST_OVERLAP = 0.6
WIDEST_GAP_MM = 12.0
_TISSUE = 0.2  # of the bright signal; the ratio of two noises says nothing about gain
_FAINT_WEIGHT = 1e-6


def long_axis(grid: Grid) -> int:
    """The array axis that runs most nearly from the feet to the head."""
    return 2 - int(np.abs(grid.direction[6:]).argmax())


def are_staggered(spans: Sequence[Span]) -> bool:
    """Whether each volume goes on where the one before ends, rather than showing the same region again."""
    return all(
        end - start <= _MOST_OVERLAP * min(end - before, after - start)
        for (before, end), (start, after) in itertools.pairwise(sorted(spans))
    )


class Stations:
    """Volumes in the order from the feet to the head, and the grid that holds them all."""

    def __init__(self, images: Sequence[Image], name: str) -> None:
        self.images = sorted(images, key=lambda image: image.grid.centre[2])
        lattice = min((image.grid for image in self.images), key=lambda grid: round(grid.voxel_ml, 9))
        self._axis = long_axis(lattice)
        bounds = np.array([_bounds(image.grid, lattice) for image in self.images])
        spans = sorted(map(tuple, bounds[:, :, self._axis] * lattice.voxel_mm[self._axis]))
        if not are_staggered(spans):
            raise InputError(f"{name} holds several volumes of one region, not stations; give the one that is meant")
        gap_mm = max((start - end for (_, end), (start, _) in itertools.pairwise(spans)), default=0)
        if gap_mm > WIDEST_GAP_MM:
            raise InputError(f"{name} lacks a station: there is a gap of {gap_mm:.0f} mm between two of them")
        self._reach = int(np.ceil(max(gap_mm, 0) / lattice.voxel_mm[self._axis] - 0.01)) + 1
        boxes = np.rint(bounds + 0.5).astype(int)
        first = boxes[:, 0].min(0)
        self._boxes = boxes - first
        self.grid = _part(lattice, first, boxes[:, 1].max(0))
        check_size(self.grid.size, self.grid.spacing, name)

    def joints(self) -> list[Point]:
        """Where each station meets the next."""
        pairs = itertools.pairwise(self._boxes)
        return [self.grid.point((np.maximum(a[0], b[0]) + np.minimum(a[1], b[1]) - 1) / 2) for a, b in pairs]

    def gains(self) -> list[float]:
        """How much brighter than the first each station is, from the tissue that neighbours have in common."""
        gains = [1.0]
        for lower in range(len(self.images) - 1):
            (one, sure, box), (other, other_sure, other_box) = self._placed(lower), self._placed(lower + 1)
            common = np.array([np.maximum(box[0], other_box[0]), np.minimum(box[1], other_box[1])])
            here, there = _slices(common - box[0]), _slices(common - other_box[0])
            one, other, weight = one[here], other[there], np.minimum(sure[here], other_sure[there])
            if weight.any():
                weight = (
                    weight * (one > _TISSUE * np.quantile(one, 0.99)) * (other > _TISSUE * np.quantile(other, 0.99))
                )
            gains.append(gains[-1] * float((weight * other).sum() / (weight * one).sum() if weight.any() else 1))
        return gains

    def stitched(self, gains: Sequence[float], *, blend: bool = True) -> Image:
        """Across an overlap one station fades into the next or, without `blend`, gives way to it in the middle."""
        if len(self.images) == 1:
            return self.images[0]
        result, total = np.zeros((2, *self.grid.shape), np.float32)
        for number, gain in enumerate(gains):
            values, weight, box = self._placed(number)
            region, so_far = result[_slices(box)], total[_slices(box)]
            if blend:
                so_far += weight
                region += (values / gain - region) * (weight / np.maximum(so_far, _FAINT_WEIGHT))
            else:
                np.copyto(region, values / gain, where=weight > so_far)
                np.maximum(so_far, weight, out=so_far)
        return Image(result.copy(), self.grid, joined(image.header for image in self.images))

    def _placed(self, number: int) -> tuple[Array, Array, Array]:
        """A station on the common grid: values, weights that fall towards its ends, and the box that it fills.

        Its end slices continue with a faint weight, so that stations which only touch can be compared too.
        """
        image, box, axis = self.images[number], self._boxes[number].copy(), self._axis
        values = image.resampled(_part(self.grid, *box), np.nan).array
        depth = np.minimum(np.arange(values.shape[axis]), np.arange(values.shape[axis])[::-1]) + 1
        margins = np.zeros((3, 2), int)
        margins[axis] = np.minimum(self._reach, (box[0, axis], self.grid.shape[axis] - box[1, axis]))
        box += margins.T * [[-1], [1]]
        values = np.pad(values, margins, "edge")
        ramp = np.pad(depth.astype(np.float32), margins[axis], constant_values=_FAINT_WEIGHT)
        seen = ~np.isnan(values)
        return np.where(seen, values, 0), seen * ramp.reshape([-1 if n == axis else 1 for n in range(3)]), box


def _bounds(grid: Grid, lattice: Grid) -> Array:
    """The outer faces of a grid, as indices of another: [low or high, axis]."""
    corners = [lattice.index(grid.point(c)) for c in itertools.product(*((-0.5, n - 0.5) for n in grid.shape))]
    return np.array([np.min(corners, 0), np.max(corners, 0)]).round(2)


def _part(grid: Grid, start: Array, stop: Array) -> Grid:
    return replace(grid, size=tuple((stop - start)[::-1].tolist()), origin=grid.point(start))


def _slices(box: Array) -> tuple[slice, ...]:
    return tuple(slice(start, max(start, stop)) for start, stop in box.T)
