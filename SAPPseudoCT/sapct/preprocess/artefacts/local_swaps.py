"""Water and fat that are swapped in part of a slice, as in one leg or at the edge of the field of view.

A swap leaves the in-phase image as it is, and there fat is brighter than the muscle beside it.
"""

import numpy as np
import SimpleITK as sitk

from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import components, dilate
from sapct.preprocess.signal import soft_tissue_level

_SPACING_MM = 2.9  # finer voxels are thinned
_WINDOW_MM = 10.0
_SWAPPED, _RIGHT = 1, 2
_CLEAR = 0.6  # a local correlation
_LEAST_SPREAD = 0.15  # of the fat fraction
_SMALLEST_ML = 30.0


def swapped_regions(mr: Image, body: Image, water: Image, fat: Image) -> Array:
    """The voxels whose water and fat must be exchanged."""
    steps = np.ceil(_SPACING_MM / mr.grid.voxel_mm).astype(int)
    some = tuple(slice(None, None, step) for step in steps)
    signal, inside, w, f = (image.array[some] for image in (mr, body, water, fat))
    voxel, signal = mr.grid.voxel_mm * steps, signal / np.float32(soft_tissue_level(signal))
    tissue = inside & (signal > 0.7) & (w + f > 0)
    fatness = np.divide(f - w, 2 * (w + f), out=np.zeros(w.shape, np.float32), where=tissue)
    correlation = _correlation(signal, fatness, tissue, _WINDOW_MM / voxel)
    labels, sizes = components(correlation < -_CLEAR)
    cores = (sizes * voxel.prod() / 1000 >= _SMALLEST_ML)[labels]
    if not cores.any():
        return np.zeros_like(body.array)
    markers = np.select([cores, correlation > _CLEAR], [_SWAPPED, _RIGHT]).astype(np.uint8)
    seams = np.where(inside, _seams(signal, fatness, tissue), 2).astype(np.float32)
    basins = sitk.MorphologicalWatershedFromMarkers(*map(sitk.GetImageFromArray, (seams, markers)), False)
    swapped = (sitk.GetArrayFromImage(basins) == _SWAPPED) & dilate(inside, voxel.max(), voxel)
    for axis, step in enumerate(steps):
        swapped = swapped.repeat(step, axis)
    return swapped[tuple(map(slice, mr.grid.shape))]


def _correlation(signal: Array, fatness: Array, tissue: Array, sigma: Array) -> Array:
    """The local correlation of brightness with fat fraction; 0 where there is not both water and fat."""
    share = np.maximum(blur(tissue, sigma), 1e-6)

    def mean(values: Array) -> Array:
        return blur(values * tissue, sigma) / share

    bright, fatty = mean(signal), mean(fatness)
    spreads = [np.sqrt(np.maximum(mean(one**2) - centre**2, 0)) for one, centre in ((signal, bright), (fatness, fatty))]
    covariance, telling = mean(signal * fatness) - bright * fatty, tissue & (spreads[1] > _LEAST_SPREAD)
    return np.where(telling, covariance / np.maximum(spreads[0] * spreads[1], 1e-6), 0)


def _seams(signal: Array, fatness: Array, tissue: Array) -> Array:
    """High where the fat fraction jumps and the in-phase signal does not, and where a voxel could be either way."""
    seams = np.where(tissue, 0.25 - np.abs(fatness) / 2, 1)
    for axis in range(3):
        out, bright, fatty = (np.moveaxis(one, axis, 0) for one in (seams, np.log(np.maximum(signal, 0.1)), fatness))
        jumps = np.abs(np.diff(fatty, axis=0)) - 2 * np.abs(np.diff(bright, axis=0))
        for side in (out[1:], out[:-1]):
            np.maximum(side, jumps, out=side)
    return seams
