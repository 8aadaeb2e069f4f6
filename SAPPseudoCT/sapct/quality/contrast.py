"""Whether an image has the contrast of an in-phase or T1-weighted MR, which the masks and all methods assume."""

import numpy as np

from sapct.findings import Finding
from sapct.numerics.filters import blur
from sapct.numerics.masks import erode
from sapct.quality.slices import DARK, Slices

_TEXTURE_MM, _LEAST_TEXTURE = 12.0, 0.075
_FAT_OVER_DEEP, _FAT_OVER_MUSCLE, _MUCH_DARK = 1.22, 1.8, 0.15
_HOTTEST = 4.0  # times the signal of fat
_TRUNK_MM = 230.0  # wider than a head, whose skull is a dark line under the fat, too
_FAT_LAYER_MM = 45.0
_DIP, _FEWEST_EDGES, _MOST_DIPS = 0.7, 300, 0.18


def contrast_findings(slices: Slices) -> list[Finding]:
    if cause := _cause(slices):
        return [Finding("not-in-phase", f"The MR is no in-phase or T1-weighted image: {cause}.")]
    return []


def _cause(slices: Slices) -> str | None:
    if texture(slices) < _LEAST_TEXTURE:
        return "its tissue is all alike, as in a μ-map, a phase image, or a water or fat image"
    if not slices.skin_peaks.size or not slices.interior.any():
        return None
    fat, deep = float(np.median(slices.skin_peaks)), slices.deep_signal
    if np.quantile(slices.signal[slices.interior], 0.995) > _HOTTEST * max(fat, deep):
        return "it has hot spots, as a PET does"
    # In an obese patient most deep tissue is fat too, but then the rest is muscle, and not dark.
    dark = (slices.signal[slices.interior | slices.lungs] < DARK).mean()
    if fat < _FAT_OVER_DEEP * deep and (fat < _FAT_OVER_MUSCLE or dark > _MUCH_DARK):
        return "subcutaneous fat is no brighter than the deep tissue, as in a water or fat image, a PET or a μ-map"
    if (share := dark_borders(slices, fat)) > _MOST_DIPS:
        return f"{share:.0%} of the subcutaneous fat borders on a dark line, as in an opposed-phase or fat image"
    return None


def texture(slices: Slices) -> float:
    """The upper quartile of the tissue's relative difference from its local mean."""
    tissue = slices.interior & (slices.signal > DARK)
    inner, sigma = erode(tissue, slices.pixel_mm, slices.voxel), _TEXTURE_MM / slices.voxel
    if not inner.any():
        return np.inf
    local = blur(slices.signal * tissue, sigma)[inner] / blur(tissue, sigma)[inner]
    return float(np.quantile(np.abs(slices.signal[inner] / local - 1), 0.75))


def dark_borders(slices: Slices, fat: float) -> float:
    """The share of the trunk's subcutaneous fat that a dark line parts from the muscle: the India ink artefact."""
    trunk = slices.body.any(1).sum(1) * slices.voxel[2] > _TRUNK_MM
    level, edges, dips = (1 + fat) / 2, 0, 0
    for signal, inside, body in slices.inwards(slices.signal[trunk], slices.interior[trunk], slices.body[trunk]):
        falls = (signal[:-4] > level) & (signal[1:-3] <= level)
        near, far = np.minimum(signal[1:-3], signal[2:-2]), signal[4:]
        first = falls & (np.cumsum(falls, 0) == 1) & (np.cumsum(body[:-4], 0) * slices.pixel_mm < _FAT_LAYER_MM)
        onto_muscle = first & inside[2:-2] & inside[4:] & (far > _DIP) & (far < level)
        edges, dips = edges + onto_muscle.sum(), dips + (onto_muscle & (near < _DIP * far)).sum()
    return dips / edges if edges >= _FEWEST_EDGES else 0.0
