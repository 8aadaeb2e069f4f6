"""One intensity scale for the target and all atlases: histogram matching and water normalisation."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from sapct.image import Array
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import SOFT_TISSUE, thinned
from sapct.settings.sections import Intensity

_DARK = 0.35 * SOFT_TISSUE
_TOP = 0.999  # a few very bright voxels must not stretch the histogram


def landmarks(scan: Scan, settings: Intensity) -> Array:
    """The intensities at evenly spaced quantiles of the tissue, from 0 to its brightest.

    Air is left out: the background, as in the paper, and the lungs, whose share depends on the field of view.
    """
    values = thinned(scan.mr.array[scan.body.array & ~scan.lungs.array])
    top = float(np.quantile(values, _TOP))
    counts, edges = np.histogram(values, settings.histogram_levels, (0, top))
    quantiles = np.linspace(0, 1, settings.match_points + 2)[1:-1]
    return np.concatenate([[0], np.interp(quantiles, np.cumsum(counts) / counts.sum(), edges[1:]), [top]])


def reference_landmarks(atlases: Iterable[Array]) -> Array:
    """The standard histogram landmarks: the mean of the atlases' landmarks (Nyúl et al. 2000)."""
    return np.mean(list(atlases), axis=0)


def standardise(scan: Scan, reference: Array, settings: Intensity) -> Scan:
    """The scan with its MR's landmarks moved onto the reference's, linearly between them."""
    # A table with one entry for each whole intensity is many times quicker than a search for each voxel.
    own = landmarks(scan, settings)
    # How much is dark depends on the field of view and on gas, so matching there would distort the lungs' signal.
    bright = np.minimum(own, reference) > _DARK
    knots, goals = ([0, _DARK, *points[bright]] for points in (own, reference))
    table = np.interp(np.arange(int(own[-1]) + 2), knots, goals).astype(np.float32)
    matched = table[np.clip(scan.mr.array + 0.5, 0, len(table) - 1).astype(np.int32)]
    if settings.water_normalisation and scan.water is not None:
        matched *= SOFT_TISSUE / water_signal(matched[scan.body.array], scan.water.array[scan.body.array])
    return replace(scan, mr=scan.mr.like(matched))


def water_signal(in_phase: Array, water: Array) -> float:
    """The mean in-phase signal of the voxels in the brightest of three fuzzy C-means classes of the water image."""
    centres = fuzzy_c_means(thinned(water), 3)
    return float(in_phase[water > centres[1:].mean()].mean())


def fuzzy_c_means(values: Array, classes: int) -> Array:
    """Class centres, in rising order, with fuzziness 2."""
    counts, edges = np.histogram(values, 1024, (values.min(), np.quantile(values, _TOP)))
    levels = (edges[1:] + edges[:-1]) / 2
    centres = np.linspace(edges[0], edges[-1], 2 * classes + 1)[1::2]
    for _ in range(300):
        nearness = 1 / np.maximum(np.square(levels - centres[:, None]), 1e-30)
        weights = np.square(nearness / nearness.sum(0)) * counts
        centres = weights @ levels / weights.sum(1)
    return np.sort(centres)
