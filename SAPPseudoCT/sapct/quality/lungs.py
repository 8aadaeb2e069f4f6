"""The lung mask against the MR's signal, and against what lungs can be."""

from collections.abc import Sequence

import numpy as np

from sapct.findings import Finding, Point
from sapct.image import Image
from sapct.numerics.masks import bounding_box, components, dilate, middle
from sapct.preprocess.lungs import nearest_label, volume_ml
from sapct.preprocess.signal import soft_tissue_level
from sapct.quality.slices import Slices

_SMALLER_LUNG = 0.15  # of both
_SMALLEST_LUNG_ML = 150.0
_LARGEST_LITRES = 10.0
_THINNEST_WALL_MM, _MOST_AT_SKIN = 12.0, 0.3
_SOLID = 0.7  # of the soft-tissue signal
_DOUBTFUL_SHARE, _WRONG_SHARE, _LEAST_WRONG_ML = 0.05, 0.25, 50.0


def lung_findings(lungs: Image, body: Image, slices: Slices) -> list[Finding]:
    """Whether the lung mask can be a pair of lungs."""
    if not slices.lungs.any():
        return one_lung(lungs, body)
    at_skin = (slices.depth[slices.lungs] <= _THINNEST_WALL_MM).mean()
    if (litres := volume_ml(lungs) / 1000) > _LARGEST_LITRES:
        return [Finding("lungs-implausible", f"The lung mask holds {litres:.1f} litres, which no lungs do.")]
    if at_skin > _MOST_AT_SKIN:
        message = f"{at_skin:.0%} of the lung mask lies just under the skin. It may be air that was taken for body."
        return [Finding("lungs-implausible", message, middle(lungs.array, lungs.grid))]
    return one_lung(lungs, body)


def given_lung_findings(given: Image, found: Image, mr: Image) -> list[Finding]:
    """The lungs from a user's mask or seeds against those that the MR shows. They may leave out some gas."""
    voxel, ml = mr.grid.voxel_mm, mr.grid.voxel_ml
    left_out = found.array & ~dilate(given.array, voxel.max(), voxel)
    solid = given.array & (mr.array > _SOLID * soft_tissue_level(mr.array)) & ~dilate(found.array, voxel.max(), voxel)
    missing, extra = left_out.sum() / max(found.array.sum(), 1), solid.sum() / max(given.array.sum(), 1)
    wrong = left_out if left_out.sum() > solid.sum() else solid
    if max(missing, extra) < _DOUBTFUL_SHARE or wrong.sum() * ml < _LEAST_WRONG_ML:
        return []
    message = (
        f"The given lung mask or seeds leave out {left_out.sum() * ml:.0f} ml ({missing:.0%}) of the lungs that the MR "
        f"shows, and take {solid.sum() * ml:.0f} ml of solid tissue for lung."
    )
    if min(missing, extra) > _DOUBTFUL_SHARE or max(missing, extra) > _WRONG_SHARE:
        return [Finding("lung-mask-wrong", message, middle(wrong, mr.grid))]
    return [Finding("lung-mask-doubtful", message, middle(wrong, mr.grid))]


def one_lung(lungs: Image, body: Image) -> list[Finding]:
    # Where the image's side cuts the lungs, the other one may lie beyond it.
    if not lungs.array.any() or lungs.array[:, [0, -1]].any() or lungs.array[..., [0, -1]].any():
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
