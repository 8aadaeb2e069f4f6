"""The default method: atlases weighted by local fit, then a corrector that was learned from the library."""

from functools import cache

import numpy as np

from sapct.findings import Finding
from sapct.image import Array
from sapct.numerics.masks import dilate, erode
from sapct.synthesis.corrections import dark_interior, split_voids, void_findings
from sapct.synthesis.inputs import Estimate
from sapct.synthesis.lung_regression import unmatched_lungs
from sapct.synthesis.methods.sap_plus import distribution
from sapct.synthesis.methods.sap_plus.corrector import Corrector, predict
from sapct.synthesis.methods.sap_plus.features import IN_PHASE, VoxelFeatures, dixon_of
from sapct.synthesis.methods.sap_plus.fusion import squashed, unsquashed
from sapct.synthesis.methods.sap_plus.inputs import PlusInputs
from sapct.synthesis.methods.sap_plus.lung_density import inflated
from sapct.synthesis.methods.sap_plus.model import corrector_of, keep_corrector
from sapct.synthesis.methods.sap_plus.resemblance import local_misfit, unlike_findings
from sapct.synthesis.supply import AtlasSupply, LibrarySupply

_REACH_MM = 6.0  # the corrector bridges gaps in coverage up to this wide, as at the skin
_VOID_RADIUS_MM = 6.0  # cortical bone is as dark as a void, but thinner
_SPUR_MM, _LIGHTER_THAN_FAT_HU = 30.0, -150.0
_DENSE_HU = 300.0
_UNKNOWN_HU = 300.0
_NOT_LEARNED = "One atlas is too few to learn from, so this is the atlas's CT, warped, and there is no uncertainty map."


def prepare(supply: AtlasSupply) -> PlusInputs:
    return PlusInputs.of(supply, cache(lambda: corrector_of(supply) if supply.settings.plus.corrector else None))


def train(supply: LibrarySupply) -> None:
    keep_corrector(supply)


def estimate(inputs: PlusInputs) -> Estimate:
    target, fused, corrector = inputs.target, inputs.fused, inputs.corrector()
    if corrector is None:
        findings = [Finding("not-learned", _NOT_LEARNED)] if inputs.settings.plus.corrector else []
        return inputs.pseudo_ct(fused.ct, fused.votes > 0, findings)
    body, lungs = target.body.array, target.lungs.array
    covered = dilate(fused.votes > 0, _REACH_MM, inputs.grid.voxel_mm) | lungs
    ct, uncertainty = np.zeros(body.shape, np.float32), body * np.float32(_UNKNOWN_HU)
    ct[covered & body], uncertainty[covered & body] = _corrected(inputs, corrector, np.flatnonzero(covered & body))

    voids = _voids(ct, inputs)
    ct[voids], uncertainty[voids] = np.maximum(unsquashed(fused.plain_ct[voids]), 0), _UNKNOWN_HU
    findings = [
        *void_findings(target.mr.like(voids)),
        *unlike_findings(local_misfit(target, inputs.soft_tissue, fused), corrector.misfits),
    ]
    if lungs.any() and not (lungs & fused.lungs).any():
        ct[lungs], uncertainty[lungs] = inputs.class_ct[lungs], _UNKNOWN_HU
        findings.append(unmatched_lungs(target.lungs))
    plain = inputs.pseudo_ct(ct, covered, findings)
    return Estimate(plain.values, plain.findings, uncertainty)


def _corrected(inputs: PlusInputs, corrector: Corrector, voxels: Array) -> tuple[Array, Array]:
    target, settings, layout = inputs.target, inputs.settings, corrector.layout
    dixon = min(dixon_of(target), layout.dixon) if settings.plus.dixon else IN_PHASE
    features = VoxelFeatures(target, inputs.soft_tissue, inputs.fused, corrector.step_mm, layout, dixon)
    summary = predict(
        corrector.parameters,
        layout,
        len(voxels),
        lambda some: features.at(voxels[some], np.float32),
        settings.bone.threshold_hu,
    )
    cut = distribution.volume_keeping_cut(summary.bone) if settings.plus.keep_bone_volume else 0.5
    lungs = target.lungs.array.ravel()[voxels]
    values = distribution.chosen(summary, lungs, cut)
    values[lungs] = inflated(values[lungs], target.whole_lung_ml, corrector.lung_line)
    return values, distribution.uncertainty(summary, lungs, values, corrector.scales)


def _voids(ct: Array, inputs: PlusInputs) -> Array:
    """Thick dark regions where no atlas has gas. The corrector has never seen metal, and would make them air."""
    fused, voxel = inputs.fused, inputs.grid.voxel_mm
    radius_mm = max(_VOID_RADIUS_MM, voxel.max())
    dark = dark_interior(inputs) & ~fused.lungs
    # Where the atlases have dense bone, as at the back of the skull, a thick dark region is no surprise.
    cores = erode(dark, radius_mm, voxel) & (fused.plain_ct < squashed(np.float32(_DENSE_HU)))
    thick = dilate(cores, radius_mm + voxel.max(), voxel) & dark
    if not thick.any():
        return thick
    gas = fused.gas & erode(inputs.target.body.array & ~fused.lungs, radius_mm, voxel)
    voids = split_voids(thick, gas, inputs)[1]
    # The rim of a void is dark by partial volume, and its thin spurs are no more air than it is.
    spurs = dark & (ct < _LIGHTER_THAN_FAT_HU) & dilate(voids, _SPUR_MM, voxel)
    return dilate(voids | spurs, voxel.max(), voxel) & inputs.target.body.array & ~inputs.target.lungs.array
