"""The mean over the atlases that have a vote, which most fusion rules come down to."""

from collections.abc import Iterable

import numpy as np

from sapct.image import Array


def weighted_mean(shape: tuple[int, ...], ballots: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The weighted mean of each atlas's (values, weights), and the mask of voxels with any weight."""
    total, weight = np.zeros((2, *shape), np.float32)
    for values, weights in ballots:
        total += values * weights
        weight += weights
    covered = weight > 0
    return np.divide(total, weight, out=total, where=covered), covered
