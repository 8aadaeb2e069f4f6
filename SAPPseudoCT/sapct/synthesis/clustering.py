"""K-means clustering of MR intensity, regularised by a Markov random field (SAP paper, section 2.2)."""

import numpy as np

from sapct.image import Array
from sapct.numerics.parallel import kernel, split
from sapct.preprocess.signal import noise_level, thinned
from sapct.settings.sections import Clustering


def k_means(values: Array, settings: Clustering) -> Array:
    """Cluster centres in rising order, by Lloyd's iteration from even spacing."""
    values = np.sort(thinned(values)).astype(np.float64)
    sums = np.concatenate([[0], np.cumsum(values)])
    centres = np.linspace(0, values[-1], 2 * settings.levels + 1)[1::2]
    cuts = np.zeros(settings.levels + 1, int)
    for _ in range(settings.iterations):
        before, cuts = cuts, np.searchsorted(values, [-np.inf, *(centres[1:] + centres[:-1]) / 2, np.inf])
        sizes = np.diff(cuts)
        centres = np.where(sizes > 0, np.diff(sums[cuts]) / np.maximum(sizes, 1), centres)
        if np.abs(cuts - before).sum() <= settings.tolerance * len(values):
            break
    return centres.astype(np.float32)


def cluster(mr: Array, regions: Array, centres: Array, settings: Clustering) -> Array:
    """Each voxel's level, from 1 (darkest); 0 where `regions` is 0.

    Iterated conditional modes lower (intensity − centre)² / 2·noise² − smoothing · (neighbours of the same level).
    Only neighbours in the same region count, so a composite is clustered as if each atlas had been on its own.
    """
    inside = regions > 0
    levels = np.zeros(mr.shape, np.int16)
    levels[inside] = np.searchsorted((centres[1:] + centres[:-1]) / 2, mr[inside]) + 1
    reward = np.float32(2 * settings.smoothing * noise_level(mr, inside) ** 2)
    mr, regions, levels = np.pad(mr.astype(np.float32), 1), np.pad(regions.astype(np.uint16), 1), np.pad(levels, 1)
    enough = settings.tolerance * np.count_nonzero(inside)
    for _ in range(settings.iterations if reward else 0):
        sweeps = [split(_sweep, len(inside), mr, regions, centres, reward, colour, levels) for colour in (0, 1)]
        if np.sum(sweeps) <= enough:
            break
    return levels[1:-1, 1:-1, 1:-1]


@kernel
def _sweep(
    start: int, stop: int, mr: Array, regions: Array, centres: Array, reward: float, colour: int, levels: Array
) -> int:
    """One red–black ICM sweep over the padded arrays. Returns the number of voxels that changed level."""
    _, rows, columns = mr.shape
    around = np.empty(8, np.int16)
    changed = 0
    for z in range(start + 1, stop + 1):
        for y in range(1, rows - 1):
            for x in range(1 + (z + y + colour) % 2, columns - 1, 2):
                region = regions[z, y, x]
                if not region:
                    continue
                around[:] = 0
                for n, (k, j, i) in enumerate(
                    ((z - 1, y, x), (z + 1, y, x), (z, y - 1, x), (z, y + 1, x), (z, y, x - 1), (z, y, x + 1))
                ):
                    around[n] = levels[k, j, i] * (regions[k, j, i] == region)
                best, lowest = levels[z, y, x], np.float32(1e30)
                for n in range(-1, 6):
                    level = levels[z, y, x] if n < 0 else around[n]
                    alike = 0
                    for other in range(8):
                        alike += around[other] == level
                    energy = (mr[z, y, x] - centres[max(level - 1, 0)]) ** 2 - reward * np.float32(alike)
                    if level and energy < lowest:
                        best, lowest = level, energy
                changed += best != levels[z, y, x]
                levels[z, y, x] = best
    return changed
