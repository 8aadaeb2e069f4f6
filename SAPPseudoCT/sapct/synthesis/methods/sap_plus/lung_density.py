"""The lungs' mean density, from their signal and from their volume (SAP paper, section 2.3.3).

The network sees only what is near a voxel. So it cannot know how deeply the patient breathed in, nor tell a faint
signal from the noise floor.
"""

import numpy as np

from sapct.image import AIR_HU, Array
from sapct.numerics.masks import bounding_box, dilate, erode
from sapct.preprocess.scan import Scan

_FEWEST = 4
_REACH = 1.3  # beyond the library's volumes; a still smaller lung is more likely one of two than a denser one
_CLEAR_MM, _LEAST_VOXELS = 6.0, 500
_SPREAD = 0.2  # of log density between patients, which is the error without any clue
_LEAST_SIGNALS, _OTHER_SEQUENCE = 3, 2.0


def lung_signal(scan: Scan) -> float:
    """The mean signal deep in the lungs, less the noise floor of the air around the body. NaN if there is none."""
    if not scan.lungs.array.any():
        return np.nan
    box, voxel = bounding_box(scan.lungs.array)[0], scan.mr.grid.voxel_mm
    mr = scan.mr.array[box]
    deep = mr[erode(scan.lungs.array[box], _CLEAR_MM, voxel)]
    air = mr[~dilate(scan.body.array[box], _CLEAR_MM, voxel) & (mr > 0)]
    if deep.size < _LEAST_VOXELS:
        return np.nan
    power = float(deep.mean()) ** 2 - (float(np.median(air)) ** 2 if air.size >= _LEAST_VOXELS else 0)
    return power**0.5 if power > 0 else np.nan


def signal_gain(signals: Array, mean_hu: Array) -> Array:
    """Density for each unit of signal, and the weight that this deserves against the network's own density.

    Signal follows proton density only where the echo time is short enough, which the library shows.
    """
    known = np.isfinite(signals) & (mean_hu > AIR_HU)
    if (count := known.sum()) < _LEAST_SIGNALS:
        return np.zeros(2)
    gains = np.log((mean_hu[known] - AIR_HU) / signals[known])
    # One more patient, with the whole spread as their error, keeps a few from agreeing by chance.
    variance = (count * gains.var() + _SPREAD**2) / count
    return np.array([np.exp(gains.mean()), max(1 - variance / _SPREAD**2, 0)])


def by_signal(hu: Array, signal: float, gain: Array) -> Array:
    """Lung voxels with their mean drawn towards what the signal gives."""
    if not hu.size or not gain[1] or (own := hu.mean() - AIR_HU) <= 0:
        return hu
    ratio = gain[0] * signal / own
    return _with_mean(hu, own * ratio ** gain[1] + AIR_HU) if 1 / _OTHER_SEQUENCE < ratio < _OTHER_SEQUENCE else hu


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
    """Lung voxels with the mean that the line gives."""
    if volume_ml is None or not 0 < line[2] < volume_ml:
        return hu
    return _with_mean(hu, float(np.exp(np.polyval(line[:2], np.log(min(volume_ml, line[3]))))) + AIR_HU)


def _with_mean(hu: Array, wanted: float) -> Array:
    """The more air a voxel holds, the more of the change it takes."""
    air = np.maximum(-hu, 0)
    return hu + (wanted - hu.mean()) / air.mean() * air if air.any() else hu
