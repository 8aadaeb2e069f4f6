"""The network's opinion of a target."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sapct.image import Array, Grid, Image
from sapct.numerics.masks import bounding_box
from sapct.numerics.resampling import regrid
from sapct.registration.pose import Pose
from sapct.synthesis.methods.sap_plus import refiner
from sapct.synthesis.methods.sap_plus.layers import ALWAYS, HU_UNIT, MR, brightest, network_input, stacked
from sapct.synthesis.methods.sap_plus.model import Model, network_grid

# The first 2, 4 and 8 are each a group, so their mean is the same for a patient who lies in any of those poses.
_POSES = [Pose(mirrored, turns) for turns in (0, 2, 1, 3) for mirrored in (False, True)]
_EFFORT_VOXELS = 7_000_000  # a small scan is shown in as many poses as this allows
_SLAB_VOXELS, _OVERLAP = 1_500_000, 4
_BORDER = 2
_REFINED_VOXELS, _CACHED_ROWS = 200_000, 1000
_UNITS = (1.0, HU_UNIT, HU_UNIT, HU_UNIT)
_SIZE_STEP = np.array([8, 16, 16])  # multiples of the network's stride; each new size is compiled


@dataclass(frozen=True, eq=False)
class Opinion:
    """Arrays on the target's grid; values are in HU."""

    bone: Array
    """The probability."""
    median: Array
    mean: Array
    """In bone and in the lungs."""
    error: Array
    """The median's expected absolute error."""

    def mix_in(self, other: "Opinion", share: float) -> None:
        """In place: a whole body's opinion is 200 MB."""
        for name, own in vars(self).items():
            own += np.float32(share) * (getattr(other, name) - own)


def opinion(model: Model, layers: Mapping[str, Array], grid: Grid, scale: float = 1.0) -> Opinion:
    """The mean over several poses. A patient of that `scale`, such as a child, is shown at the library's size."""
    box = bounding_box(layers["body"], 2)
    parts = {name: Image(values, grid).cropped(box) for name, values in layers.items() if name in model.layers}
    own = parts["mr"].grid
    seen = network_grid(own, model.spacing * scale)
    shown = stacked({name: _on(part, seen) for name, part in parts.items()}, model.layers)
    del parts
    bright = brightest(shown[MR], shown[ALWAYS.index("body")])
    poses = _POSES[: next((count for count in (8, 4, 2) if count * shown[0].size <= _EFFORT_VOXELS), 1)]
    total = np.zeros((4, *seen.shape), np.float32)
    for pose in poses:
        _add(model, pose.voxels(shown), bright, pose.voxels(total), is_square=len(poses) == len(_POSES))
    results = []
    for values, unit in zip(total, _UNITS, strict=True):
        results.append(np.zeros(grid.shape, np.float32))
        results[-1][box] = _on(Image(values * np.float32(unit / len(poses)), seen), own)
    return Opinion(*results)


def refined(model: Model, layers: Mapping[str, Array], found: Opinion) -> Opinion:
    """The opinion after the last layers, which work on the target's own voxels."""
    body = layers["body"]
    bright, out = brightest(layers["mr"], body), [np.zeros(body.shape, np.float32) for _ in _UNITS]
    step = max(_REFINED_VOXELS // body[0].size, 1)
    for start in range(0, len(body), step):
        near = slice(max(start - 1, 0), start + step + 1)
        wanted = body[near].copy()
        wanted[: start - near.start] = wanted[start + step - near.start :] = False
        if (voxels := np.flatnonzero(wanted)).size:
            slab = stacked({name: values[near] for name, values in layers.items()}, model.layers)
            before = np.stack([values[near] / unit for values, unit in zip(vars(found).values(), _UNITS, strict=True)])
            rows = refiner.features(slab, bright, before, voxels)
            parts = np.array_split(rows, -(-len(rows) // _CACHED_ROWS))
            logit, median, mean, log_error = np.hstack([refiner.apply(model.weights, part) for part in parts])
            after = expit(logit), median, mean, np.exp(log_error.clip(-8, 2))
            for target, values, unit in zip(out, after, _UNITS, strict=True):
                target[near][wanted] = values * unit
    return Opinion(*out)


def _on(image: Image, grid: Grid) -> Array:
    return image.array if grid.matches(image.grid) else regrid(image, grid).array


def _add(model: Model, layers: Array, bright: float, total: Array, *, is_square: bool) -> None:
    """Add the network's outputs to `total`, slab by slab. Square slices need one compilation for all turns."""
    from sapct.synthesis.methods.sap_plus.network import predict  # JAX is slow to import

    depth, rows, columns = layers.shape[1:]
    plane = np.full(2, max(rows, columns)) if is_square else np.array([rows, columns])
    plane = -(-(plane + 2 * _BORDER) // _SIZE_STEP[1:]) * _SIZE_STEP[1:]
    count = -(-depth // max(_SLAB_VOXELS // plane.prod() - 2 * _OVERLAP, 2 * _OVERLAP))
    slices = -(-(-(-depth // count) + 2 * _OVERLAP) // _SIZE_STEP[0]) * _SIZE_STEP[0] - 2 * _OVERLAP
    padding = (
        (0, 0),
        (0, 0),
        *((_BORDER, size - own - _BORDER) for size, own in zip(plane, (rows, columns), strict=True)),
    )
    for start in range(0, depth, slices):
        slab = layers.take(np.arange(start - _OVERLAP, start + slices + _OVERLAP), 1, mode="clip")
        found = predict(model.weights, network_input(np.pad(slab, padding, "edge"), bright))
        target = total[:, start : start + slices]
        inner = tuple(
            slice(first, first + size)
            for first, size in zip((_OVERLAP, _BORDER, _BORDER), target.shape[1:], strict=True)
        )
        target += np.asarray(found)[:, *inner]
