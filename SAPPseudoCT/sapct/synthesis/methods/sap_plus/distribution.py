"""A voxel's HU as probabilities over fixed levels, and the one value and error that are made of them.

A mean would smear a bone whose place is unsure into a wide faint one. So a voxel is first called bone or not, and then
takes the value that is typical of its side.
"""

from typing import NamedTuple

import numpy as np

from sapct.image import Array
from sapct.numerics.parallel import kernel
from sapct.synthesis.inputs import INTERVAL_90

LEVELS = np.concatenate(
    [
        [-1000, -900, -800, -700, -550, -400, -250, -160, -120, -90, -60, -30, 0, 25, 50, 80, 110],
        [140, 175, 220, 280, 360, 460, 600, 800, 1100, 1500, 2000],
    ],
    dtype=np.float32,
)

_EDGES = np.concatenate([LEVELS[:1], (LEVELS[1:] + LEVELS[:-1]) / 2, LEVELS[-1:]])
_CUTS = (0.25, 0.75)
_DOUBT = 0.05  # from this chance of bone on, a voxel's error is scaled as bone's
_SCALES = np.geomspace(0.7, 3.0, 41)


class Summary(NamedTuple):
    """For each voxel."""

    bone: Array
    """The probability."""
    if_not_bone: Array
    if_bone: Array
    mean: Array
    variance: Array


def soft_labels(hu: Array) -> Array:
    """[voxel, level]: each value shared between the two levels around it, so that the mean is kept."""
    position = np.interp(hu, LEVELS, np.arange(len(LEVELS))).astype(np.float32)
    return np.maximum(1 - np.abs(position[:, None] - np.arange(len(LEVELS), dtype=np.float32)), 0)


def summarise(probabilities: Array, bone_hu: float) -> Array:
    """The rows of a `Summary`. Outside bone the value is the median, which a small chance of gas does not move."""
    share = np.clip((_EDGES[1:] - np.float32(bone_hu)) / np.diff(_EDGES), 0, 1)
    bone_values = np.maximum(LEVELS, (_EDGES[1:] + np.float32(bone_hu)) / 2 * (share < 1))
    bone, bone_total, mean, square = np.stack([share, share * bone_values, LEVELS, LEVELS**2]) @ probabilities.T
    if_not_bone = np.minimum(_quantiles(probabilities, (1 - bone) / 2, _EDGES), np.float32(bone_hu - 1))
    if_bone = np.maximum(bone_total / np.maximum(bone, np.float32(1e-20)), np.float32(bone_hu + 1))
    return np.stack([bone, if_not_bone, if_bone, mean, np.maximum(square - mean * mean, 0)])


def volume_keeping_cut(bone: Array) -> float:
    """The probability above which there are as many voxels as there is bone to be expected."""
    likely, count = bone[bone > _CUTS[0]], round(float(bone.sum(dtype=np.float64)))
    if not 0 < count < len(likely):
        return _CUTS[0] if count else _CUTS[1]
    return min(float(np.partition(likely, -count)[-count]), _CUTS[1])


def chosen(summary: Summary, lungs: Array, cut: float) -> Array:
    """Attenuation adds up along a line, so in the lungs, whose vessels the MR does not show, the mean counts."""
    return np.where(lungs, summary.mean, np.where(summary.bone >= cut, summary.if_bone, summary.if_not_bone))


def uncertainty(summary: Summary, lungs: Array, values: Array, scales: Array) -> Array:
    """The root mean square error that the probabilities give for `values`, times the tissue's scale."""
    soft, bone, lung = scales.astype(np.float32)
    scale = np.where(lungs, lung, soft + (bone - soft) * np.minimum(summary.bone / np.float32(_DOUBT), 1))
    return scale * np.sqrt(summary.variance + np.square(values - summary.mean))


def calibrated_scales(summary: Summary, lungs: Array, hu: Array, weights: Array, bone_hu: float) -> Array:
    """The scales at which the 90 % interval holds the true `hu` that often in soft tissue, in bone and in lung."""
    scales, values, is_bone = np.ones(3), chosen(summary, lungs, 0.5), hu >= bone_hu

    def miss(trial: Array, where: Array) -> float:
        inside = np.abs(values - hu) <= INTERVAL_90 * uncertainty(summary, lungs, values, trial)
        return abs(float(np.average(inside[where], weights=weights[where])) - 0.9)

    # Soft tissue that may be bone takes some of bone's scale, so those two are set twice.
    for index, where in (*((1, is_bone), (0, ~is_bone & ~lungs)) * 2, (2, lungs)):
        if where.any():
            scales[index] = min(_SCALES, key=lambda scale: miss(np.where(np.arange(3) == index, scale, scales), where))
    return scales


@kernel
def _quantiles(probabilities: Array, shares: Array, edges: Array) -> Array:
    out = np.empty(len(shares), np.float32)
    for voxel in range(len(shares)):
        left, level = shares[voxel], 0
        while level < len(edges) - 2 and left > probabilities[voxel, level]:
            left, level = left - probabilities[voxel, level], level + 1
        within = min(left / (probabilities[voxel, level] + np.float32(1e-20)), np.float32(1))
        out[voxel] = edges[level] + within * (edges[level + 1] - edges[level])
    return out
