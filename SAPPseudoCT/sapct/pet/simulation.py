"""What a PET would show if it were corrected with another μ-map than the CT's."""

import numpy as np

from sapct.image import Array, Grid, Image
from sapct.numerics.resampling import averaged
from sapct.pet.osem import Acquisition
from sapct.pet.smoothing import smoothed
from sapct.preprocess.grid import working_grid
from sapct.settings.pet import Simulation


def reconstruction_grid(grid: Grid, settings: Simulation) -> Grid:
    """Axial slices with square pixels, over the same region."""
    x, y, z = working_grid(grid, settings.voxel_mm).spacing
    return grid.with_spacing((max(x, y), max(x, y), z))


class SimulatedPet:
    """A simulated PET of `activity`, attenuated by the CT's `mu`. A candidate replaces `mu` only within `replaced`."""

    def __init__(self, activity: Image, mu: Image, replaced: Array, settings: Simulation) -> None:
        self._mu, self._replaced, self._filter_mm = mu, replaced, settings.filter_mm
        self._grid = reconstruction_grid(mu.grid, settings)
        self._true_mu = averaged(mu, self._grid).array
        source = np.maximum(averaged(activity, self._grid).array, 0)
        self._acquisition = Acquisition(source, self._true_mu, self._grid.spacing[0], settings)

    def reference(self) -> Image:
        """The PET corrected with the true μ-map, so a candidate differs from it only by attenuation correction."""
        return self._reconstruct(self._true_mu)

    def corrected_with(self, candidate: Image) -> Image:
        mu = np.where(self._replaced, averaged(candidate, self._mu.grid).array, self._mu.array)
        return self._reconstruct(averaged(self._mu.like(mu), self._grid).array)

    def _reconstruct(self, mu: Array) -> Image:
        return smoothed(Image(self._acquisition.reconstruct(mu), self._grid), self._filter_mm)
