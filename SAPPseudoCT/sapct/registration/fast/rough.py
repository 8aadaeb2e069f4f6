"""Rough fits: each first guess after the coarsest deformable level. They show which are worth refining."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sapct.image import Array, Image
from sapct.numerics.effort import is_large
from sapct.numerics.resampling import regrid
from sapct.registration.fast import Deformation, RefinementLevel, SearchLevel, cropped, unit_scale
from sapct.registration.fast.levels import coarser
from sapct.registration.fast.poses import first_guesses
from sapct.registration.fast.ranking import merits
from sapct.registration.similarity import LocalCorrelation
from sapct.registration.warp import Warp
from sapct.settings.sections import Registration
from sapct.storage.stage_cache import storable

VOXEL_MM = 5.0
_REGION_MM, _SIGMA_MM = 10.0, 9.0
_COARSER = 1.6
_TISSUE = 0.4
_LEAST_REACH_MM = 24.0
# In a cropped limb almost any turn fits about as well, and most patients do lie as their atlases.
_TURNED_MARGIN, _MIRRORED_MARGIN = 1.2, 1.03


@storable
@dataclass(frozen=True, eq=False)
class RoughFit:
    warp: Warp
    lncc: Array
    """For each of the target's regions of tissue, 10 mm wide or more; 0 where the atlas does not reach."""


class RoughFitter:
    """Fits preprocessed MRs to one target."""

    def __init__(self, target: Image, settings: Registration) -> None:
        fixed, stiffness = cropped(unit_scale(target)), settings.stiffness
        # A shift by more than a fifth of the field of view is the first guess's work.
        reach_mm = min(settings.search_mm, max(_LEAST_REACH_MM, float(np.median(fixed.grid.extent)) / 5))
        scale = _COARSER if is_large(target.grid) else 1
        self.voxel_mm, self._region_mm = scale * VOXEL_MM, scale * _REGION_MM
        self._fixed = coarser(fixed, self.voxel_mm)
        self._deform = Deformation(
            fixed,
            [SearchLevel(8 * scale, 24 * scale, reach_mm, 3 * stiffness)],
            [RefinementLevel(self.voxel_mm, 10 * scale, 2, stiffness)],
        )
        self._lncc = LocalCorrelation(self._fixed, scale * _SIGMA_MM)
        self._regions = coarser(self._fixed, self._region_mm)

    def __call__(self, atlas: Image, sides: tuple[bool, ...], *, search: bool) -> tuple[RoughFit, ...]:
        """One fit for each of `first_guesses`."""
        moving, fits = self._seen(atlas), []
        for guess in first_guesses(self._fixed, moving, sides, search=search):
            warp = self._deform(moving, guess).rounded()
            (warped,), inside = warp.pull(moving.array[None], moving.grid, self._fixed.grid)
            lncc = self._fixed.like(np.maximum(self._lncc(warped), 0) * inside)
            fits.append(RoughFit(warp, self.by_region(lncc, self._region_mm).astype(np.float16)))
        return tuple(fits)

    def merits(self, atlas: Image) -> Array:
        """How well the atlas may serve each height of the target, at a small part of a fit's cost."""
        return merits(self._fixed, self._seen(atlas))

    def _seen(self, atlas: Image) -> Image:
        return coarser(unit_scale(atlas), self.voxel_mm)

    def by_region(self, image: Image, sigma_mm: float) -> Array:
        """An image's local mean in each region, in the order of `RoughFit.lncc`."""
        return regrid(image, self._regions.grid, sigma_mm).array[self._regions.array > _TISSUE]


def likeliest(fits: Sequence[RoughFit]) -> RoughFit:
    """The fit with the highest LNCC. A turned or mirrored atlas has to be clearly better than one as it lies."""

    def merit(fit: RoughFit) -> float:
        pose = fit.warp.pose
        margin = _TURNED_MARGIN ** bool(pose.quarter_turns) * _MIRRORED_MARGIN**pose.mirrored
        return float(fit.lncc.sum(dtype=np.float32)) / margin

    return max(fits, key=merit)
