"""Self-similarity context (Heinrich et al. 2013) and brightness, packed in 64 bits a voxel.

Each value is a run of set bits as long as the value is large, so the number of differing bits between two words is
the sum of their absolute differences.
"""

import itertools

import numpy as np

from sapct.image import Array
from sapct.numerics.filters import blur
from sapct.numerics.parallel import kernel, split

OUTSIDE = np.int64(-(2**61))
"""Three spare bits, set where an image has no data, which add a small cost to matching its extrapolated edge."""

# The twelve pairs of a voxel's face neighbours that share an edge are six steps, each taken from two places.
_AXES = np.eye(3, dtype=np.int64)
_SIDES = [(a, sign * b) for a, b in itertools.combinations(_AXES, 2) for sign in (1, -1)]
_STEPS = np.array([b - a for a, b in _SIDES])
_PLACES = np.array([(step, *(place + 1)) for step, (a, b) in enumerate(_SIDES) for place in (a, -b)])
_FLAT = 0.01  # squared differences below this are noise
_SIGMA = 0.6
_BITS_PER_UNIT = 4.0


def describe(values: Array) -> Array:
    """The 64-bit descriptor of each voxel of an image that is scaled to put soft tissue at 1."""
    padded = np.pad(values, 2, mode="edge")

    def shifted(step: Array) -> Array:
        return padded[tuple(slice(1 + by, size + 3 + by) for by, size in zip(step, values.shape, strict=True))]

    here = shifted(np.zeros(3, int))
    distances, difference = np.empty((len(_STEPS), *here.shape), np.float32), np.empty(here.shape, np.float32)
    for step, out in zip(_STEPS, distances, strict=True):
        blur(np.square(np.subtract(here, shifted(step), out=difference), out=difference), _SIGMA, out)
    words = np.empty(values.shape, np.int64)
    split(_pack, len(words), distances, _PLACES, values, words)
    return words


@kernel
def _pack(start: int, stop: int, distances: Array, places: Array, values: Array, words: Array) -> None:
    _, rows, columns = words.shape
    least, scale = np.empty(columns, np.float32), np.empty(columns, np.float32)
    halves = np.empty((2, columns), np.int32)
    for z in range(start, stop):
        for y in range(rows):
            least[:] = np.float32(1e30)
            scale[:] = 0
            for n in range(12):
                row = distances[places[n, 0], z + places[n, 1], y + places[n, 2], places[n, 3] :]
                for x in range(columns):
                    least[x] = min(least[x], row[x])
                    scale[x] += row[x]
            for x in range(columns):
                scale[x] = np.float32(1) / (scale[x] / np.float32(12) - least[x] + np.float32(_FLAT))
            halves[:] = 0
            for n in range(12):
                row, half = distances[places[n, 0], z + places[n, 1], y + places[n, 2], places[n, 3] :], halves[n // 6]
                for x in range(columns):
                    # The thresholds cut exp(-d) into five equal steps.
                    d = (row[x] - least[x]) * scale[x]
                    run = (d > np.float32(0.22)) + 2 * (d > np.float32(0.51)) + 4 * (d > np.float32(0.92))
                    half[x] = half[x] << 4 | run + 8 * (d > np.float32(1.61))
            for x in range(columns):
                bright = min(max(int(values[z, y, x] * np.float32(_BITS_PER_UNIT) + np.float32(0.5)), 0), 13)
                words[z, y, x] = ((1 << bright) - 1) << 48 | np.int64(halves[0, x]) << 24 | halves[1, x]
