"""Regularisation of the discrete displacement search: min-sum dynamic programming along each axis in turn.

Many chains of nodes are worked side by side in 16-bit integers, so that every inner loop is a run of whole vectors.
"""

import numpy as np

from sapct.image import Array
from sapct.numerics.parallel import kernel, split

_LANES = 128
_DEAREST = 8000  # a cost and two messages must fit 16 bits


def agreed_shifts(cost: Array, penalties: Array) -> Array:
    """The index of each node's best shift. `cost` [dz, dy, dx, z, y, x] is used up.

    `penalties[a, b]` is the cost of neighbours along axis a whose shifts differ by one along axis b.
    """
    labels, nodes = np.array(cost.shape[:3]), np.arange(cost[0, 0, 0].size).reshape(cost.shape[3:])
    table, best = cost.reshape(-1, nodes.size), np.empty(nodes.size, np.int16)
    # One axis after the other, so that in the end messages have passed between all nodes.
    for axis in (2, 1, 0):
        firsts = nodes.take(0, axis).ravel()
        chains = np.resize(firsts, (-(-len(firsts) // _LANES), _LANES)).astype(np.uint32)
        steps = np.clip(np.rint(penalties[axis]), 1, _DEAREST // labels.sum()).astype(np.int16)
        along = np.moveaxis(nodes, axis, 0)[:, 0, 0].astype(np.uint32)
        split(_agree, len(chains), table, chains, len(firsts), along, labels, steps, axis == 0, best)
    return best.reshape(nodes.shape)


@kernel
def _agree(
    start: int,
    stop: int,
    cost: Array,
    chains: Array,
    total: int,
    along: Array,
    labels: Array,
    steps: Array,
    last: bool,
    best: Array,
) -> None:
    """Replace the costs by half their min-marginals along the chains or, the `last` time, note the least."""
    count, length, width = len(cost), len(along), chains.shape[1]
    own, forward = np.empty((length, count * width), np.int16), np.empty((length, count * width), np.int16)
    backward, least, choice = np.empty(count * width, np.int16), np.empty(width, np.int16), np.empty(width, np.int16)
    for bundle in range(start, stop):
        firsts, lanes = chains[bundle], min(width, total - bundle * width)
        for label in range(count):
            for n in range(length):
                source, target = cost[label, along[n] :], own[n, label * width :]
                for lane in range(width):
                    target[lane] = source[firsts[lane]]
        forward[0] = 0
        for n in range(1, length):
            for i in range(count * width):
                forward[n, i] = forward[n - 1, i] + own[n - 1, i]
            _relax(forward[n], labels, steps, least)
        backward[:] = 0
        for n in range(length - 1, -1, -1):
            for i in range(count * width):
                backward[i] += own[n, i]
                own[n, i] = min(np.int16(backward[i] + forward[n, i]) >> 1, _DEAREST)
            if n:
                _relax(backward, labels, steps, least)
        if last:
            for n in range(length):
                # Among equals the node stays where it is.
                least[:], choice[:] = own[n, count // 2 * width : (count // 2 + 1) * width], count // 2
                for label in range(count):
                    row = own[n, label * width :]
                    for lane in range(width):
                        choice[lane] = np.int16(label) if row[lane] < least[lane] else choice[lane]
                        least[lane] = min(least[lane], row[lane])
                for lane in range(lanes):
                    best[along[n] + firsts[lane]] = choice[lane]
        else:
            for label in range(count):
                for n in range(length):
                    source, target = own[n, label * width :], cost[label, along[n] :]
                    for lane in range(lanes):
                        target[firsts[lane]] = source[lane]


@kernel
def _relax(message: Array, labels: Array, steps: Array, least: Array) -> None:
    """The lower envelope under an L1 penalty, less its minimum: two sweeps along each axis of the shifts."""
    width = len(least)
    least[:] = message[:width]
    for first in range(0, len(message), width):
        row = message[first:]
        for lane in range(width):
            least[lane] = min(least[lane], row[lane])
    for first in range(0, len(message), width):
        row = message[first:]
        for lane in range(width):
            row[lane] -= least[lane]
    groups, run = 1, len(message)
    for axis in range(3):
        count, step = labels[axis], steps[axis]
        run //= count
        for group in range(groups):
            for sweep in range(2 * count - 2):
                origin = sweep if sweep < count - 1 else 2 * count - 2 - sweep
                source = message[(group * count + origin) * run :]
                target = message[(group * count + origin + (1 if sweep < count - 1 else -1)) * run :]
                for i in range(run):
                    target[i] = min(target[i], np.int16(source[i] + step))
        groups *= count
