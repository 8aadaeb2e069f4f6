"""Ordered-subset expectation maximisation (Hudson and Larkin 1994) of attenuated projections without noise."""

import math

import numpy as np

from sapct.image import Array
from sapct.numerics.parallel import each
from sapct.pet.projector import system_matrix
from sapct.settings.pet import Simulation

_SLICES_AT_ONCE = 32  # few enough to stay in the processor's cache
_TINY = np.float32(1e-20)


class Acquisition:
    """Noise-free sinograms of `activity` attenuated by `mu` (cm⁻¹), both [z, y, x] with square pixels."""

    def __init__(self, activity: Array, mu: Array, pixel_mm: float, settings: Simulation) -> None:
        self._iterations = settings.iterations
        # As many views as the slice is pixels wide, as scanners have.
        views = settings.subsets * math.ceil(max(mu.shape[1:]) / settings.subsets)
        angles = np.pi * np.arange(views) / views
        self._subsets = [
            system_matrix(mu.shape[1:], pixel_mm, angles[first :: settings.subsets])
            for first in range(settings.subsets)
        ]
        active = np.flatnonzero(activity.any((1, 2)))
        self._slabs = np.array_split(active, max(math.ceil(len(active) / _SLICES_AT_ONCE), 1))

        def count(slab: Array) -> list[Array]:
            source, medium = _columns(activity[slab]), _columns(mu[slab])
            return [np.exp(-(matrix @ medium)) * (matrix @ source) for matrix in self._subsets]

        self._counts = list(each(count, self._slabs))

    def reconstruct(self, mu: Array) -> Array:
        """Reconstruct the activity by OSEM, with `mu` (cm⁻¹) for the attenuation correction."""
        activity = np.zeros(mu.shape, np.float32)

        def fill(index: int) -> None:
            slab = self._slabs[index]
            activity[slab] = self._osem(self._counts[index], _columns(mu[slab])).T.reshape(-1, *mu.shape[1:])

        list(each(fill, range(len(self._slabs))))
        return activity

    def _osem(self, counts: list[Array], mu: Array) -> Array:
        """x ← x · Pᵀ(y / Px) / Pᵀa. The attenuation a cancels in the first term, since nothing is added to Px."""
        sensitivities = [np.maximum(matrix.T @ np.exp(-(matrix @ mu)), _TINY) for matrix in self._subsets]
        estimate = np.ones_like(mu)
        for _ in range(self._iterations):
            for matrix, measured, sensitivity in zip(self._subsets, counts, sensitivities, strict=True):
                estimate *= (matrix.T @ (measured / np.maximum(matrix @ estimate, _TINY))) / sensitivity
                # Air tends to 0 through numbers so small that the processor slows down on them.
                estimate[estimate < _TINY] = 0
        return estimate


def _columns(slices: Array) -> Array:
    return np.ascontiguousarray(slices.reshape(len(slices), math.prod(slices.shape[1:])).T, np.float32)
