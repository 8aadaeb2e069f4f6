"""A method's result against what a body can be, and its atlases against the MR."""

from dataclasses import replace

import numpy as np

from sapct.attenuation import hu_to_mu
from sapct.findings import Finding
from sapct.numerics.filters import blur
from sapct.numerics.resampling import regrid
from sapct.preprocess.lungs import volume_ml
from sapct.synthesis.corrections import lung_lesions
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.methods import Method, Need

_TRUNK_LITRES = 11.0  # less may be a head or a joint, or hold no bone at all
_BONE_SHARES, _MOST_BONE_OF_A_PART = (0.01, 0.22), 0.45
_LUNG_MU, _LEAST_LUNG_ML, _CHEST_LUNG_ML = (0.004, 0.06), 100.0, 1000.0
_SPACING_MM, _SIGMA_MM = 6.0, 15.0
_FITS = (0.5, 0.7)
_UNCOVERED = (0.15, 0.5)


def checked(estimate: Estimate, inputs: Inputs, method: Method) -> Estimate:
    """The estimate with findings on its plausibility, and with a fixed lung value if the atlases gave no lung."""
    if method.needs == Need.NOTHING:
        return estimate
    # A method with a model judges the fit itself, by what it saw in training.
    findings = _bone_share(estimate, inputs) + ([] if Need.MODEL in method.needs else _fit(inputs))
    estimate = replace(estimate, findings=(*estimate.findings, *findings))
    return estimate if method.bone_only else _with_plausible_lungs(estimate, inputs, method)


def _bone_share(estimate: Estimate, inputs: Inputs) -> list[Finding]:
    litres = volume_ml(inputs.target.body) / 1000
    share = np.count_nonzero(estimate.bone(inputs.settings.bone.threshold_hu)) * inputs.grid.voxel_ml / 1000 / litres
    least, most = _BONE_SHARES if litres > _TRUNK_LITRES else (0, _MOST_BONE_OF_A_PART)
    if least <= share <= most:
        return []
    message = f"The result has {share * litres:.1f} litres of bone in a body of {litres:.1f}; about a tenth is usual."
    return [Finding("bone-implausible", message)]


def _with_plausible_lungs(estimate: Estimate, inputs: Inputs, method: Method) -> Estimate:
    scan = inputs.target
    lungs = scan.lungs.array
    if scan.pet and "lesions" in method.rules and lungs.any():
        lungs = lungs & ~lung_lesions(scan.pet, scan.lungs, inputs.settings.corrections).array
    if (ml := np.count_nonzero(lungs) * inputs.grid.voxel_ml) < _LEAST_LUNG_ML:
        return estimate
    if _LUNG_MU[0] < (mu := hu_to_mu(estimate.values[lungs], inputs.settings.attenuation.kvp).mean()) < _LUNG_MU[1]:
        return estimate
    message = f"The atlases gave the lungs a mean μ of {mu:.3f} cm⁻¹, which is not lung, so they got a fixed value."
    findings = [Finding("lung-density", message)]
    if ml > _CHEST_LUNG_ML:
        findings.append(
            Finding("wrong-library", "The patient's chest is in view, and the atlases have no lungs there.")
        )
    values = np.where(lungs, inputs.class_ct, estimate.values)
    return replace(estimate, values=values, findings=(*estimate.findings, *findings))


def _fit(inputs: Inputs) -> list[Finding]:
    fit, uncovered = atlas_fit(inputs)
    message = (
        f"The atlases cover {1 - uncovered:.0%} of the body, and the best ones correlate with the MR by {fit:.2f}. "
        "The library must show the patient's anatomy, in the same MR contrast."
    )
    if fit < _FITS[0] or uncovered > _UNCOVERED[1]:
        return [Finding("wrong-library", message)]
    return [Finding("poor-fit", message)] if fit < _FITS[1] or uncovered > _UNCOVERED[0] else []


def atlas_fit(inputs: Inputs) -> tuple[float, float]:
    """The correlation of the MR's detail with the best atlases', and the share of the body that none covers."""
    scan, composite = inputs.target, inputs.composite
    grid = inputs.grid.no_finer_than(_SPACING_MM)
    covered = scan.body.array & (composite.asm > 0)
    own, best, share = (
        regrid(scan.mr.like(one * covered), grid).array for one in (scan.mr.array, composite.mr, np.float32(1))
    )
    # The mean is taken off first, or the outline that both share would count as a fit.
    weight = np.maximum(blur(share, _SIGMA_MM / grid.voxel_mm), 1e-6)
    own, best = (one - share * blur(one, _SIGMA_MM / grid.voxel_mm) / weight for one in (own, best))
    fit = (own * best).sum() / max(np.sqrt(np.square(own).sum() * np.square(best).sum()), 1e-6)
    return float(fit), float(1 - covered.sum() / scan.body.array.sum())
