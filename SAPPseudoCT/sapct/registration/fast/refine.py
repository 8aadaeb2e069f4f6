"""Continuous refinement: Gauss–Newton steps on the squared difference of locally normalised images.

That difference is 2 − 2·LNCC, so this climbs the same measure that later selects the atlases.
"""

import numpy as np

from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.parallel import kernel, split
from sapct.registration.fast.levels import cells
from sapct.registration.warp import Warp

_CONTEXT_VOXELS = 2.5
_FLAT = 0.02  # a local variance below this is noise
_BRIGHTNESS = 1.0
_SWEEPS = 8
_DAMPING = 0.02


def contrast(image: Image) -> Image:
    """Deviation from the local mean in local standard deviations, plus some brightness to keep air and fat apart."""
    sigma = _CONTEXT_VOXELS * image.grid.voxel_mm.mean() / image.grid.voxel_mm
    detail = image.array - blur(image.array, sigma)
    return image.like(detail / np.sqrt(blur(detail * detail, sigma) + _FLAT) + _BRIGHTNESS * image.array)


def normal_equations(fixed: Image, moving: Image, warp: Warp, stride: Array) -> Array:
    """For each cell, the 3 × 3 matrix (zz, yy, xx, zy, zx, yx) and right-hand side (z, y, x) of its best shift."""
    (warped,), inside = warp.pull(moving.array[None], moving.grid, fixed.grid)
    out = np.empty((*warp.grid.shape, 9), np.float32)
    split(_accumulate, len(out), fixed.array, warped, inside, stride, (1 / fixed.grid.voxel_mm).astype(np.float32), out)
    return out


class Refinement:
    """One level of the refinement. `stiffness` weighs the squared gradient of the displacement."""

    def __init__(self, fixed: Image, node_mm: float, steps: int, stiffness: float) -> None:
        self._fixed, self._steps = contrast(fixed), steps
        self._nodes, self._stride = cells(fixed.grid, node_mm)
        self._links = (stiffness / self._nodes.voxel_mm**2).astype(np.float32)
        self._damping = np.float32(_DAMPING / fixed.grid.voxel_mm.mean() ** 2)

    def __call__(self, moving: Image, warp: Warp) -> Warp:
        """Refine `warp` to sub-voxel accuracy."""
        moving, warp = contrast(moving), warp.on(self._nodes)
        # What the coarser levels found is taken as given, or stiffness would undo large true differences.
        settled = warp.array
        for _ in range(self._steps):
            equations = normal_equations(self._fixed, moving, warp, self._stride)
            strain = np.ascontiguousarray(np.moveaxis(warp.array - settled, 0, -1))
            split(_invert, len(equations), equations, strain, self._links, self._damping)
            solution = strain.copy()
            for sweep in range(2 * _SWEEPS):
                split(_sweep, len(solution), equations, self._links, sweep % 2, solution)
            warp = warp.after(Warp(np.ascontiguousarray(np.moveaxis(solution - strain, -1, 0)), self._nodes))
        return warp


@kernel
def _accumulate(
    start: int, stop: int, f: Array, m: Array, inside: Array, stride: Array, per_mm: Array, out: Array
) -> None:
    depth, height, width = f.shape
    _, rows, columns, _ = out.shape
    sums = np.empty((9, columns * stride[2]), np.float32)
    row = np.zeros((5, width), np.float32)
    gz, gy, gx = per_mm[0] / np.float32(4), per_mm[1] / np.float32(4), per_mm[2] / np.float32(4)
    per_voxel = np.float32(1 / (stride[0] * stride[1] * stride[2]))
    for k in range(start, stop):
        for j in range(rows):
            sums[:] = 0
            for z in range(k * stride[0], min((k + 1) * stride[0], depth)):
                below, above = max(z - 1, 0), min(z + 1, depth - 1)
                for y in range(j * stride[1], min((j + 1) * stride[1], height)):
                    front, back = max(y - 1, 0), min(y + 1, height - 1)
                    # The mean of both images' gradients converges in fewer steps than either.
                    for x in range(width):
                        row[0, x] = (f[above, y, x] - f[below, y, x] + m[above, y, x] - m[below, y, x]) * gz
                    for x in range(width):
                        row[1, x] = (f[z, back, x] - f[z, front, x] + m[z, back, x] - m[z, front, x]) * gy
                    for x in range(width - 2):
                        row[2, x + 1] = (f[z, y, x + 2] - f[z, y, x] + m[z, y, x + 2] - m[z, y, x]) * gx
                    for x in range(width):
                        difference = f[z, y, x] - m[z, y, x]
                        row[3, x] = difference
                        # A Cauchy weight: what one image has and the other lacks does not pull.
                        row[4, x] = np.float32(inside[z, y, x]) * per_voxel / (np.float32(1) + difference * difference)
                    for term, (a, b) in enumerate(
                        ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2), (0, 3), (1, 3), (2, 3))
                    ):
                        for x in range(width):
                            sums[term, x] += row[4, x] * row[a, x] * row[b, x]
            for term in range(9):
                for i in range(columns):
                    cell = np.float32(0)
                    for x in range(stride[2]):
                        cell += sums[term, np.uint64(i * stride[2] + x)]
                    out[k, j, i, term] = cell


@kernel
def _invert(start: int, stop: int, equations: Array, strain: Array, links: Array, damping: float) -> None:
    """Turn each node's equations for the step into an inverse and a right-hand side for the new strain."""
    diagonal = np.float32(2) * (links[0] + links[1] + links[2])
    for k in range(start, stop):
        for j in range(strain.shape[1]):
            for i in range(strain.shape[2]):
                e, z, y, x = equations[k, j, i], strain[k, j, i, 0], strain[k, j, i, 1], strain[k, j, i, 2]
                zz, yy, xx, zy, zx, yx = e[0] + damping, e[1] + damping, e[2] + damping, e[3], e[4], e[5]
                e[6] += zz * z + zy * y + zx * x
                e[7] += zy * z + yy * y + yx * x
                e[8] += zx * z + yx * y + xx * x
                zz, yy, xx = zz + diagonal, yy + diagonal, xx + diagonal
                a, b, c = yy * xx - yx * yx, zx * yx - zy * xx, zy * yx - zx * yy
                scale = np.float32(1) / (zz * a + zy * b + zx * c)
                e[0], e[1], e[2] = a * scale, (zz * xx - zx * zx) * scale, (zz * yy - zy * zy) * scale
                e[3], e[4], e[5] = b * scale, c * scale, (zy * zx - zz * yx) * scale


@kernel
def _sweep(start: int, stop: int, equations: Array, links: Array, colour: int, u: Array) -> None:
    """One red–black Gauss–Seidel sweep with over-relaxation, over the nodes of one colour."""
    depth, rows, columns, _ = u.shape
    over = np.float32(1.5)
    for k in range(start, stop):
        for j in range(rows):
            here, e = u[k, j], equations[k, j]
            below, above = u[max(k - 1, 0), j], u[min(k + 1, depth - 1), j]
            front, back = u[k, max(j - 1, 0)], u[k, min(j + 1, rows - 1)]
            for at in range((k + j + colour) % 2, columns, 2):
                i, right, left = np.uint64(at), np.uint64(max(at - 1, 0)), np.uint64(min(at + 1, columns - 1))
                z, y, x = (
                    e[i, 6]
                    + links[0] * (below[i, 0] + above[i, 0])
                    + links[1] * (front[i, 0] + back[i, 0])
                    + links[2] * (here[right, 0] + here[left, 0]),
                    e[i, 7]
                    + links[0] * (below[i, 1] + above[i, 1])
                    + links[1] * (front[i, 1] + back[i, 1])
                    + links[2] * (here[right, 1] + here[left, 1]),
                    e[i, 8]
                    + links[0] * (below[i, 2] + above[i, 2])
                    + links[1] * (front[i, 2] + back[i, 2])
                    + links[2] * (here[right, 2] + here[left, 2]),
                )
                here[i, 0] += over * (e[i, 0] * z + e[i, 3] * y + e[i, 4] * x - here[i, 0])
                here[i, 1] += over * (e[i, 3] * z + e[i, 1] * y + e[i, 5] * x - here[i, 1])
                here[i, 2] += over * (e[i, 4] * z + e[i, 5] * y + e[i, 2] * x - here[i, 2])
