"""Displacement fields on upright grids: applying, composing and unfolding them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sapct.image import Array, Grid, Image
from sapct.numerics.filters import blur
from sapct.numerics.parallel import kernel, split
from sapct.numerics.resampling import regrid
from sapct.registration.pose import AS_IT_LIES, Pose
from sapct.storage.stage_cache import storable

_SMALLEST_JACOBIAN = 0.05


@storable
@dataclass(frozen=True, eq=False)
class Warp:
    """A point p of the target lies at p + u(p) in the source, once that is in its `pose`.

    `array[:, k, j, i]` is u along z, y and x, in millimetres, at a voxel of `grid`; between voxels u is linear.
    """

    array: Array
    grid: Grid
    pose: Pose = AS_IT_LIES

    @classmethod
    def translation(cls, shift_mm: ArrayLike, grid: Grid) -> Warp:
        """The same shift (z, y, x) everywhere."""
        return cls(np.zeros((3, *grid.shape), np.float32) + np.reshape(shift_mm, (3, 1, 1, 1)).astype(np.float32), grid)

    @classmethod
    def linear(cls, motion: Array, grid: Grid) -> Warp:
        """The map by a 4 × 4 matrix on (z, y, x, 1). The corners of a box around the grid hold it exactly."""
        corners = Grid.centred((2, 2, 2), grid.extent + 200, grid.centre)
        points = positions(corners)
        shifts = points @ motion[:3, :3].T + motion[:3, 3] - points
        return cls(np.ascontiguousarray(shifts.T.reshape(3, 2, 2, 2), np.float32), corners)

    def on(self, grid: Grid, sigma_mm: float = 0.0) -> Warp:
        """This warp at the voxels of another grid, optionally smoothed."""
        if grid == self.grid and not sigma_mm:
            return self
        parts = [regrid(Image(part, self.grid), grid, sigma_mm).array for part in self.array]
        return Warp(np.stack(parts), grid, self.pose)

    def pull(self, layers: Array, source: Grid, grid: Grid) -> tuple[Array, Array]:
        """Images [layer, z, y, x] of the source at the voxels of the target's `grid`, and which the source reaches.

        Beyond the source its edge continues.
        """
        layers, source = self.pose.voxels(layers), self.pose.grid(source)
        out, inside = np.empty((len(layers), *grid.shape), np.float32), np.empty(grid.shape, bool)
        # Where the voxels lie in the source and among the warp's own: the first one's index, and the step.
        places = [
            row for other in (source, self.grid) for row in (other.index(grid.origin), grid.voxel_mm / other.voxel_mm)
        ]
        geometry = np.array([*places, 1 / source.voxel_mm])
        layers = np.ascontiguousarray(layers, np.float32)
        split(_pull, len(inside), layers, self.array, geometry.astype(np.float32), out, inside)
        return out, inside

    def apply(self, image: Image, grid: Grid, outside: float = 0.0) -> Image:
        """A source image as it lies on the target's `grid`."""
        (values,), inside = self.pull(image.array[None], image.grid, grid)
        return Image(np.where(inside, values, np.float32(outside)), grid)

    def after(self, step: Warp) -> Warp:
        """The composition of first `step` and then this warp, on the grid of `step`."""
        return Warp(step.array + step.pull(self.array, self.grid, step.grid)[0], step.grid, self.pose)

    def rounded(self) -> Warp:
        """To a thirty-second of a millimetre, which takes a third of the space to store."""
        return replace(self, array=np.rint(self.array * 32) / 32)

    def jacobian(self) -> Array:
        """For each cell between eight voxels, the least Jacobian determinant at its corners."""
        out = np.empty(np.maximum(np.array(self.grid.shape) - 1, 0), np.float32)
        split(_jacobian, len(out), self.array, (1 / self.grid.voxel_mm).astype(np.float32), out)
        return out

    def unfolded(self) -> Warp:
        """The warp, smoothed locally and ever more widely until its Jacobian determinant is positive everywhere."""
        warp, sigma = self, 0.7
        while (folded := warp.jacobian() < _SMALLEST_JACOBIAN).any():
            corners = np.pad(folded, ((0, 1),) * 3)
            share = np.minimum(blur(corners, sigma + 0.3) * np.float32(30 * sigma**2), 1)
            warp = replace(warp, array=np.stack([part + share * (blur(part, sigma) - part) for part in warp.array]))
            sigma *= 1.15
        return warp


def positions(grid: Grid) -> Array:
    """Those of an upright grid's voxels: [voxel, (z, y, x)], in millimetres."""
    return np.indices(grid.shape).reshape(3, -1).T * grid.voxel_mm + grid.origin[::-1]


@kernel
def _pull(start: int, stop: int, layers: Array, field: Array, geometry: Array, out: Array, inside: Array) -> None:
    count, depth, height, width = layers.shape
    flat = layers.reshape(count, depth * height * width)
    _, rows, columns = inside.shape
    corner = np.empty(columns, np.uint32)
    share = np.empty((3, columns), np.float32)
    # Unsigned indices spare the check for negative ones.
    dx, dy, dz = np.uint64(width > 1), np.uint64(width * (height > 1)), np.uint64(width * height * (depth > 1))
    # The field is interpolated as it is needed, a plane at a time: at full size it would be three more images.
    plane = np.empty(field.shape[3], np.float32)
    lines = np.empty((3, field.shape[2], columns), np.float32)
    left, right, across = np.empty(columns, np.uint32), np.empty(columns, np.uint32), np.empty(columns, np.float32)
    for x in range(columns):
        left[x], right[x], across[x] = _between(geometry[2, 2] + x * geometry[3, 2], field.shape[3])
    for z in range(start, stop):
        below, above, up = _between(geometry[2, 0] + z * geometry[3, 0], field.shape[1])
        for axis in range(3):
            for j in range(field.shape[2]):
                for i in range(len(plane)):
                    plane[i] = _mix(field[axis, below, j, i], field[axis, above, j, i], up)
                for x in range(columns):
                    lines[axis, j, x] = _mix(plane[left[x]], plane[right[x]], across[x])
        for y in range(rows):
            front, back, behind = _between(geometry[2, 1] + y * geometry[3, 1], field.shape[2])
            corner[:] = 0
            inside[z, y] = True
            for axis, size, first, slope in ((0, depth, z, 0), (1, height, y, 0), (2, width, 0, 1)):
                begin = geometry[0, axis] + np.float32(first) * geometry[1, axis]
                step, scale = np.float32(slope) * geometry[1, axis], geometry[4, axis]
                last, last_cell = np.float32(size - 1), np.float32(max(size - 2, 0))
                for x in range(columns):
                    exact = (
                        begin + step * np.float32(x) + scale * _mix(lines[axis, front, x], lines[axis, back, x], behind)
                    )
                    held = min(max(exact, np.float32(0)), last)
                    cell = min(np.floor(held), last_cell)
                    share[axis, x] = held - cell
                    corner[x] = corner[x] * np.uint32(size) + np.uint32(np.int32(cell))
                    inside[z, y, x] &= abs(exact - held) <= np.float32(0.5)
            for layer in range(count):
                v = flat[layer]
                for x in range(columns):
                    a, along_y, along_x = np.uint64(corner[x]), share[1, x], share[2, x]
                    b = a + dz
                    near = _mix(_mix(v[a], v[a + dx], along_x), _mix(v[a + dy], v[a + dy + dx], along_x), along_y)
                    far = _mix(_mix(v[b], v[b + dx], along_x), _mix(v[b + dy], v[b + dy + dx], along_x), along_y)
                    out[layer, z, y, x] = _mix(near, far, share[0, x])


@kernel
def _between(position: float, size: int) -> tuple[int, int, np.float32]:
    held = min(max(position, 0), size - 1)
    return int(held), min(int(held) + 1, size - 1), np.float32(held - int(held))


@kernel
def _mix(first: np.float32, second: np.float32, share: np.float32) -> np.float32:
    return first + share * (second - first)


@kernel
def _jacobian(start: int, stop: int, u: Array, per_mm: Array, out: Array) -> None:
    _, rows, columns = out.shape
    m = np.empty((3, 3, columns + 1), np.float32)
    for z in range(start, stop):
        for y in range(rows):
            least = out[z, y]
            least[:] = np.float32(1e30)
            for edge in range(4):
                k, j = z + edge // 2, y + edge % 2
                for a in range(3):
                    for x in range(columns + 1):
                        m[a, 0, x] = (u[a, z + 1, j, x] - u[a, z, j, x]) * per_mm[0] + np.float32(a == 0)
                        m[a, 1, x] = (u[a, k, y + 1, x] - u[a, k, y, x]) * per_mm[1] + np.float32(a == 1)
                    for x in range(columns):
                        m[a, 2, x] = (u[a, k, j, x + 1] - u[a, k, j, x]) * per_mm[2] + np.float32(a == 2)
                for x in range(columns):
                    least[x] = min(least[x], _determinant(m, x, x), _determinant(m, x + 1, x))


@kernel
def _determinant(m: Array, i: int, x: int) -> float:
    """The Jacobian determinant at corner `i` of the cell edge that starts at `x`."""
    return (
        m[0, 2, x] * (m[1, 0, i] * m[2, 1, i] - m[1, 1, i] * m[2, 0, i])
        - m[1, 2, x] * (m[0, 0, i] * m[2, 1, i] - m[0, 1, i] * m[2, 0, i])
        + m[2, 2, x] * (m[0, 0, i] * m[1, 1, i] - m[0, 1, i] * m[1, 0, i])
    )
