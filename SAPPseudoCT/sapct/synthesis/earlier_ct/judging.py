"""Whether an earlier CT's bones, once moved, agree with today's MR: place by place, and as a whole."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sapct.findings import Finding
from sapct.image import Array
from sapct.numerics.filters import blur
from sapct.numerics.masks import dilate, erode, regions
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import SOFT_TISSUE
from sapct.registration.bones import MovedBones

TRUSTED_FIT = 0.5

_UNUSABLE_FIT, _DOUBTFUL_SHARE, _UNUSABLE_SHARE, _MOST_GROWTH = 0.3, 0.1, 0.5, 0.07
_METAL_HU, _METAL_VOID_MM = 2500.0, 25.0
_REGION_SIGMA_MM = 10.0
_CORTEX_HU, _CORTEX_SIGMA_MM, _CORTEX_SIGNAL, _LEAST_EXCESS = 700.0, 1.5, 0.65, 0.003
_MARROW_HU, _VOID_SIGNAL, _VOID_MM = (-200.0, 300.0), 0.25, 6.0
_REPORTED_ML, _REPORTED_METAL_ML = 10.0, 1.0
_CHANGED = (
    "{:.0f} ml of the earlier CT's bone do not fit the MR, as after surgery or in another pose, and are not used."
)
_METAL = (
    "{:.0f} ml of metal were taken from the earlier CT as dense bone. The MR cannot show whether it is still there."
)


@dataclass(frozen=True, eq=False)
class Judgement:
    changed: Array
    """The bone that does not fit."""
    fit: float
    """The mean correlation of all bone with the MR."""
    is_usable: bool
    findings: list[Finding]


def judge(scan: Scan, bones: MovedBones, least_fit: float) -> Judgement:
    """Bone near metal is not judged, since the MR has a void there."""
    mr, inside, metal = scan.mr, bones.inside & scan.body.array, (bones.hu > _METAL_HU) & scan.body.array
    judged = inside & ~np.isnan(bones.fit) & ~dilate(metal, _METAL_VOID_MM, mr.grid.voxel_mm)
    changed = judged & _unfit(scan, bones, judged, least_fit)
    fit = float(bones.fit[judged].mean()) if judged.any() else 0.0
    lost = changed.sum() / max(int(judged.sum()), 1)
    message = f"The earlier CT's bones correlate with the MR by {fit:.2f}, and {lost:.0%} of them do not fit."
    has_grown = abs(bones.growth) > _MOST_GROWTH
    if not judged.any():
        message = "The earlier CT has no bone that the MR shows."
    elif has_grown:
        size = f"{abs(bones.growth):.0%} {'larger' if bones.growth > 0 else 'smaller'}"
        message = f"The bones are {size} than in the earlier CT."
    if fit < _UNUSABLE_FIT or lost > _UNUSABLE_SHARE or has_grown:
        return Judgement(changed, fit, False, [Finding("earlier-ct-unused", f"{message} The CT is not used.")])
    if fit < TRUSTED_FIT or lost > _DOUBTFUL_SHARE:
        findings = [
            Finding("earlier-ct-doubtful", f"{message} Check where they lie, and that the CT is this patient's.")
        ]
    else:
        findings = [Finding("earlier-ct-fit", message)]
    findings += regions("earlier-ct-changed", _CHANGED, mr.like(changed), _REPORTED_ML)
    findings += regions("earlier-ct-metal", _METAL, mr.like(metal), _REPORTED_METAL_ML)
    return Judgement(changed, fit, True, findings)


def _unfit(scan: Scan, bones: MovedBones, judged: Array, least_fit: float) -> Array:
    """Where bone correlates poorly with the MR, cortex has signal (a resection), or marrow has none (an implant)."""
    voxel = scan.mr.grid.voxel_mm
    poor = blur(np.where(judged, bones.fit - least_fit, 0), _REGION_SIGMA_MM / voxel) < 0
    cortex = judged & (blur(np.maximum(bones.hu, 0), _CORTEX_SIGMA_MM / voxel) > _CORTEX_HU)
    # Chemical shift and the fit's own error move the dark line by about a voxel.
    darkest = ndimage.minimum_filter(scan.mr.array, 3) / SOFT_TISSUE
    excess = blur(cortex * np.clip(darkest - _CORTEX_SIGNAL, -0.5, 0.25), _REGION_SIGMA_MM / voxel)
    # Beside air, as in the mastoid, the CT's values are those of marrow without there being any.
    marrow = (
        judged
        & (bones.hu < _MARROW_HU[1])
        & ~dilate((bones.pieces > 0) & (bones.hu < _MARROW_HU[0]), _REGION_SIGMA_MM, voxel)
    )
    voids = marrow & erode(scan.mr.array < _VOID_SIGNAL * SOFT_TISSUE, max(_VOID_MM, voxel.max()), voxel)
    return poor | (excess > _LEAST_EXCESS) | dilate(voids, _REGION_SIGMA_MM, voxel)
