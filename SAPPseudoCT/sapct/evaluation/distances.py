"""Distances in millimetres between a reference mask and a candidate, from voxel centre to voxel centre."""

import numpy as np
from scipy.spatial import KDTree

from sapct.evaluation.measures import Measures
from sapct.image import Array
from sapct.numerics.parallel import kernel, split

_NEAR_VOXELS = 8
_NAMES = ("masd_mm", "hausdorff_mm", "hausdorff95_mm", "hausdorff_directed_mm", "distance_error_mm")


def distances(reference: Array, candidate: Array, voxel_mm: Array) -> Measures:
    """Measure the surface distances between a reference mask and a candidate.

    Args:
        reference: A boolean array, indexed z, y, x.
        candidate: A boolean array of the same shape.
        voxel_mm: The voxel size in mm along z, y and x, as `Grid.voxel_mm` gives it.

    Returns:
        Distances in mm, all None if either mask is empty: the mean absolute surface distance `masd_mm`; the symmetric
        `hausdorff_mm` and `hausdorff95_mm`; `hausdorff_directed_mm`, from the reference to the candidate; and
        `distance_error_mm` (Klein et al. 2009, as in the SAP paper). The last runs from the reference's surface to the
        whole candidate, so it is 0 where that surface lies inside the candidate.

    Example:
        >>> cube = np.pad(np.ones((4, 4, 4), bool), 2)
        >>> distances(cube, np.roll(cube, 1, axis=0), np.array([3.0, 1.0, 1.0]))["hausdorff_mm"]
        3.0
    """
    if not (reference.any() and candidate.any()):
        return dict.fromkeys(_NAMES)
    of_reference, of_candidate = _surface(reference), _surface(candidate)
    forward = _nearest(of_reference, of_candidate, voxel_mm)
    backward = _nearest(of_candidate, of_reference, voxel_mm)
    values = (
        (forward.mean() + backward.mean()) / 2,
        max(forward.max(), backward.max()),
        max(np.percentile(forward, 95), np.percentile(backward, 95)),
        forward.max(),
        np.where(candidate[of_reference], 0, forward).mean(),
    )
    return dict(zip(_NAMES, map(float, values), strict=True))


def distance_error_map(reference: Array, candidate: Array, voxel_mm: Array) -> Array:
    """For each voxel of the reference, how far the candidate is, which must not be empty; 0 elsewhere."""
    missed = reference & ~candidate
    errors = np.zeros(reference.shape, np.float32)
    errors[missed] = _nearest(missed, _surface(candidate), voxel_mm)
    return errors


def _surface(mask: Array) -> Array:
    """The voxels with a face on the background or on the array's edge."""
    # Comparing shifted views is much quicker than scipy's erosion.
    inner = mask[1:-1, 1:-1, 1:-1].copy()
    for axis in range(3):
        for shifted in (slice(None, -2), slice(2, None)):
            inner &= mask[tuple(shifted if other == axis else slice(1, -1) for other in range(3))]
    surface = mask.copy()
    surface[1:-1, 1:-1, 1:-1] &= ~inner
    return surface


def _nearest(sources: Array, targets: Array, voxel_mm: Array) -> Array:
    """For each source voxel, in array order, the distance to the nearest target voxel."""
    voxels, found = np.flatnonzero(sources), np.full(np.count_nonzero(sources), np.nan)
    # Most are a few voxels from a target, where looking around is much quicker than a tree.
    reach = np.floor(_NEAR_VOXELS * voxel_mm.min() / voxel_mm).astype(int)
    steps = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    lengths = np.linalg.norm(steps * voxel_mm, axis=1)
    order = np.argsort(lengths)[: np.count_nonzero(lengths <= _NEAR_VOXELS * voxel_mm.min())]
    split(_look_around, len(voxels), voxels, np.ascontiguousarray(targets), steps[order], lengths[order], found)
    if (far := np.isnan(found)).any():
        tree = KDTree(_positions(np.flatnonzero(targets), targets, voxel_mm), balanced_tree=False, compact_nodes=False)
        found[far] = tree.query(_positions(voxels[far], targets, voxel_mm))[0]
    return found


@kernel
def _look_around(
    start: int, stop: int, voxels: Array, targets: Array, steps: Array, lengths: Array, out: Array
) -> None:
    depth, rows, columns = targets.shape
    for n in range(start, stop):
        z, y, x = voxels[n] // (rows * columns), voxels[n] // columns % rows, voxels[n] % columns
        for step in range(len(steps)):
            k, j, i = z + steps[step, 0], y + steps[step, 1], x + steps[step, 2]
            if 0 <= k < depth and 0 <= j < rows and 0 <= i < columns and targets[k, j, i]:
                out[n] = lengths[step]
                break


def _positions(voxels: Array, mask: Array, voxel_mm: Array) -> Array:
    return np.column_stack(np.unravel_index(voxels, mask.shape)) * voxel_mm
