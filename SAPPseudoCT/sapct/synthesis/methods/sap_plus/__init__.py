"""The default method: the best atlases of each region, fused, and a U-Net that was trained on the library."""

from dataclasses import replace

import numpy as np

from sapct.findings import Finding
from sapct.image import Array
from sapct.manual import SOFT_TISSUE_HU
from sapct.numerics.masks import dilate, erode
from sapct.preprocess.body import shows_trunk
from sapct.synthesis.corrections import dark_interior, split_voids, void_findings
from sapct.synthesis.fusion import Fused
from sapct.synthesis.inputs import Estimate
from sapct.synthesis.lung_regression import unmatched_lungs
from sapct.synthesis.methods.sap_plus import confidence
from sapct.synthesis.methods.sap_plus.implausible import implausible
from sapct.synthesis.methods.sap_plus.inference import Opinion, opinion, refined
from sapct.synthesis.methods.sap_plus.inputs import PlusInputs
from sapct.synthesis.methods.sap_plus.layers import ALONE_SHARE, atlas_layers, target_layers
from sapct.synthesis.methods.sap_plus.lung_density import by_signal, inflated, lung_signal
from sapct.synthesis.methods.sap_plus.model import trained
from sapct.synthesis.supply import AtlasSupply, LibrarySupply

_EDGE = 0.1
_POOLED, _AGREEMENT = (0.35, 0.2), (0.2, 0.6)
_CUTS = (0.3, 0.6)
_VOID_RADIUS_MM = 6.0  # cortical bone is as dark as a void, but thinner
_SPUR_MM, _LIGHTER_THAN_FAT_HU = 30.0, -150.0
_DENSE_HU = 300.0
_UNKNOWN_HU = 300.0
_UNTRAINED = "The library has no trained network; `sapct library train` trains one on two or more atlases."
_FUSION_ALONE = "This is the fusion of the atlases alone, with no uncertainty map."


def prepare(supply: AtlasSupply) -> PlusInputs:
    return PlusInputs.of(supply)


def train(supply: LibrarySupply) -> dict[str, Array]:
    model = trained(supply)
    return model.as_arrays() if model else {}


def estimate(inputs: PlusInputs) -> Estimate:
    target, fused, model, settings = inputs.target, inputs.fused, inputs.model, inputs.settings
    body, lungs, alone = target.body.array, target.lungs.array, inputs.alone()
    if model is None or alone is None:
        why = _UNTRAINED if settings.plus.corrector else "The network is switched off."
        return inputs.pseudo_ct(fused.ct, fused.asm > 0, [Finding("not-learned", f"{why} {_FUSION_ALONE}")])
    layers = target_layers(target, inputs.unshaded(), dixon=settings.plus.dixon) | atlas_layers(fused)
    found = alone
    if inputs.atlases:
        found = opinion(model, layers, inputs.grid, inputs.scale)
        found.mix_in(alone, ALONE_SHARE)
    found = refined(model, layers, found)
    del layers
    chance = pooled(found.bone, alone.bone, fused, inputs.simulated, is_trunk=shows_trunk(target.body))
    believed = body & ~implausible(found.bone, alone.bone, fused, target.lungs) if inputs.atlases else body
    cut = volume_keeping_cut(chance[believed]) if settings.plus.keep_bone_volume else 0.5
    bone = (chance >= cut) & believed & ~lungs
    ct = values(replace(found, bone=chance), bone, cut, lungs, settings.bone.threshold_hu)
    np.minimum(ct, np.float32(SOFT_TISSUE_HU), out=ct, where=(chance >= cut) & ~believed)
    ct[lungs] = by_signal(ct[lungs], lung_signal(target), model.lung_gain)
    ct[lungs] = inflated(ct[lungs], target.whole_lung_ml, model.lung_line)
    uncertainty = confidence.uncertainty(found, np.maximum(alone.bone, fused.bone), inputs.grid) * body

    voids = _voids(ct, inputs)
    ct[voids], uncertainty[voids] = np.maximum(fused.ct[voids], 0), _UNKNOWN_HU
    findings = void_findings(target.mr.like(voids))
    judged = replace(found, bone=found.bone * believed)
    findings.append(confidence.bone_finding(judged, alone, fused if inputs.atlases else None, bone, target.body))
    findings += confidence.doubtful_regions(target.body.like(found.bone * body))
    if inputs.atlases and lungs.any() and not (lungs & fused.lungs).any():
        ct[lungs], uncertainty[lungs] = inputs.class_ct[lungs], _UNKNOWN_HU
        findings.append(unmatched_lungs(target.lungs))
    findings += inputs.uncovered(fused.asm > 0, "has the network's values alone") if inputs.atlases else ()
    return Estimate(inputs.pseudo_ct(ct, body).values, tuple(findings), uncertainty)


def pooled(found: Array, alone: Array, fused: Fused, simulated: float, *, is_trunk: bool = False) -> Array:
    """The probability of bone. Trained on simulated MR, the last layers are too sure that a real one has none."""
    if not simulated:
        return found
    of_alone, of_atlases = (np.float32(simulated * share) for share in _POOLED)
    votes = fused.asm > 0
    chance = found + of_alone * (alone - found) + of_atlases * (fused.bone - found) * votes
    if is_trunk:  # ribs overlap little in any pose
        return chance
    # Atlases that hardly overlap the bone that the MR alone shows are in the wrong pose.
    misled = np.interp(confidence.agreement(alone[votes], fused.bone[votes]), _AGREEMENT, (simulated, 0))
    return chance + np.float32(misled) * (alone - chance)


def volume_keeping_cut(bone: Array) -> float:
    """The probability above which there are as many voxels as there is bone to be expected."""
    likely, count = bone[bone > _CUTS[0]], round(float(bone.sum(dtype=np.float64)))
    if not 0 < count < len(likely):
        return _CUTS[0] if count else _CUTS[1]
    return min(float(np.partition(likely, -count)[-count]), _CUTS[1])


def values(found: Opinion, bone: Array, cut: float, lungs: Array, bone_hu: float) -> Array:
    """HU. A mean would smear a bone whose place is unsure, so a voxel is first called bone or not."""
    least = np.float32(bone_hu + 1)
    # A voxel that is only just bone is at its edge.
    in_bone = least + np.maximum(found.mean - least, 0) * np.clip((found.bone - cut) / np.float32(_EDGE), 0, 1)
    return np.where(lungs, found.mean, np.where(bone, in_bone, np.minimum(found.median, np.float32(bone_hu - 1))))


def _voids(ct: Array, inputs: PlusInputs) -> Array:
    """Thick dark regions where no atlas has gas. The network has never seen metal, and would make them air."""
    fused, voxel = inputs.fused, inputs.grid.voxel_mm
    radius_mm = max(_VOID_RADIUS_MM, voxel.max())
    dark = dark_interior(inputs) & ~fused.lungs
    # Where the atlases have dense bone, as at the back of the skull, a thick dark region is no surprise.
    cores = erode(dark, radius_mm, voxel) & (fused.ct < _DENSE_HU)
    thick = dilate(cores, radius_mm + voxel.max(), voxel) & dark
    if not thick.any():
        return thick
    gas = fused.gas & erode(inputs.target.body.array & ~fused.lungs, radius_mm, voxel)
    voids = split_voids(thick, gas, inputs)[1]
    # The rim of a void is dark by partial volume, and its thin spurs are no more air than it is.
    spurs = dark & (ct < _LIGHTER_THAN_FAT_HU) & dilate(voids, _SPUR_MM, voxel)
    return dilate(voids | spurs, voxel.max(), voxel) & inputs.target.body.array & ~inputs.target.lungs.array
