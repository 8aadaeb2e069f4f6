"""Training the network. The same samples give the same weights, whether or not the training was interrupted."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sapct.image import Array
from sapct.numerics.parallel import each
from sapct.storage.arrays import DAMAGED, read_arrays, write_arrays
from sapct.synthesis.methods.sap_plus import network, refiner
from sapct.synthesis.methods.sap_plus.layers import (
    ALONE_SHARE,
    ALWAYS,
    HU_UNIT,
    OF_THE_ATLASES,
    OUTPUTS,
    Outputs,
    network_input,
    outputs,
)
from sapct.synthesis.methods.sap_plus.patches import Sample, batch

_SEED = 0
_RATE, _DECAY, _WARM_UP, _COOL_DOWN = 0.015, 0.05, 40, 0.6
_RATE_OF_A_SEQUEL = 0.5  # at the full rate, much of what the weights hold would be lost
_MOST_REFINER_BATCHES, _VOXELS_OF_A_PATCH = 300, 4000
_ROWS, _REFINER_VISITS, _MOST_REFINER_STEPS = 2048, 12, 12_000
_CHECKPOINT_SECONDS = 20.0

# Muon orthogonalises each matrix's update, which reaches in a short training what Adam does in a much longer one.
_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.contrib.muon(1.0, ns_steps=4, weight_decay=_DECAY))


def fit(
    samples: Sequence[Sample],
    steps: int,
    bone_hu: float,
    checkpoint: Path | None,
    progress: Callable[[int], None],
    start: network.Weights | None = None,
) -> dict[str, Array]:
    """The weights after that many batches, from `start` or from nothing. `progress` is told how many are done."""
    shapes = network.shapes(len(samples[0].layers) - 1, OUTPUTS)
    weights = {name: start[name] for name in shapes} if start else network.initial(shapes, _SEED)
    seed, gain = (_SEED + 1, _RATE_OF_A_SEQUEL) if start else (_SEED, 1)
    state, first = (weights, _OPTIMISER.init(weights)), 0
    leaves, structure = jax.tree.flatten(state)
    with suppress(*DAMAGED):
        saved = read_arrays(checkpoint) if checkpoint else {}
        state, first = jax.tree.unflatten(structure, [saved[str(n)] for n in range(len(leaves))]), int(saved["step"])
    saved_at = time.monotonic()
    for step in range(first, steps):
        # The step before is still being computed meanwhile.
        random = np.random.default_rng([seed, step])
        drawn = batch(samples, random, step / steps)
        patches = [(network_input(one.layers, one.bright), one.truth, one.known) for one in drawn]
        # A thread for each patch: JAX shares out such small convolutions poorly, and its buffers stay in the cache.
        gradients = list(each(partial(_patch_gradient, jax.block_until_ready(state[0]), bone_hu / HU_UNIT), patches))
        state = _update(state, gain * _rate(step, steps), gradients)
        if checkpoint and time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            write_arrays(
                {"step": step + 1} | {str(n): leaf for n, leaf in enumerate(jax.tree.leaves(state))}, checkpoint
            )
            saved_at = time.monotonic()
        progress(step + 1)
    return {name: np.asarray(values) for name, values in state[0].items()}


def fit_refiner(samples: Sequence[Sample], weights: network.Weights, steps: int, bone_hu: float) -> dict[str, Array]:
    """The weights of the last layers, for a U-Net that was trained for that many `steps`."""
    random, rows, truths, weights = np.random.default_rng(_SEED), [], [], jax.device_put(weights)
    for _ in range(min(2 + steps // 4, _MOST_REFINER_BATCHES)):
        for layers, bright, truth, known in batch(samples, random, gently=True):
            bare = layers.copy()
            bare[: len(OF_THE_ATLASES)] = 0
            guided, alone = (np.asarray(network.predict(weights, network_input(one, bright))) for one in (layers, bare))
            found = guided + ALONE_SHARE * (alone - guided)
            # The patch's border has neither its neighbours nor the U-Net's context.
            voxels = np.flatnonzero(np.pad(known[2:-2, 3:-3, 3:-3], ((2, 2), (3, 3), (3, 3))))
            voxels = np.sort(random.permutation(voxels)[:_VOXELS_OF_A_PATCH])
            rows.append(refiner.features(layers, bright, found, voxels).astype(np.float16))
            truths.append(truth.ravel()[voxels])
    table, hu = np.concatenate(rows), np.concatenate(truths)
    del rows
    own = network.initial(refiner.shapes(len(samples[0].layers) - 2), _SEED)
    state, count = (own, _OPTIMISER.init(own)), min(_REFINER_VISITS * len(hu) // _ROWS, _MOST_REFINER_STEPS)
    for step in range(count):
        some = random.integers(len(hu), size=_ROWS)
        gradient = _refiner_gradient(jax.block_until_ready(state[0]), bone_hu / HU_UNIT, table[some], hu[some])
        state = _update(state, _rate(step, count), [gradient])
    return {name: np.asarray(values) for name, values in state[0].items()}


def _rate(step: int, steps: int) -> float:
    return _RATE * min((step + 1) / _WARM_UP, (steps - step) / (_COOL_DOWN * steps), 1)


def loss(found: Outputs, bone_level: float, truth: Any, known: Any, lungs: Any) -> Any:
    """Absolute error, bone cross-entropy and Dice; and for the other two outputs, squared error and likelihood."""
    bone = (truth >= bone_level) * known
    error, chance = jnp.abs(found.median - truth), jax.nn.sigmoid(found.bone_logit) * known
    of_voxels = (
        4 * error
        + 2 * optax.sigmoid_binary_cross_entropy(found.bone_logit, bone)
        + 4 * jnp.maximum(bone, lungs) * optax.huber_loss(found.mean, truth, delta=0.6)
        + 0.05 * (jax.lax.stop_gradient(error) * jnp.exp(-jnp.maximum(found.log_error, -6)) + found.log_error)
    )
    dice = (2 * jnp.sum(chance * bone) + 100) / (jnp.sum(chance + bone) + 100)
    return jnp.mean(of_voxels * known) + 0.5 * (1 - dice)


def _patch_gradient(weights: network.Weights, bone_level: float, patch: tuple[Array, Array, Array]) -> Any:
    return jax.block_until_ready(_gradient(weights, bone_level, *patch))


@jax.jit
@jax.grad
def _gradient(weights: network.Weights, bone_level: float, inputs: Any, truth: Any, known: Any) -> Any:
    found = outputs(network.apply(weights, inputs), inputs)
    return loss(found, bone_level, truth, known, inputs[..., ALWAYS.index("lungs")])


@jax.jit
@jax.grad
def _refiner_gradient(weights: network.Weights, bone_level: float, rows: Any, truth: Any) -> Any:
    rows = rows.astype(jnp.float32)
    return loss(refiner.apply(weights, rows), bone_level, truth, 1.0, rows[:, OUTPUTS + ALWAYS.index("lungs")])


@partial(jax.jit, donate_argnums=0)
def _update(state: Any, rate: float, gradients: Sequence[network.Weights]) -> Any:
    weights, moments = state
    updates, moments = _OPTIMISER.update(jax.tree.map(lambda *parts: sum(parts), *gradients), moments, weights)
    return jax.tree.map(lambda weight, update: weight + rate * update, weights, updates), moments
