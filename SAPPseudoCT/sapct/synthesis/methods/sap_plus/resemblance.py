"""Where a target is unlike anything in the library, so that what was learned may not hold."""

import numpy as np

from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.numerics.masks import regions
from sapct.numerics.resampling import regrid
from sapct.preprocess.scan import Scan
from sapct.synthesis.methods.sap_plus.fusion import Fused, relative

_VOXEL_MM, _SIGMA_MM = 8.0, 10.0
_DARK = 0.3
_RARE = 0.998
_MARGIN = 1.25
_SMALLEST_ML = 20.0


def local_misfit(scan: Scan, unit: float, fused: Fused) -> Image:
    """The root mean square difference from the fused MR around each place; NaN outside the covered body.

    Dark voxels do not count: everyone's gas lies differently, and voids have a finding of their own.
    """
    mr = relative(scan.mr.array, np.float32(1 / unit))
    judged = scan.body.array & (np.minimum(mr, fused.mr) > _DARK)
    squares = np.square(mr - fused.mr) * judged
    grid = scan.mr.grid.with_spacing(np.maximum(scan.mr.grid.spacing, _VOXEL_MM))
    total, share = (regrid(scan.mr.like(values), grid, _SIGMA_MM).array for values in (squares, judged))
    return Image(np.sqrt(np.divide(total, share, out=np.full_like(total, np.nan), where=share > 0.5)), grid)


def misfit_levels(misfit: Image) -> Array:
    """Median and 99.8th percentile of the misfit."""
    values = misfit.array[np.isfinite(misfit.array)]
    return np.quantile(values, (0.5, _RARE)) if values.size else np.zeros(2)


def unlike_findings(misfit: Image, library_levels: Array) -> list[Finding]:
    usual, rare = library_levels
    own = misfit_levels(misfit)[0]
    if own > _MARGIN * usual > 0:
        message = (
            f"The atlases fit this MR {own / usual:.1f} times as badly as they fit any of the library's own patients. "
            "Its contrast, noise or anatomy is unlike theirs, and the errors may be larger than the uncertainty says."
        )
        worst = np.unravel_index(np.nanargmax(misfit.array), misfit.grid.shape)
        return [Finding("unlike-library", message, misfit.grid.point(worst))]
    message = "No atlas resembles {:.0f} ml of this MR, as with a tumour, an implant or an artefact. Check the bone."
    return regions("unlike-atlases", message, misfit.like(misfit.array > rare), _SMALLEST_ML)
