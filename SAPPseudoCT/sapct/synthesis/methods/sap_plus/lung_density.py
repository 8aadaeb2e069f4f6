"""Lung density against lung volume (SAP paper, section 2.3.3).

The network sees only what is near a voxel, so it cannot know how deeply the patient breathed in.
"""

import numpy as np

from sapct.image import AIR_HU, Array

_FEWEST = 4
_REACH = 1.3  # beyond the library's volumes; a still smaller lung is more likely one of two than a denser one


def volume_line(volumes_ml: Array, mean_hu: Array) -> Array:
    """Slope and intercept of log density on log volume, then the least and most volume that they serve.

    All are 0 unless, for a patient who is left out, the line halves the error of the others' mean.
    """
    known = np.isfinite(volumes_ml) & (mean_hu > AIR_HU)
    x, y, count = np.log(volumes_ml[known]), np.log(mean_hu[known] - AIR_HU), known.sum()
    if count < _FEWEST or len(np.unique(x)) < count:
        return np.zeros(4)
    line = np.polyfit(x, y, 1)
    leverage = 1 / count + np.square(x - x.mean()) / (count * x.var())
    with_line, without = (y - np.polyval(line, x)) / (1 - leverage), (y - y.mean()) / (1 - 1 / count)
    if np.linalg.norm(with_line) >= np.linalg.norm(without) / 2:
        return np.zeros(4)
    return np.array([*line, np.exp(x.min()) / _REACH, np.exp(x.max()) * _REACH])


def inflated(hu: Array, volume_ml: float | None, line: Array) -> Array:
    """Lung voxels with the mean that the line gives. The more air a voxel holds, the more of the change it takes."""
    air = np.maximum(-hu, 0)
    if volume_ml is None or not 0 < line[2] < volume_ml or not air.any():
        return hu
    wanted = np.exp(np.polyval(line[:2], np.log(min(volume_ml, line[3])))) + AIR_HU
    return hu + (wanted - hu.mean()) / air.mean() * air
