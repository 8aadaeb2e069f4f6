"""The relative error of a PET against a reference: Eqs. 7 and 8 of the SAP paper, of a region's mean and by voxel."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sapct.evaluation.measures import Measures
from sapct.evaluation.tissues import other_classes
from sapct.image import Array, Image
from sapct.numerics.resampling import averaged

TISSUES = ("lung", "fat", "soft_tissue", "bone")
_MEASURES = (
    *("reference_mean", "mean", "error_percent", "absolute_error_percent"),
    *("rmb_percent", "rmb_sd_percent", "rmab_percent", "rmab_sd_percent"),
)
_CHANGES = ("mean_before", "mean_after", "change_percent", "max_before", "max_after")
_FAINTEST = 0.05  # of the body's median activity; below it a ratio is noise


class Region(NamedTuple):
    """Voxels of the PET, and the share of each that belongs to the region."""

    voxels: Array
    shares: Array


class BiasMeter:
    """Measures PETs on the grid of `reference`, within `scored`: a mask on any grid."""

    def __init__(self, reference: Image, scored: Image) -> None:
        self.reference, self._scored = reference, scored
        self._inside = averaged(scored, reference.grid).array > 0
        active = reference.array[self._inside & (reference.array > 0)]
        self._clear = self._inside & (reference.array > (_FAINTEST * np.median(active) if active.size else np.inf))

    @property
    def has_activity(self) -> bool:
        return bool(self._clear.any())

    def region(self, mask: Image) -> Region:
        """The PET voxels of a mask on any grid, with partial-volume weights, so that sub-voxel masks count."""
        shares = (averaged(mask, self.reference.grid).array * self._inside).ravel()
        voxels = np.flatnonzero(shares)
        return Region(voxels, shares[voxels].astype(float))

    def tissues(self, ct: Image, lungs: Image, bone_hu: float) -> dict[str, Region]:
        """The paper's four classes, drawn at the CT's own resolution."""
        classes = other_classes(ct.array, lungs.array, bone_hu) | {"bone": (ct.array >= bone_hu) & ~lungs.array}
        scored = self._scored.resampled(ct.grid).array
        return {name: self.region(ct.like(classes[name] & scored)) for name in TISSUES}

    def bias_map(self, pet: Image) -> Image:
        """The voxelwise relative error in %; 0 outside the scored region and where the reference is too faint."""
        reference = self.reference.array
        return pet.like(100 * np.divide(pet.array - reference, reference, np.zeros_like(reference), where=self._clear))

    def measure(self, pet: Image, regions: Iterable[Region]) -> list[Measures]:
        bias = self.bias_map(pet).array
        return [self._measures(pet.array, bias, region) for region in regions]

    def change(self, pet: Image, region: Region) -> Measures:
        """A region's mean and maximum, in the reference and in `pet`. The maximum is of voxels mostly within it."""
        voxels, shares = region
        row: Measures = {"volume_ml": float(shares.sum() * self.reference.grid.voxel_ml)}
        values = self.reference.array.flat[voxels], pet.array.flat[voxels]
        if not voxels.size or _mean(values[0], shares) <= 0:
            return row | dict.fromkeys(_CHANGES)
        before, after = (_mean(one, shares) for one in values)
        highest = (float(one[shares >= shares.max() / 2].max()) for one in values)
        return row | dict(zip(_CHANGES, (before, after, 100 * (after / before - 1), *highest), strict=True))

    def _measures(self, pet: Array, bias: Array, region: Region) -> Measures:
        voxels, shares = region
        volume: Measures = {"volume_ml": float(shares.sum() * self.reference.grid.voxel_ml)}
        clear = shares * self._clear.flat[voxels]
        if not clear.any() or (truth := _mean(self.reference.array.flat[voxels], shares)) <= 0:
            return volume | dict.fromkeys(_MEASURES)
        mean, ratios = _mean(pet.flat[voxels], shares), bias.flat[voxels]
        error = 100 * (mean - truth) / truth
        values = truth, mean, error, abs(error), *_mean_and_sd(ratios, clear), *_mean_and_sd(np.abs(ratios), clear)
        return volume | dict(zip(_MEASURES, values, strict=True))


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights))


def _mean_and_sd(values: Array, weights: Array) -> tuple[float, float]:
    mean = _mean(values, weights)
    return mean, _mean((values - mean) ** 2, weights) ** 0.5
