"""Whether an MR and the CT that was aligned to it show the same person.

A deformable alignment makes anyone's skin and large muscles fit, so the alignment score cannot tell. It cannot make
the small things fit, such as vessels and streaks of fat, and it has to squeeze tissue to try.
"""

from dataclasses import dataclass

import numpy as np

from sapct.errors import RegistrationError
from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import dilate, erode
from sapct.numerics.resampling import regrid
from sapct.registration.warp import Warp

_UNDER_SKIN_MM = 8.0
_TISSUE_HU, _BONE_HU = -500, 200
_STRAIN_SPACING_MM = 6.0
_SURE_DETAIL, _LEAST_DETAIL, _LEAST_BONE, _MOST_SQUEEZE = 0.3, 0.13, 0.38, 0.26


@dataclass(frozen=True)
class Likeness:
    detail: float
    """The correlation of detail that varies from slice to slice; structures along a limb are alike in everyone."""
    bone: float
    """The correlation of fine structure in and near bone; 1 where there is no bone to judge."""
    squeeze: float
    """The mean absolute logarithm of the warp's Jacobian determinant."""

    @property
    def keeps_volumes(self) -> bool:
        return self.squeeze <= _MOST_SQUEEZE

    @property
    def is_sure(self) -> bool:
        return self.detail >= _SURE_DETAIL

    @property
    def is_one_person(self) -> bool:
        """Whether the pair is one person's. Any one measure can be poor in a true pair, so good detail suffices."""
        fits = self.detail >= _LEAST_DETAIL and self.bone >= _LEAST_BONE and self.keeps_volumes
        return fits or self.is_sure


def check_one_person(mr: Image, drawn: Array, hu: Array, shared: Array, warp: Warp) -> Likeness:
    """Raise `RegistrationError` for different people. The arguments are those of `likeness`."""
    found = likeness(mr, drawn, hu, shared, warp)
    if not found.is_one_person:
        raise RegistrationError(
            f"its MR and CT seem to be of different people: fine detail agrees by {found.detail:.2f}, bone by "
            f"{found.bone:.2f}, and the fit changes volumes by {found.squeeze:.0%}"
        )
    return found


def likeness(mr: Image, drawn: Array, hu: Array, shared: Array, warp: Warp) -> Likeness:
    """`mr` has muscle at 1. `hu` is the CT after `warp`, `drawn` the same in the MR's contrast, `shared` the body."""
    voxel = mr.grid.voxel_mm
    inside = erode(shared & (hu > _TISSUE_HU), _UNDER_SKIN_MM, voxel)
    near_bone = inside & dilate(hu > _BONE_HU, 6, voxel)

    def band_correlation(fine_mm: float, coarse_mm: Array, where: Array) -> float:
        bands = (blur(image, fine_mm / voxel) - blur(image, coarse_mm / voxel) for image in (mr.array, drawn))
        # With even contrast everywhere, a faint streak counts as much as the edge of a muscle.
        one, other = ((band / np.sqrt(blur(band * band, 8 / voxel) + 1e-6))[where] for band in bands)
        return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other))) if one.any() and other.any() else 1.0

    return Likeness(
        band_correlation(1.5, np.array([6.2, 1.5, 1.5]), inside),
        band_correlation(1.0, np.full(3, 3.0), near_bone),
        _squeeze(warp, mr.like(inside)),
    )


def _squeeze(warp: Warp, inside: Image) -> float:
    grid = inside.grid.with_spacing(_STRAIN_SPACING_MM)
    where = regrid(inside, grid).array > 0.5
    if not where.any() or min(grid.size) < 2:
        return 0.0
    slopes = [[slope[where] for slope in np.gradient(part, _STRAIN_SPACING_MM)] for part in warp.on(grid).array]
    volumes = np.linalg.det(np.moveaxis(np.array(slopes), -1, 0) + np.eye(3))
    return float(np.abs(np.log(np.maximum(volumes, 1e-3))).mean())
