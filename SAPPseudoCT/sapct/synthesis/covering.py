"""A few atlases that together serve every region of a target."""

import numpy as np

from sapct.image import Array

_SHARPNESS = 8.0
_CHANCE = 0.3  # the correlation that unrelated anatomy reaches
_MOST_FACTOR = 3


def choose(merits: Array, count: int) -> list[int]:
    """The rows of `merits` [candidate, region] that serve the regions best, one after another.

    Each adds most to the mean logarithm of the regions' total weight, so a region that is well served counts for
    little. `count` are taken, and more while they are needed to bring that many to the typical region, as when
    each atlas shows only a part of the target.
    """
    weights = np.exp(np.float32(_SHARPNESS) * merits)
    total = np.full(merits.shape[1], np.exp(_SHARPNESS * _CHANCE), np.float32)
    reaches, chosen = merits > _CHANCE / 3, list[int]()
    wanted = np.minimum(reaches.sum(0), count / 2)
    while len(chosen) < min(len(merits), _MOST_FACTOR * count):
        if len(chosen) >= count and (reaches[chosen].sum(0) >= wanted).mean() > 0.9:
            break
        gains = np.log(total + weights).sum(1)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        total += weights[chosen[-1]]
    return chosen
