"""The learned corrector: plain arrays, and their use on a target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from sapct.image import Array
from sapct.numerics.parallel import split
from sapct.storage.stage_cache import storable
from sapct.synthesis.methods.sap_plus import network
from sapct.synthesis.methods.sap_plus.distribution import LEVELS, Summary, summarise
from sapct.synthesis.methods.sap_plus.features import IN_PHASE, OPPOSED, WATER_FAT, Layout

EDITION = 1
"""Of the features, the network and the training. A corrector of another edition is learned again."""

_HIDDEN = (128, 64)
_CHUNK = 1024  # voxels whose activations stay in the cache


def widths(layout: Layout) -> tuple[int, ...]:
    return len(layout.taps), *_HIDDEN, len(LEVELS)


@storable
@dataclass(frozen=True, eq=False)
class Corrector:
    parameters: Array
    dixon: Array
    """How much of a Dixon scan it was trained with."""
    step_mm: Array
    scales: Array
    """Of the uncertainty, in soft tissue, bone and lung."""
    misfits: Array
    """How far the library's own patients are from their atlases at worst: over the body, and at one place."""
    lung_line: Array

    def __post_init__(self) -> None:
        """It may come from another site's file."""
        if self.dixon.tolist() not in (IN_PHASE, OPPOSED, WATER_FAT):
            raise ValueError("the corrector is for unknown channels")
        arrays = self.parameters, self.step_mm, self.scales, self.misfits, self.lung_line
        shapes = [(network.parameter_count(widths(self.layout)),), (3,), (3,), (2,), (4,)]
        if [one.shape for one in arrays] != shapes or not all(np.isfinite(one).all() for one in arrays):
            raise ValueError("the corrector's arrays do not fit together")
        if not 0 < self.step_mm.min() <= self.step_mm.max() <= 50:
            raise ValueError("the corrector's step is no voxel size")

    @property
    def layout(self) -> Layout:
        return Layout(int(self.dixon))


def predict(parameters: Array, layout: Layout, count: int, rows: Callable[[slice], Array], bone_hu: float) -> Summary:
    """For `count` voxels, whose features `rows` gives a few at a time."""
    layers = network.layers(parameters.astype(np.float32), widths(layout))
    out = np.empty((len(Summary._fields), count), np.float32)

    def work(start: int, stop: int) -> None:
        for chunk in range(start, stop):
            some = slice(chunk * _CHUNK, (chunk + 1) * _CHUNK)
            out[:, some] = summarise(network.activations(layers, rows(some))[-1], bone_hu)

    with threadpool_limits(1, "blas"):
        split(work, -(-count // _CHUNK))
    return Summary(*out)
