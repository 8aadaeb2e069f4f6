"""A residual 3-D U-Net in JAX, as a dictionary of plain arrays.

Its shape follows from what is fast on a CPU. Each 3-D convolution is a 2-D one over three stacked slices, and the
finest level works on blocks of 2 × 2 pixels, because convolutions with under 32 channels are limited by memory. A small
perceptron then gives each voxel its own output.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sapct.image import Array
from sapct.synthesis.methods.sap_plus.layers import outputs

Weights = Mapping[str, Any]


_WIDTHS = (32, 64, 96)
_BLOCKS = ("fine-in", "middle-in", "coarse-1", "coarse-2", "middle-out", "fine-out")
_TAPS = {"fine-in": (9, 9), "fine-out": (27, 9)}  # 9 is within a slice
_PER_VOXEL, _HIDDEN = 9, 16


def shapes(inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
    """Each layer's matrix is [taps × inputs, outputs]; its bias has the same name with "+"."""
    fine, middle, coarse = _WIDTHS
    layers = {"stem": (27 * 4 * inputs, fine), "down-1": (8 * fine, middle), "down-2": (8 * middle, coarse)}
    layers |= {"up-2": (coarse, 8 * middle), "up-1": (middle, 8 * fine), "up-0": (fine, 4 * _PER_VOXEL)}
    for block, width in zip(_BLOCKS, (fine, middle, coarse, coarse, middle, fine), strict=True):
        taps = _TAPS.get(block, (27, 27))
        layers |= {f"{block}-a": (taps[0] * width, width), f"{block}-b": (taps[1] * width, width)}
    layers |= {"hidden": (_PER_VOXEL + inputs, _HIDDEN), "head": (_HIDDEN, outputs)}
    return {**layers, **{f"{name}+": shape[1:] for name, shape in layers.items()}}


def initial(sizes: Mapping[str, tuple[int, ...]], seed: int) -> dict[str, Array]:
    """Random weights of these shapes, with which every output is 0 and every block passes its input on."""
    random, weights = np.random.default_rng(seed), {}
    for name, shape in sizes.items():
        deviation = 0 if name.endswith(("head", "+", "-b")) else shape[0] ** -0.5
        weights[name] = random.normal(0, deviation, shape).astype(np.float32)
    return weights


def apply(weights: Weights, images: Any) -> Any:
    """From [z, y, x, input] to [z, y, x, output]. The size must be a multiple of the stride, 4 × 8 × 8."""

    def dense(name: str, x: Any) -> Any:
        return x @ weights[name] + weights[f"{name}+"]

    def convolve(name: str, x: Any) -> Any:
        return convolved(x, weights[name]) + weights[f"{name}+"]

    def block(name: str, x: Any) -> Any:
        return x + convolve(f"{name}-b", jax.nn.relu(convolve(f"{name}-a", _normalised(x))))

    fine = block("fine-in", convolve("stem", _to_blocks(images, 1)))
    middle = block("middle-in", dense("down-1", _to_blocks(jax.nn.relu(fine), 2)))
    coarse = block("coarse-2", block("coarse-1", dense("down-2", _to_blocks(_normalised(middle), 2))))
    middle = block("middle-out", middle + _from_blocks(dense("up-2", _normalised(coarse)), 2))
    fine = block("fine-out", fine + _from_blocks(dense("up-1", _normalised(middle)), 2))
    voxels = jnp.concatenate([_from_blocks(dense("up-0", fine), 1), images], -1)
    return dense("head", jax.nn.relu(dense("hidden", voxels)))


@jax.jit
def predict(weights: Weights, inputs: Any) -> Any:
    """[output, z, y, x]: the `Outputs`, with the probability of bone and the error in place of their logarithms."""
    logit, median, mean, log_error = outputs(apply(weights, inputs), inputs)
    return jnp.stack([jax.nn.sigmoid(logit), median, mean, jnp.exp(log_error.clip(-8, 2))])


def convolved(x: Any, matrix: Any) -> Any:
    """[z, y, x, channel], convolved with a matrix whose rows run over y, x, z and channel; z may be left out."""
    kernel = matrix.reshape(3, 3, -1, matrix.shape[1])
    if kernel.shape[2] > x.shape[-1]:
        padded = jnp.pad(x, ((1, 1), (0, 0), (0, 0), (0, 0)))
        x = jnp.concatenate([padded[z : z + len(x)] for z in range(3)], -1)
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


def _normalised(x: Any) -> Any:
    """By each voxel's own channels, so that the result does not depend on the rest of the patch."""
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 0.1)


def _to_blocks(x: Any, slices: int) -> Any:
    """Blocks of `slices` × 2 × 2 voxels as channels."""
    depth, rows, columns, channels = x.shape
    x = x.reshape(depth // slices, slices, rows // 2, 2, columns // 2, 2 * channels)
    return x.transpose(0, 2, 4, 1, 3, 5).reshape(depth // slices, rows // 2, columns // 2, -1)


def _from_blocks(x: Any, slices: int) -> Any:
    depth, rows, columns, _ = x.shape
    x = x.reshape(depth, rows, columns, slices, 2, -1).transpose(0, 3, 1, 4, 2, 5)
    return x.reshape(depth * slices, 2 * rows, 2 * columns, -1)
