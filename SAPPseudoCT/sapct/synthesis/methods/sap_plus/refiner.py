"""The last layers: 3 × 3 × 3 voxels of the MR and of the U-Net's result, through a wide perceptron.

The U-Net finds the bones, but in the time that it has it learns only roughly which HU go with which signal. These
layers are trained after it on single voxels, which takes a minute.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import logit

from sapct.image import Array
from sapct.numerics.parallel import kernel, split
from sapct.synthesis.methods.sap_plus.layers import ALWAYS, MR, OUTPUTS, Outputs, network_input

_HIDDEN = (128, 96)
_PER_LAYER = 15
_SCALES = np.array([4, 1, 1, 2], np.float32)  # of the outputs
_AROUND = 5  # layers whose neighbourhood is shown, besides one for each further MR channel


def shapes(layers: int) -> dict[str, tuple[int, ...]]:
    """For a network that is shown that many layers. A matrix's bias has the same name with "+"."""
    widths = OUTPUTS + layers + 1 + _PER_LAYER * (_AROUND + layers - len(ALWAYS)), *_HIDDEN, OUTPUTS
    names = "refine-1", "refine-2", "refine-head"
    matrices = {name: (widths[n], widths[n + 1]) for n, name in enumerate(names)}
    return {**matrices, **{f"{name}+": shape[1:] for name, shape in matrices.items()}}


def features(layers: Array, bright: float, found: Array, voxels: Array) -> Array:
    """[voxel, feature] at flat indices, the same in any mirror image or quarter turn. `found` is as from `predict`."""
    signal = np.minimum(layers[MR], 4, dtype=np.float32)
    # Each further channel as a share of the signal, such as fat's. The share alone is noise where there is none.
    further = [signal * np.maximum(layer - np.float32(1), 0) for layer in layers[len(ALWAYS) :]]
    bone, median = 2 * found[0] - 1, np.tanh(2 * found[1])
    around = np.stack([signal - 1, layers[ALWAYS.index("body")], layers[0], bone, median, *further], dtype=np.float32)
    own = network_input(layers.reshape(len(layers), -1)[:, voxels], bright)
    out = np.empty((len(voxels), OUTPUTS + own.shape[1] + _PER_LAYER * len(around)), np.float32)
    chance, median, mean, error = found.reshape(OUTPUTS, -1)[:, voxels]
    outputs = logit(chance.clip(1e-5, 1 - 1e-5)), median, mean, np.log(np.maximum(error, 1e-4))
    out[:, :OUTPUTS] = np.column_stack(outputs) / _SCALES
    out[:, OUTPUTS : OUTPUTS + own.shape[1]] = own
    split(_rings, len(voxels), around, voxels, OUTPUTS + own.shape[1], out)
    return out


def apply(weights: Mapping[str, Any], rows: Any) -> Outputs:
    """The U-Net's outputs, refined. It takes arrays of numpy or of JAX."""
    x = rows
    for name in ("refine-1", "refine-2"):
        x = x @ weights[name] + weights[f"{name}+"]
        x = x * (x > 0)
    return Outputs(*((rows[:, :OUTPUTS] + x @ weights["refine-head"] + weights["refine-head+"]) * _SCALES).T)


@kernel
def _rings(start: int, stop: int, layers: Array, voxels: Array, first: int, out: Array) -> None:
    """In each of three slices: the middle; the mean, least and greatest of its four neighbours; the corners' mean."""
    count, depth, rows, columns = layers.shape
    for n in range(start, stop):
        z, y, x = voxels[n] // (rows * columns), voxels[n] // columns % rows, voxels[n] % columns
        front, back, right, left = max(y - 1, 0), min(y + 1, rows - 1), max(x - 1, 0), min(x + 1, columns - 1)
        for layer in range(count):
            for step in range(3):
                v, at = layers[layer, min(max(z + step - 1, 0), depth - 1)], first + _PER_LAYER * layer + 5 * step
                a, b, c, d = v[front, x], v[back, x], v[y, right], v[y, left]
                out[n, at], out[n, at + 1] = v[y, x], (a + b + c + d) / 4
                out[n, at + 2], out[n, at + 3] = min(a, b, c, d), max(a, b, c, d)
                out[n, at + 4] = (v[front, right] + v[front, left] + v[back, right] + v[back, left]) / 4
