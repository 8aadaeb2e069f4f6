"""Pleural fluid, which on a T1-weighted MR is dark enough to pass for lung."""

import numpy as np

from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import bounding_box, components, dilate, erode
from sapct.preprocess.signal import noise_level, soft_tissue_level, thinned

_SMOOTHING_MM = 3.0
_ABOVE_LUNG = 0.17  # of the soft-tissue signal
_THINNEST_MM = 7.0  # a radius; vessels and the rim of the pleura are as bright, but thinner
_BRIGHTEST = 0.62
_DEEPEST_MM = 60.0
_LEAST_IN_LUNG = 0.02
_SMOOTHER = 0.6
_SMALLEST_ML = 100.0


def fluid_in(lungs: Image, mr: Image, body: Image) -> Image:
    """The large regions in or against a lung mask that are evenly brighter than its aerated lung, yet dark."""
    fluid, voxel = np.zeros_like(lungs.array), mr.grid.voxel_mm
    if not lungs.array.any():
        return lungs.like(fluid)
    box = bounding_box(lungs.array, _DEEPEST_MM / voxel)
    level, sigma, lung, values = soft_tissue_level(mr.array), _SMOOTHING_MM / voxel, lungs.array[box], mr.array[box]
    # Fluid that is about as bright as the lungs' threshold lies partly outside their mask.
    dark = lung | body.array[box] & (blur(values, sigma / 2) < _BRIGHTEST * level)
    signal = blur(values * dark, sigma) / np.maximum(blur(dark, sigma), 1e-6)
    bright = dark & (signal > np.quantile(thinned(signal[lung]), 0.2) + _ABOVE_LUNG * level)
    radius = max(_THINNEST_MM, voxel.max())
    thick = dilate(erode(bright, radius, voxel), radius, voxel)
    # Grown on, the thick parts take in the thin edges of a crescent.
    labels, sizes = components(dilate(thick, 2 * radius, voxel) & bright & (lung | dilate(thick, radius / 2, voxel)))
    thick_ml, in_lung_ml = (
        np.bincount(labels[part], minlength=len(sizes)) * mr.grid.voxel_ml for part in (thick, lung)
    )
    large = np.flatnonzero((thick_ml >= _SMALLEST_ML) & (in_lung_ml >= _LEAST_IN_LUNG * thick_ml))
    for label in large[large > 0]:
        # A lung also looks brighter where the coils are noisier, but then it is no smoother for its brightness.
        if _grain(values, thick & (labels == label)) <= _SMOOTHER * _grain(values, lung & ~bright):
            fluid[box] |= labels == label
    return lungs.like(fluid)


def _grain(values: Array, where: Array) -> float:
    return noise_level(values, where) / max(float(values[where].mean()), 1e-6) if where.any() else 0.0
