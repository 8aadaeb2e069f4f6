"""What every method is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sapct.findings import Finding
from sapct.image import AIR_HU, Array, Grid
from sapct.numerics.masks import components, erode, middle
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import soft_tissue_level
from sapct.registration.similarity import normalised_mutual_information
from sapct.settings import Settings
from sapct.storage.stage_cache import storable
from sapct.synthesis.fusion import Fused, fuse
from sapct.synthesis.selection import Composite, select_atlases
from sapct.synthesis.tissue_classes import class_hu, five_classes
from sapct.synthesis.warped import WarpedAtlas

INTERVAL_90 = 1.645
"""The true HU lies within this many uncertainties of the estimate for 90 % of the voxels."""

_RIM_MM = 4.0  # thinner gaps in coverage are only a mismatch of the skin


@storable
@dataclass(frozen=True, eq=False)
class Estimate:
    """A pseudo-CT in HU or, if boolean, only a bone mask; on the target's grid."""

    values: Array
    findings: tuple[Finding, ...] = ()
    uncertainty: Array | None = None
    """The expected error in HU, if the method knows it."""

    def bone(self, threshold_hu: float) -> Array:
        return self.values if self.values.dtype == bool else self.values >= threshold_hu


@dataclass(eq=False)
class Inputs:
    """A target and its warped atlases on one intensity scale, with what several methods derive from them."""

    target: Scan
    atlases: Sequence[WarpedAtlas]
    settings: Settings
    atlas_ids: Sequence[str] = ()
    """The atlases' ids. The value k of the atlas selection matrix stands for `atlas_ids[k - 1]`."""
    findings: tuple[Finding, ...] = ()
    """The findings from preparing the atlases, such as a failed registration."""

    @property
    def grid(self) -> Grid:
        return self.target.mr.grid

    @cached_property
    def soft_tissue(self) -> float:
        return soft_tissue_level(self.target.mr.array)

    @cached_property
    def composite(self) -> Composite:
        return select_atlases(self.target, self.atlases, self.settings.selection)

    @cached_property
    def fused(self) -> Fused:
        return fuse(self.target.mr, self.atlases)

    def selection_matrix(self, stored: Callable[[Callable[[], Any]], Any]) -> Array:
        """k where the k-th atlas fits best. `stored(compute)` gives the result of `compute`, or of an earlier run."""
        self.composite = stored(lambda: self.composite)
        return self.composite.asm

    @cached_property
    def similarities(self) -> Array:
        """Each atlas's NMI with the target, in the body. Voxels that it does not cover count as 0, which lowers it."""
        body, bins = self.target.body.array, self.settings.fusion.nmi_bins
        mr = self.target.mr.array[body]
        return np.array([normalised_mutual_information(mr, (a.mr * a.votes)[body], bins) for a in self.atlases])

    @cached_property
    def class_ct(self) -> Array:
        """A five-class pseudo-CT in HU, segmented from the target's MR without any atlas."""
        scan = self.target
        classes = five_classes(scan.mr.array, scan.body.array, scan.lungs.array, scan.fat_fraction, self.soft_tissue)
        return class_hu(classes, self.settings.attenuation.kvp)

    def pseudo_ct(self, values: Array, covered: Array, findings: Sequence[Finding] = ()) -> Estimate:
        """`values` in the body that atlases cover, tissue-class values in the rest of it, air around it."""
        ct = np.where(covered & self.target.body.array, np.maximum(values, AIR_HU, dtype=np.float32), self.class_ct)
        return Estimate(ct, (*findings, *self.uncovered(covered, "holds tissue-class values, without bone")))

    def bone_mask(self, bone: Array, covered: Array) -> Estimate:
        return Estimate(bone & covered & self.target.body.array, self.uncovered(covered, "shows no bone"))

    def uncovered(self, covered: Array, outcome: str) -> tuple[Finding, ...]:
        """A finding if a part of the body has no atlas. `outcome` says what that part holds."""
        missing = self.target.body.array & ~covered
        labels, sizes = components(erode(missing, max(_RIM_MM, self.grid.voxel_mm.max()), self.grid.voxel_mm))
        if not sizes.any():
            return ()
        share = 100 * missing.sum() / self.target.body.array.sum()
        message = (
            f"No atlas covers {missing.sum() * self.grid.voxel_ml:.0f} ml of the body ({share:.1f} %); it {outcome}."
        )
        return (Finding("uncovered", message, middle(labels == sizes.argmax(), self.grid)),)
