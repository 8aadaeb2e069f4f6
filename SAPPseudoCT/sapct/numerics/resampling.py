"""Changing an image's grid. Choose by what must be preserved:

| Use | For | Beyond the image |
|---|---|---|
| `onto` | Intensities (MR, CT, PET), to any grid. It smooths first where the new grid is coarser. | a given value |
| `regrid` | Pyramids and smooth fields, between grids with the same axes. The fastest. | the edge continues |
| `averaged` | Attenuation and activity, whose integral must be kept: a thin bone must not fall between samples. | 0 |
| `interpolated` | Masks, and values that must not be smoothed, as for scoring. | a given value |
| `nearest` | Labels. | 0 |
| `Image.resampled` | As those two. It is slower, and needs no compiler. | a given value |
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sapct.image import IDENTITY, Array, Grid, Image
from sapct.numerics.filters import apply_bands, blur, gaussian_band

_ROUNDING = 1e-6
_SLAB_VOXELS = 4_000_000


def onto(image: Image, grid: Grid, outside: float = 0.0, *, smooth: bool = True) -> Image:
    """Resample linearly; with `smooth`, averaging where the grid is coarser than the image."""
    if grid.matches(image.grid):
        return image.resampled(grid)
    cosines = _cosines(image.grid, grid)
    coarse_mm = np.take(grid.spacing, np.abs(cosines).argmax(1))[::-1]
    sigma = antialias_mm(image.grid.voxel_mm, coarse_mm) / image.grid.voxel_mm * smooth
    if _are_parallel(cosines):  # the same as below, in one pass
        turned = _turned(image, cosines, grid.direction)
        result, source = regrid(turned, grid, None if smooth else 0), turned.grid
        for axis, index in enumerate(_places(source, grid)):
            np.moveaxis(result.array, axis, 0)[(index < -0.5) | (index >= source.shape[axis] - 0.5)] = outside
        return result
    return (image if sigma.max() <= 0.2 else image.like(blur(image.array, sigma))).resampled(grid, outside)


def interpolated(image: Image, grid: Grid, outside: float = 0.0) -> Image:
    """As `Image.resampled`, and several times as quick between parallel grids."""
    if grid.matches(image.grid):
        return image.resampled(grid)
    if image.array.dtype != bool:
        return onto(image, grid, outside, smooth=False)
    return Image(onto(image, grid, smooth=False).array >= 0.5 - _ROUNDING, grid)


def by_slabs(image: Image, grid: Grid, finish: Callable[[Image], Array], outside: float = 0.0) -> Image:
    """`finish` of `onto`, where it rounds or thresholds: a large grid is then never held as floating-point numbers."""
    cosines = _cosines(image.grid, grid)
    if grid.matches(image.grid) or not _are_parallel(cosines):
        return Image(finish(onto(image, grid, outside)), grid)
    image = _turned(image, cosines, grid.direction)
    image, step = (
        image.like(np.ascontiguousarray(image.array, np.float32)),
        max(_SLAB_VOXELS // (grid.size[0] * grid.size[1]), 1),
    )
    slabs = (
        replace(grid, size=(*grid.size[:2], min(step, grid.size[2] - z)), origin=grid.point((z, 0, 0)))
        for z in range(0, grid.size[2], step)
    )
    return Image(np.concatenate([finish(onto(image, slab, outside)) for slab in slabs]), grid)


def nearest(labels: Image, grid: Grid) -> Image:
    """A label map on another grid; 0 beyond it."""
    cosines = _cosines(labels.grid, grid)
    if grid.matches(labels.grid) or not _are_parallel(cosines):
        return labels.resampled(grid, labels=True)
    labels = _turned(labels, cosines, grid.direction)
    values = np.pad(labels.array, 1)
    for axis, places in reversed(list(enumerate(_places(labels.grid, grid)))):
        values = values.take(np.floor(places + 1.5).astype(int), axis, mode="clip")
    return Image(values, grid)


def _cosines(source: Grid, grid: Grid) -> Array:
    return np.reshape(source.direction, (3, 3)).T @ np.reshape(grid.direction, (3, 3))


def _are_parallel(cosines: Array) -> bool:
    return np.allclose(np.abs(cosines).max(1), 1, rtol=0, atol=1e-10)


def _places(source: Grid, grid: Grid) -> list[Array]:
    """Along each axis, the fractional indices of the voxels of `grid` in a source that has the same axes."""
    axes = zip(source.index(grid.origin), grid.voxel_mm / source.voxel_mm, grid.shape, strict=True)
    return [first + step * np.arange(count) for first, step, count in axes]


def _turned(image: Image, cosines: Array, direction: tuple[float, ...]) -> Image:
    """The same voxels, stored along the axes of a parallel grid."""
    order = np.abs(cosines).argmax(0)
    flipped = np.flatnonzero(cosines.sum(1)[::-1] < 0)
    origin = image.grid.point([n - 1 if axis in flipped else 0 for axis, n in enumerate(image.grid.shape)])
    size, spacing = (tuple(np.take(values, order).tolist()) for values in (image.grid.size, image.grid.spacing))
    return Image(
        np.flip(image.array, tuple(flipped)).transpose(2 - order[::-1]), Grid(size, spacing, origin, direction)
    )


def regrid(image: Image, grid: Grid, sigma_mm: ArrayLike | None = None) -> Image:
    """Blur, then interpolate linearly onto a grid with the same axes. The default blur prevents aliasing."""
    source = image.grid
    sigma_mm = antialias_mm(source.voxel_mm, grid.voxel_mm) if sigma_mm is None else sigma_mm
    sigmas = np.broadcast_to(sigma_mm, 3) / source.voxel_mm
    axes = zip(
        source.shape, grid.shape, source.index(grid.origin), grid.voxel_mm / source.voxel_mm, sigmas, strict=True
    )
    return Image(apply_bands(image.array, [gaussian_band(*axis) for axis in axes]), grid)


def antialias_mm(fine_mm: ArrayLike, coarse_mm: ArrayLike) -> Array:
    """The σ of the Gaussian that gives fine voxels the resolution of coarse ones."""
    return 0.35 * np.sqrt(np.maximum(np.square(coarse_mm) - np.square(fine_mm), 0))


def averaged(image: Image, grid: Grid) -> Image:
    """The mean of the image over each voxel of `grid`, taking it as 0 where it has no data.

    Exact where the axes are parallel, in any order and sense; an oblique image is first interpolated to be so.
    """
    if grid.matches(image.grid):
        return Image(image.array.astype(np.float32, copy=False), grid)
    to_grid = np.reshape(grid.direction, (3, 3)).T
    turn = to_grid @ np.reshape(image.grid.direction, (3, 3))
    origin = to_grid @ np.subtract(image.grid.origin, grid.origin)
    source = Grid(image.grid.size, image.grid.spacing, tuple(origin.tolist()), tuple(turn.ravel().tolist()))
    seen = Image(image.array.astype(np.float32, copy=False), source)
    if not np.allclose(source.direction, IDENTITY, atol=1e-6):
        seen = seen.resampled(source.with_spacing(np.take(source.spacing, np.abs(turn).argmax(1))))
    values = seen.array
    # Each product takes the first axis and appends the new one, so three of them restore the order.
    for axis in (2, 1, 0):
        edges = seen.grid.origin[axis] + seen.grid.spacing[axis] * (np.arange(seen.grid.size[axis] + 1) - 0.5)
        values = np.tensordot(values, _shares(edges / grid.spacing[axis] + 0.5, grid.size[axis]), (0, 0))
    return Image(values, grid)


def coverage(source: Grid, grid: Grid) -> Array:
    """The share of each voxel of `grid` that lies within `source`."""
    return averaged(Image(np.ones(source.shape, np.float32), source), grid).array


def _shares(edges: Array, count: int) -> Array:
    """[interval, voxel]: the overlap of the intervals between `edges` with voxels that run from 0 to 1, 1 to 2 …"""
    shares: Array = np.diff(np.clip(edges[:, None] - np.arange(count), 0, 1), axis=0)
    # Headers are rounded; a sliver of a neighbour is not data.
    return np.where(shares > 1e-4, shares, 0).astype(np.float32)
