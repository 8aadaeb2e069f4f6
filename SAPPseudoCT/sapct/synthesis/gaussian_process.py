"""Local Gaussian process regression, for all three of the paper's kernels (Eqs. 1, 2, 5 and 6).

Each kernel is exp(−‖f − f′‖² / 2) once its features f are divided by their widths. With C the kernel between
the samples, y their residuals about a prior mean and k the kernel between them and the voxel, the voxel's residual
is kᵀ (C + σₙ² I)⁻¹ y. The voxels of a block share their samples, and so one factorisation.
"""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from sapct.image import Array
from sapct.numerics.bell import bell
from sapct.numerics.parallel import kernel, split

_CANDIDATES = 2000


class KernelFeatures(NamedTuple):
    """The features of a Gaussian kernel. Each weight is the reciprocal of that feature's kernel width."""

    taps: Array
    """[tap, (channel, dz, dy, dx)]: image values at or around the voxel."""
    tap_weights: Array
    position_weights: Array
    """The weight of a one-voxel step along z, y and x."""
    source_terms: Array
    """A weighted number for each source, such as its lung volume. The target's is 0."""

    @classmethod
    def of(cls, taps: object, tap_weights: object, position_weights: object, source_terms: object) -> "KernelFeatures":
        weights = (np.array(values, np.float32) for values in (tap_weights, position_weights, source_terms))
        return cls(np.array(taps, np.int64), *weights)


class Training(NamedTuple):
    """Images to draw samples from."""

    channels: Array
    """[source, channel, z, y, x], float32."""
    residuals: Array
    """[source, z, y, x], float32."""
    usable: Array
    """[source, z, y, x], boolean."""


def candidates(voxel_mm: Array, block: int, sources: int, spread_mm: float = 0.0) -> Array:
    """Where a block looks for samples, first choice first: [candidate, (source, dz, dy, dx)] from its first voxel.

    Nearest first or, with `spread_mm`, in one fixed random order that prefers places within that distance.
    """
    reach = np.ceil(max(3 * spread_mm, 7 * np.prod(voxel_mm) ** (1 / 3)) / voxel_mm).astype(int)
    places = np.indices((sources, *(2 * reach + block))).reshape(4, -1).T - (0, *reach)
    rank = np.square((places[:, 1:] - (block - 1) / 2) * voxel_mm).sum(1)
    if spread_mm:
        rank = rank / (2 * spread_mm**2) - np.random.default_rng(0).gumbel(size=len(rank))
    return places[np.argsort(rank.round(6), kind="stable")[:_CANDIDATES]].astype(np.int64)


def regress(
    target: Array, counts: Array, training: Training, features: KernelFeatures, places: Array, block: int, noise: float
) -> Array:
    """The residual at each voxel of `target` [channel, z, y, x] from `counts` samples; 0 without any."""
    out = np.zeros(counts.shape, np.float32)
    arguments = np.ascontiguousarray(target, np.float32), counts.astype(np.int16), training, features, places
    # The matrices are too small for LAPACK's own threads to pay.
    with threadpool_limits(1, "blas"):
        split(_regress, -(-len(counts) // block), *arguments, block, np.float32(noise**2), out)
    return out


@kernel
def draw_samples(usable: Array, places: Array, z: int, y: int, x: int, samples: Array) -> int:
    """Fill `samples` [sample, (source, z, y, x)] with the first usable places around a block; returns how many."""
    _, depth, rows, columns = usable.shape
    count = 0
    for n in range(len(places)):
        source, k, j, i = places[n, 0], z + places[n, 1], y + places[n, 2], x + places[n, 3]
        if 0 <= k < depth and 0 <= j < rows and 0 <= i < columns and usable[source, k, j, i]:
            samples[count, 0], samples[count, 1], samples[count, 2], samples[count, 3] = source, k, j, i
            count += 1
            if count == len(samples):
                break
    return count


@kernel
def _regress(
    start: int,
    stop: int,
    target: Array,
    counts: Array,
    training: Training,
    features: KernelFeatures,
    places: Array,
    block: int,
    noise_variance: float,
    out: Array,
) -> None:
    depth, rows, columns = counts.shape
    most = 1
    for value in counts[start * block : stop * block].flat:
        most = max(most, value)
    samples = np.empty((most, 4), np.int64)
    table = np.empty((len(features.taps) + 4, most + 1), np.float32)
    row, weights = np.empty(most, np.float32), np.empty(most, np.float32)
    voxels = np.empty((block**3, 3), np.int64)
    for z in range(start * block, stop * block, block):
        for y in range(0, rows, block):
            for x in range(0, columns, block):
                wanted, members = 0, 0
                for k in range(z, min(z + block, depth)):
                    for j in range(y, min(y + block, rows)):
                        for i in range(x, min(x + block, columns)):
                            if counts[k, j, i]:
                                voxels[members, 0], voxels[members, 1], voxels[members, 2] = k, j, i
                                wanted, members = max(wanted, counts[k, j, i]), members + 1
                count = draw_samples(training.usable, places, z, y, x, samples[:wanted]) if wanted else 0
                if not count:
                    continue
                for n in range(count):
                    source, k, j, i = samples[n, 0], samples[n, 1], samples[n, 2], samples[n, 3]
                    _describe(training.channels[source], k, j, i, features, features.source_terms[source], table, n)
                    weights[n] = training.residuals[source, k, j, i]
                covariance = np.zeros((count, count), np.float32)
                for n in range(count):
                    # The lower triangle is enough, but whole vectors are quicker than a ragged end.
                    _kernel_row(table, n, covariance[n, : min((n + 16) // 16 * 16, count)])
                    covariance[n, n] += noise_variance
                _solve(np.linalg.cholesky(covariance), weights)
                for member in range(members):
                    k, j, i = voxels[member, 0], voxels[member, 1], voxels[member, 2]
                    _describe(target, k, j, i, features, np.float32(0), table, most)
                    _kernel_row(table, most, row[:count])
                    total = np.float32(0)
                    for n in range(count):
                        total += row[n] * weights[n]
                    out[k, j, i] = total


@kernel
def _describe(
    channels: Array, z: int, y: int, x: int, features: KernelFeatures, term: np.float32, table: Array, n: int
) -> None:
    """Write a voxel's weighted features into column `n`. Beyond the image its edge continues."""
    _, depth, rows, columns = channels.shape
    taps, position = features.taps, features.position_weights
    table[0, n], table[1, n], table[2, n], table[3, n] = z * position[0], y * position[1], x * position[2], term
    for tap in range(len(taps)):
        k, j = min(max(z + taps[tap, 1], 0), depth - 1), min(max(y + taps[tap, 2], 0), rows - 1)
        i = min(max(x + taps[tap, 3], 0), columns - 1)
        table[tap + 4, n] = channels[taps[tap, 0], k, j, i] * features.tap_weights[tap]


@kernel
def _kernel_row(table: Array, n: int, row: Array) -> None:
    z, y, x, term = table[0, n], table[1, n], table[2, n], table[3, n]
    for m in range(len(row)):
        row[m] = (table[0, m] - z) ** 2 + (table[1, m] - y) ** 2 + (table[2, m] - x) ** 2 + (table[3, m] - term) ** 2
    for feature in range(4, len(table)):
        own = table[feature, n]
        for m in range(len(row)):
            row[m] += (table[feature, m] - own) ** 2
    for m in range(len(row)):
        row[m] = bell(row[m])


@kernel
def _solve(lower: Array, values: Array) -> None:
    """In place: (L Lᵀ)⁻¹ values. LAPACK stores L by columns, so both passes run down columns."""
    count, columns = len(lower), lower.T
    for n in range(count):
        values[n] /= columns[n, n]
        below, rest, own = columns[n, n + 1 :], values[n + 1 :], values[n]
        for m in range(len(below)):
            rest[m] -= own * below[m]
    for n in range(count - 1, -1, -1):
        below, rest, total = columns[n, n + 1 :], values[n + 1 :], values[n]
        for m in range(len(below)):
            total -= below[m] * rest[m]
        values[n] = total / columns[n, n]
