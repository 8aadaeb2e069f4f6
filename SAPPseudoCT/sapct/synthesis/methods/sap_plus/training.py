"""Training the corrector on the library's own patients, each with other patients' atlases registered to it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from sapct.image import Array
from sapct.library.atlas import Atlas
from sapct.numerics.filters import blur
from sapct.numerics.parallel import together
from sapct.synthesis.methods.sap_plus import distribution, network
from sapct.synthesis.methods.sap_plus.corrector import Corrector, predict, widths
from sapct.synthesis.methods.sap_plus.features import IN_PHASE, OPPOSED, WATER_FAT, Layout, VoxelFeatures, dixon_of
from sapct.synthesis.methods.sap_plus.inputs import PlusInputs
from sapct.synthesis.methods.sap_plus.lung_density import volume_line
from sapct.synthesis.methods.sap_plus.resemblance import local_misfit, misfit_levels

PARTS = 10
"""How often training reports its progress."""

_BATCH = 512
_VISITS, _FEWEST_STEPS = 2, 300  # a small library is not gone through more often than it can bear
_NOISE, _GAIN = 0.08, 0.05
_SHOWN = (0.15, 0.05, 0.8)  # shares of a batch that are shown the in-phase image, also the opposed one, or all
_WHOLE = 0.9
_CONSTANT = 20
_BRIEF = 8
_CALIBRATION = 60_000


class Lesson(NamedTuple):
    """Voxels of one patient."""

    features: Array
    hu: Array
    weights: Array
    """How many of the patient's voxels each stands for."""
    in_lung: Array
    misfits: Array
    lungs: tuple[float, float]
    """Their volume and mean HU; NaN unless both scans show them whole."""


def lesson(inputs: PlusInputs, truth: Atlas, step_mm: Array, layout: Layout, count: int) -> Lesson:
    """About `count` voxels, mostly where it is hard. The choice never looks at the CT, or it would bias the odds."""
    scan, unit, fused = inputs.target, inputs.soft_tissue, inputs.fused
    voxels = np.flatnonzero(truth.covered.array & scan.body.array)
    hard = 0.06 + fused.spread + 2 * blur(np.maximum(fused.bone, 0.3 * (scan.mr.array < unit / 2)), 1.5)
    chance = hard.ravel()[voxels]
    chance = np.minimum(chance * (count / chance.sum(dtype=np.float64)), 1)
    taken = np.random.default_rng(0).random(len(voxels)) < chance
    features = VoxelFeatures(scan, unit, fused, step_mm, layout, min(dixon_of(scan), layout.dixon))
    volume, lungs = scan.whole_lung_ml, scan.lungs.array & truth.covered.array
    is_whole = lungs.sum() > _WHOLE * scan.lungs.array.sum()
    return Lesson(
        features.at(voxels[taken], np.int16),
        truth.ct.array.ravel()[voxels[taken]],
        1 / chance[taken],
        scan.lungs.array.ravel()[voxels[taken]],
        misfit_levels(local_misfit(scan, unit, fused)),
        (volume, float(truth.ct.array[lungs].mean())) if volume and is_whole else (np.nan, np.nan),
    )


def train(
    lessons: Sequence[Lesson], step_mm: Array, layout: Layout, most_steps: int, bone_hu: float, tick: Callable[[], None]
) -> Corrector:
    steps = min(most_steps, _FEWEST_STEPS + round(_VISITS * sum(one.weights.sum() for one in lessons) / _BATCH))
    # One thread for each network: the matrices are small, and the result must not depend on the number of cores.
    with threadpool_limits(1, "blas"):
        parameters, scales = together(
            partial(_fitted, lessons, layout, steps, tick), partial(_scales, lessons, layout, steps, bone_hu)
        )
    misfits, line = (
        np.max([one.misfits for one in lessons], 0),
        volume_line(*np.array([one.lungs for one in lessons]).T),
    )
    return Corrector(parameters, np.array(layout.dixon), step_mm, scales, misfits, line)


def _scales(lessons: Sequence[Lesson], layout: Layout, steps: int, bone_hu: float) -> Array:
    """Calibrate the uncertainty by two-fold cross-validation over patients."""
    halves = lessons[::2], lessons[1::2] or lessons
    parts = []
    for taught, unseen in (halves, halves[::-1]):
        parameters = _fitted(taught, layout, -(-steps // _BRIEF), lambda: None)
        for one in unseen:
            every = -(-len(one.hu) * len(lessons) // _CALIBRATION)
            rows = one.features[::every].astype(np.float32)
            summary = predict(parameters, layout, len(rows), rows.__getitem__, bone_hu)
            parts.append(np.stack([*summary, one.hu[::every], every * one.weights[::every], one.in_lung[::every]]))
    *columns, hu, weights, in_lung = np.concatenate(parts, axis=1)
    summary = distribution.Summary(*columns)
    return distribution.calibrated_scales(summary, in_lung > 0, hu, weights, bone_hu)


def _fitted(lessons: Sequence[Lesson], layout: Layout, steps: int, tick: Callable[[], None]) -> Array:
    """The parameters of a network that takes the features as they are."""
    table, hu = np.concatenate([one.features for one in lessons]), np.concatenate([one.hu for one in lessons])
    sample, mirrors = table[:: -(-len(table) // _CALIBRATION)].astype(np.float32), layout.mirrors()
    mean = sample.mean(0)[mirrors].mean(0)
    # A channel that every patient has is still left out of some batches, so its flag is not constant.
    deviation = np.maximum(sample.std(0)[mirrors].mean(0), np.abs(mean) / 2) + 1
    # Of a feature that never varied nothing can be learned, and its random weights must not act on a target.
    deviation[deviation < _CONSTANT] = np.inf

    def batches() -> Iterator[tuple[Array, Array]]:
        for step, batch in enumerate(_distorted(table, hu, layout, mean, deviation), 1):
            if step * PARTS // steps > (step - 1) * PARTS // steps:
                tick()
            yield batch

    parameters = network.fit(widths(layout), batches(), steps)
    first = network.layers(parameters, widths(layout))[0]
    first[:-1] /= deviation[:, None]
    first[-1] -= mean @ first[:-1]
    return parameters


def _distorted(table: Array, hu: Array, layout: Layout, mean: Array, deviation: Array) -> Iterator[tuple[Array, Array]]:
    """Endless batches, mirrored and with other gain and noise, so that few patients stand for many."""
    random, mirrors = np.random.default_rng(1), layout.mirrors()
    noise = _NOISE * random.standard_normal((16 * _BATCH, len(mean)), np.float32) - mean / deviation
    # Rows are in random order, so the same ones can go without Dixon channels in every batch.
    shown = random.choice([IN_PHASE, OPPOSED, WATER_FAT], _BATCH, p=_SHOWN)
    scale = ((layout.needs <= shown[:, None]) / deviation).astype(np.float32)
    gains = 1 + _GAIN * random.standard_normal((_BATCH, 1), np.float32) * layout.is_signal
    scale *= gains
    while True:
        rows, start = random.integers(len(table), size=_BATCH), random.integers(len(noise) - _BATCH)
        batch = table[rows].take(mirrors[random.integers(len(mirrors))], 1) * scale
        batch += noise[start : start + _BATCH]
        yield batch, distribution.soft_labels(hu[rows])
