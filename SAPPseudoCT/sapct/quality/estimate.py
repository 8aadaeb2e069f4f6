"""A method's result against what a body can be, and its atlases against the MR."""

from dataclasses import replace

import numpy as np

from sapct.attenuation import hu_to_mu
from sapct.findings import Finding
from sapct.image import Image
from sapct.preprocess.lungs import volume_ml
from sapct.synthesis.bone_quality import judged_by_atlases
from sapct.synthesis.corrections import lung_lesions
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.methods import Method, Need

_TRUNK_LITRES = 11.0  # less may be a head or a joint, or hold no bone at all
_BONE_SHARES, _MOST_BONE_OF_A_PART = (0.01, 0.22), 0.45
_LUNG_MU, _LEAST_LUNG_ML, _CHEST_LUNG_ML = (0.004, 0.06), 100.0, 1000.0
_FITS = (0.35, 0.55)


def checked(estimate: Estimate, inputs: Inputs, method: Method) -> Estimate:
    """The estimate with findings on its plausibility, and with a fixed lung value if the atlases gave no lung."""
    if method.needs == Need.NOTHING:
        return estimate
    bone = inputs.target.mr.like(estimate.bone(inputs.settings.bone.threshold_hu))
    findings = bone_share(bone, inputs.target.body)
    if inputs.atlases:
        findings += _fit(inputs)
        # A method that knows its uncertainty judges its bone itself.
        if estimate.uncertainty is None:
            findings.append(judged_by_atlases(bone, inputs.target.body.array, inputs.fused))
    estimate = replace(estimate, findings=(*estimate.findings, *findings))
    return estimate if method.bone_only else _with_plausible_lungs(estimate, inputs, method)


def bone_share(bone: Image, body: Image) -> list[Finding]:
    litres = volume_ml(body) / 1000
    share = volume_ml(bone) / 1000 / litres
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
    """Whether the library shows this anatomy at all."""
    fused, body = inputs.fused, inputs.target.body.array
    fit = float(fused.fit[body].mean())
    message = (
        f"The atlases correlate with the MR by {fit:.2f}, and cover {(fused.asm[body] > 0).mean():.0%} of the body. "
        "The library must show the patient's anatomy, in the same MR contrast."
    )
    if fit < _FITS[0]:
        return [Finding("wrong-library", message)]
    return [Finding("poor-fit", message)] if fit < _FITS[1] else []
