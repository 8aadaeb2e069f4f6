"""Plausibility checks of the body and lung masks, which yield findings."""

from collections.abc import Sequence

import numpy as np

from sapct.findings import Finding, Point
from sapct.image import Image
from sapct.numerics.masks import bounding_box, components, middle
from sapct.preprocess.lungs import nearest_label, volume_ml

_SMALLER_LUNG = 0.15  # of both
_SMALLEST_LUNG_ML = 150.0
_NO_AIR = 0.995


def no_skin(body: Image) -> list[Finding]:
    message = "The body fills the whole image. If there is air around the patient, its signal is not near zero."
    return [Finding("no-skin", message)] if body.array.mean() > _NO_AIR else []


def one_lung(lungs: Image, body: Image) -> list[Finding]:
    if not lungs.array.any():
        return []
    heights = bounding_box(lungs.array)[0]
    trunk, lung = (np.count_nonzero(mask.array[heights], (0, 1)) for mask in (body, lungs))
    left = lung[np.cumsum(trunk) > trunk.sum() / 2].sum() / lung.sum()
    if _SMALLER_LUNG < left < 1 - _SMALLER_LUNG:
        return []
    message = (
        f"The lung mask, of {volume_ml(lungs):.0f} ml, lies on the patient's {'left' if left > 0.5 else 'right'} only. "
        "If the other lung holds air, place a seed in each."
    )
    return [Finding("one-lung", message, middle(lungs.array, lungs.grid))]


def doubtful_seeds(lungs: Image, seeds: Sequence[Point]) -> list[Finding]:
    if not seeds:
        return []
    labels, sizes = components(lungs.array)
    volumes = [sizes[nearest_label(labels, lungs.grid, seed)] * lungs.grid.voxel_ml for seed in seeds]
    message = "A lung seed lies in a dark region of only {:.0f} ml. It was taken as lung, but may be gas or an airway."
    return [
        Finding("doubtful-seed", message.format(volume), seed)
        for seed, volume in zip(seeds, volumes, strict=True)
        if volume < _SMALLEST_LUNG_ML
    ]
