"""Ordered-subset expectation maximisation (Hudson and Larkin 1994) of attenuated projections without noise."""

import math

import numpy as np

from sapct.image import Array
from sapct.numerics.parallel import each
from sapct.pet.projector import Projector
from sapct.settings.pet import Simulation

_SLICES_AT_ONCE = 32  # few enough to stay in the processor's cache
_TINY = np.float32(1e-20)


class Acquisition:
    """Noise-free sinograms of `activity` attenuated by `mu` (cm⁻¹), both [z, y, x] with square pixels."""

    def __init__(self, activity: Array, mu: Array, pixel_mm: float, settings: Simulation) -> None:
        self._activity, self._mu, self._iterations = activity, mu, settings.iterations
        # As many views as the slice is pixels wide, as scanners have; time of flight needs half as many.
        views = settings.subsets * math.ceil(max(mu.shape[1:]) / settings.subsets / (2 if settings.tof_ps else 1))
        angles = np.pi * np.arange(views) / views
        self._subsets = [
            Projector(mu.shape[1:], pixel_mm, angles[first :: settings.subsets], settings.tof_ps)
            for first in range(settings.subsets)
        ]
        active = np.flatnonzero(activity.any((1, 2)))
        self._slabs = np.array_split(active, math.ceil(len(active) / _SLICES_AT_ONCE)) if active.size else []

    def reconstruct(self, mu: Array) -> Array:
        """Reconstruct the activity by OSEM, with `mu` (cm⁻¹) for the attenuation correction."""
        activity = np.zeros(mu.shape, np.float32)

        def fill(slab: Array) -> None:
            # Counted anew each time, since a whole body's time-of-flight sinograms would take a gigabyte.
            source, medium = _columns(self._activity[slab]), _columns(self._mu[slab])
            counts = [np.exp(-(subset.lines @ medium)) * subset.forward(source) for subset in self._subsets]
            activity[slab] = self._osem(counts, _columns(mu[slab])).T.reshape(-1, *mu.shape[1:])

        list(each(fill, self._slabs))
        return activity

    def _osem(self, counts: list[Array], mu: Array) -> Array:
        """x ← x · Pᵀ(y / Px) / Pᵀa. The attenuation a cancels in the first term, since nothing is added to Px."""
        sensitivities = [np.maximum(one.lines.T @ np.exp(-(one.lines @ mu)), _TINY) for one in self._subsets]
        estimate = np.ones_like(mu)
        for _ in range(self._iterations):
            for subset, measured, sensitivity in zip(self._subsets, counts, sensitivities, strict=True):
                estimate *= subset.back(measured / np.maximum(subset.forward(estimate), _TINY)) / sensitivity
                # Air tends to 0 through numbers so small that the processor slows down on them.
                estimate[estimate < _TINY] = 0
        return estimate


def _columns(slices: Array) -> Array:
    return np.ascontiguousarray(slices.reshape(len(slices), math.prod(slices.shape[1:])).T, np.float32)
