"""Mending a volume as it is read: sheared axes, and voxels that hold no number."""

from dataclasses import replace

import numpy as np

from sapct.image import Array, Grid, Image

_RIGHT_ANGLE = 1e-5
_NEGLIGIBLE_VOXELS = 0.25


def is_sheared(direction: Array) -> bool:
    return not np.allclose(direction.T @ direction, np.eye(3), rtol=0, atol=_RIGHT_ANGLE)


def straightened(image: Image) -> Image:
    """Put a sheared image on an orthogonal grid with the same slice planes. A negligible shear needs no resampling."""
    grid, direction = image.grid, np.reshape(image.grid.direction, (3, 3))
    if not is_sheared(direction):
        return image
    axes, skew = np.linalg.qr(direction * grid.spacing)
    signs = np.sign(np.diag(skew))
    axes, skew = axes * signs, skew * signs[:, None]
    spacing = np.diag(skew)
    moved = np.abs(np.triu(skew, 1)) @ (np.array(grid.size) - 1) / 2 / spacing
    size = grid.size + 2 * moved.astype(int)
    origin = grid.centre - axes @ ((size - 1) / 2 * spacing)
    square = Grid(*(tuple(values.ravel().tolist()) for values in (size, spacing, origin, axes)))
    if moved.max() < _NEGLIGIBLE_VOXELS:
        return replace(image, grid=square)
    return replace(image.resampled(square, float(image.array.min())), header=image.header)


def filled(voxels: Array, finite: Array, background: float) -> Array:
    """Replace a non-finite voxel between two finite ones by their mean, and wider gaps by `background`."""
    voxels = np.where(finite, voxels, np.float32(background))
    missing = ~finite
    for axis in range(3):
        values, known, wanted = (np.moveaxis(array, axis, 0) for array in (voxels, finite, missing))
        between = wanted[1:-1] & known[:-2] & known[2:]
        values[1:-1][between] = (values[:-2][between] + values[2:][between]) / 2
    return voxels
