"""Three sources in one result: an earlier CT's bone, today's MR around it, and a method where the CT fails."""

from dataclasses import replace

import numpy as np

from sapct.attenuation import rescaled
from sapct.findings import KINDS, Finding
from sapct.image import AIR_HU, Array
from sapct.numerics.masks import dilate, erode, middle, regions
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import thinned
from sapct.settings import Settings
from sapct.synthesis.corrections import dark_interior, split_voids
from sapct.synthesis.earlier_ct.placement import Placement
from sapct.synthesis.fusion import GAS_HU
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.tissue_classes import fat_water_hu

SOURCES = ("the earlier CT's bone", "the MR around it", "filled in, without CT")
"""The names of the labels 1 to 3 of the sources image. 0 is outside the body."""

_NOTABLE_SHARE = 0.05
_OF_THE_METHODS_BONE = ("bone-quality", "doubtful-region", "uncovered", "void")
_CAVITY_HU, _CAVITY_SIGNAL = -300.0, 0.6
_DENSEST_LUNG_HU, _FAT_HU = 60.0, -120.0
_SOFT_HU, _MIX_STEP_HU, _LEAST_VOXELS = (-200.0, 140.0), 20.0, 200
_TENDON_MM, _DEEP_MM, _REPORTED_VOID_ML = 3.0, 10.0, 2.0
_VOID = "A void of {:.0f} ml, far from the earlier CT's gas and bone, is taken as soft tissue. It may be metal."


def merged(estimate: Estimate, scan: Scan, ct: Placement, ct_kvp: float, settings: Settings) -> tuple[Estimate, Array]:
    """The result and its sources. It has no uncertainty: the method's is not that of the CT's bone."""
    body, kvp, bone_hu = scan.body.array, settings.attenuation.kvp, settings.bone.threshold_hu
    sources = np.select([ct.bone, ct.holds, body], np.arange(1, 4, dtype=np.uint8), np.uint8(0))
    if not ct.holds.any():
        message = "Neither the earlier CT nor the method gives any bone."
        lack = () if estimate.bone(bone_hu).any() else (Finding("no-bone", message),)
        return replace(estimate, findings=(*estimate.findings, *ct.findings, *lack)), sources

    bones, classes = rescaled(ct.bone_hu, ct_kvp, kvp), fat_water_hu(scan, kvp)
    is_mask, findings = estimate.values.dtype == bool, list(ct.findings)
    if failed := [one for one in estimate.findings if KINDS[one.kind].severity == "fail"]:
        findings.append(
            Finding("method-unused", f"Tissue classes fill in, since the method failed: {failed[0].message}")
        )
        estimate = Estimate(np.zeros_like(body) if is_mask else classes)
    if is_mask:
        values = np.where(ct.holds, bones >= bone_hu, estimate.values)
    else:
        soft, voids = _soft_tissue(classes, estimate.values, ct, Inputs(scan, [], settings))
        values = np.where(ct.holds, np.where(ct.bone, bones, np.maximum(soft, bones)), estimate.values)
        findings += regions("void", _VOID, scan.mr.like(voids), _REPORTED_VOID_ML)
    findings += _of_the_rest(estimate, Estimate(values).bone(bone_hu), scan, ct, bone_hu)
    return Estimate(values, tuple(findings)), sources


def _soft_tissue(classes: Array, of_method: Array, ct: Placement, inputs: Inputs) -> tuple[Array, Array]:
    """Fat, water, lung and gas as the MR shows them; and the voids that are not taken for gas."""
    scan, voxel = inputs.target, inputs.grid.voxel_mm
    lungs = scan.lungs.array
    hu = np.where(lungs, np.minimum(of_method, np.float32(_DENSEST_LUNG_HU)), _calibrated(classes, ct))
    # Sinuses and airways are too thin, or too near bone, to be told from the MR alone.
    cavities = (ct.aligned_hu < _CAVITY_HU) & (scan.mr.array < _CAVITY_SIGNAL * inputs.soft_tissue) & ~lungs
    hu[cavities] = ct.aligned_hu[cavities]
    # The masks say where the skin and the lungs' edge are, but not how much of a voxel there is air.
    edge = scan.body.array & ~lungs & dilate(lungs | ~scan.body.array, voxel.max(), voxel) & ~cavities
    edge &= ct.aligned_hu < _FAT_HU
    hu[edge] = np.maximum(ct.aligned_hu[edge], GAS_HU)
    dark = dark_interior(inputs) & ct.holds & ~ct.bone
    cores = erode(dark, _TENDON_MM, voxel) & ~dilate(ct.bone, inputs.settings.corrections.gas_bone_distance_mm, voxel)
    known = ((ct.aligned_hu < GAS_HU) | (of_method < GAS_HU)) & erode(scan.body.array & ~lungs, _DEEP_MM, voxel)
    known = dilate(known, inputs.settings.corrections.gas_reach_mm, voxel)  # twice the reach of a whole library
    gas, voids = (dilate(one, _TENDON_MM + voxel.max(), voxel) & dark for one in split_voids(cores, known, inputs))
    hu[gas] = AIR_HU
    return hu, voids & ~cavities


def _calibrated(classes: Array, ct: Placement) -> Array:
    """Each mix of fat and water gets the patient's own median HU, but no more than water's: the CT may be enhanced."""
    is_soft = classes > _SOFT_HU[0]
    both = is_soft & ct.holds & ~ct.bone & (ct.aligned_hu > _SOFT_HU[0]) & (ct.aligned_hu < _SOFT_HU[1])
    mixes, own = thinned(classes[both]), thinned(ct.aligned_hu[both])
    steps = np.rint(mixes / _MIX_STEP_HU).astype(int)
    usual = [step for step in np.unique(steps) if np.count_nonzero(steps == step) >= _LEAST_VOXELS]
    if not usual:
        return classes
    before, after = (np.array([np.median(hu[steps == step]) for step in usual]) for hu in (mixes, own))
    shifted = classes + np.interp(classes, before, after - before).astype(np.float32)
    return np.where(is_soft, np.minimum(shifted, classes.max()), classes)


def _of_the_rest(estimate: Estimate, bone: Array, scan: Scan, ct: Placement, bone_hu: float) -> list[Finding]:
    """The method's findings that still apply, and a finding if it leaves a notable part of the body without bone."""
    rest, grid = scan.body.array & ~ct.holds, scan.mr.grid
    share = rest.sum() / scan.body.array.sum()
    is_notable = share > _NOTABLE_SHARE or (bone & rest).sum() > _NOTABLE_SHARE * bone.sum()

    def applies(finding: Finding) -> bool:
        if KINDS[finding.kind].part != "bone" and finding.kind not in _OF_THE_METHODS_BONE:
            return True
        if not finding.position:
            return is_notable
        return not ct.holds[
            tuple(np.clip(np.rint(grid.index(finding.position)), 0, np.array(grid.shape) - 1).astype(int))
        ]

    findings = list(filter(applies, estimate.findings))
    if is_notable and not estimate.bone(bone_hu).any():
        message = f"The earlier CT does not show or fit {share:.0%} of the body, which therefore has no bone."
        findings.append(Finding("bone-missing", message, middle(rest, grid)))
    return findings
