"""A small multilayer perceptron that ends in a softmax, as one flat array of numbers.

scikit-learn's takes neither soft labels nor a fresh distortion of each batch, and those are what make this one work.
"""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from sapct.image import Array

_RATE, _DECAY, _WARM_UP = 4e-3, 0.02, 100
_MOMENTUM, _MEMORY = 0.9, 0.995


def parameter_count(widths: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))


def layers(parameters: Array, widths: Sequence[int]) -> list[Array]:
    """Views of the flat array: [inputs + 1, outputs] for each layer, with the bias last."""
    ends = [parameter_count(widths[:count]) for count in range(2, len(widths))]
    return [part.reshape(-1, width) for part, width in zip(np.split(parameters, ends), widths[1:], strict=True)]


def activations(network: Sequence[Array], inputs: Array) -> list[Array]:
    """The input to each layer, and lastly the probabilities."""
    values = [inputs]
    for layer in network:
        out = values[-1] @ layer[:-1]
        out += layer[-1]
        values.append(out if layer is network[-1] else np.maximum(out, 0, out=out))
    # Clipped rather than shifted by each row's maximum, which is slow for short rows.
    np.exp(np.clip(out, -30, 30, out=out), out=out)
    out /= (out @ np.ones(out.shape[1], out.dtype))[:, None]
    return values


def back_propagate(network: Sequence[Array], inputs: Array, labels: Array, gradients: Sequence[Array]) -> None:
    """Fill `gradients` with those of the mean cross-entropy."""
    *values, error = activations(network, inputs)
    error -= labels
    error /= len(inputs)
    for index in reversed(range(len(network))):
        np.matmul(values[index].T, error, out=gradients[index][:-1])
        np.matmul(np.ones(len(error), error.dtype), error, out=gradients[index][-1])
        if index:
            error = error @ network[index][:-1].T
            error *= values[index] > 0


def fit(widths: Sequence[int], batches: Iterable[tuple[Array, Array]], steps: int) -> Array:
    """AdamW, at a rate that falls to 0 over `steps` batches of (inputs, labels)."""
    parameters, gradient, mean, square = np.zeros((4, parameter_count(widths)), np.float32)
    network, gradients, random = layers(parameters, widths), layers(gradient, widths), np.random.default_rng(0)
    for layer in network:
        layer[:-1] = random.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    for step, (inputs, labels) in enumerate(itertools.islice(batches, steps), 1):
        back_propagate(network, inputs, labels, gradients)
        # The constants keep the averages of a dead unit from sinking into denormal numbers, which are slow.
        mean += (1 - _MOMENTUM) * (gradient - mean) + 1e-20
        square += (1 - _MEMORY) * (gradient * gradient - square) + 1e-20
        rate = _RATE * min(step / _WARM_UP, 1) * (1 - (step - 1) / steps)
        unbias = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        parameters -= rate * (unbias * mean / (np.sqrt(square) + 1e-8) + _DECAY * parameters)
    return parameters.copy()
