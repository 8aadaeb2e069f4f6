"""The paper's two rules after the regression: lung lesions from PET, and gas pockets (section 2.3.3)."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import ndimage

from sapct.attenuation import mu_to_hu
from sapct.findings import Finding
from sapct.image import AIR_HU, Array, Image
from sapct.numerics.masks import bounding_box, components, dilate, erode, regions
from sapct.numerics.resampling import interpolated, onto
from sapct.preprocess.grid import working_grid
from sapct.settings.sections import Corrections
from sapct.synthesis.fusion import GAS_HU
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.tissue_classes import SOFT_TISSUE_MU

_LUNG_RIM_MM = 6.0  # dark, and missed by the mask, but not gas
_REPORTED_VOID_ML = 2.0


def correct(estimate: Estimate, inputs: Inputs, rules: Collection[str]) -> Estimate:
    """Apply the rules for lung lesions and gas pockets to a pseudo-CT (SAP paper, section 2.3.3).

    Args:
        estimate: A method's pseudo-CT, in HU.
        inputs: The inputs that it was made from.
        rules: `"lesions"` sets lung above `corrections.lesion_suv` on the target's PET, if it has one, to soft tissue.
            `"gas"` sets signal voids to air where they are away from bone and near an atlas's gas.

    Returns:
        A corrected copy, with findings for the lesions and for the voids that are not gas.

    Example:
        >>> from sapct.synthesis.methods import METHODS
        >>> library = sapct.Library("library")
        >>> scan = library.load(library.entry("phantom-1")).scan
        >>> suv = np.zeros(scan.mr.grid.shape, np.float32)
        >>> suv[8:12] = 5
        >>> inputs = Inputs(replace(scan, pet=scan.mr.like(suv)), [], sapct.Settings())
        >>> correct(METHODS["three-class"].estimate(inputs), inputs, ["lesions"]).findings[0].kind
        'lung-lesion'
    """
    ct, target, grid, findings = estimate.values.copy(), inputs.target, inputs.grid, list(estimate.findings)
    if "gas" in rules:
        gas, voids = find_voids(ct, inputs)
        ct[gas] = AIR_HU
        findings += void_findings(Image(voids, grid))
    if "lesions" in rules and target.pet is not None and target.lungs.array.any():
        lesions = lung_lesions(target.pet, target.lungs, inputs.settings.corrections)
        ct[lesions.array] = mu_to_hu(np.array(SOFT_TISSUE_MU), inputs.settings.attenuation.kvp)
        findings += regions("lung-lesion", "A lung lesion of {:.1f} ml on the PET was set to soft tissue.", lesions, 0)
        if not target.pet.field_of_view(grid)[target.lungs.array].any():
            findings.append(Finding("pet-elsewhere", "The PET does not cover the lungs, so no lesion could be found."))
    return replace(estimate, values=ct, findings=tuple(findings))


def lung_lesions(pet: Image, lungs: Image, settings: Corrections) -> Image:
    """Lung whose SUV, after a 3 × 3 × 3 median, is above the threshold, in regions that are wide enough."""
    pet = onto(pet, working_grid(pet.grid, 0))
    near = bounding_box(interpolated(lungs, pet.grid).array, 3)
    filtered = np.zeros_like(pet.array)
    filtered[near] = ndimage.median_filter(pet.array[near], 3, mode="nearest")
    # Small nodules are holes in the mask; the gap between the lungs is not.
    box, found = bounding_box(lungs.array, 1), np.zeros_like(lungs.array)
    if not (chest := lungs.cropped(box)).array.size:
        return lungs
    hot = interpolated(pet.like(filtered), chest.grid).array > settings.lesion_suv
    labels, sizes = components(ndimage.binary_fill_holes(chest.array) & hot)
    wide = np.zeros(len(sizes), bool)
    for label, part in enumerate(ndimage.find_objects(labels), 1):
        wide[label] = (np.array(labels[part].shape) * lungs.grid.voxel_mm).max() >= settings.lesion_diameter_mm
    found[box] = wide[labels]
    return lungs.like(found)


def find_voids(ct: Array, inputs: Inputs) -> tuple[Array, Array]:
    """Dark regions away from bone and lung: those that are gas, and those where the library knows no gas."""
    settings, voxel = inputs.settings, inputs.grid.voxel_mm
    dark = dark_interior(inputs) & ~inputs.composite.lungs
    dark &= ~dilate(ct >= settings.bone.threshold_hu, settings.corrections.gas_bone_distance_mm - 1e-2, voxel)
    if not dark.any():
        return dark, dark
    seen = np.zeros_like(dark)
    for atlas in inputs.atlases:
        seen |= (atlas.ct < GAS_HU) & erode(atlas.votes & ~atlas.lungs, max(_LUNG_RIM_MM, voxel.max()), voxel)
    return split_voids(dark, seen, inputs)


def void_findings(voids: Image) -> list[Finding]:
    message = "A void of {:.0f} ml, where no atlas has gas, keeps the atlases' values. It may be metal."
    return regions("void", message, voids, _REPORTED_VOID_ML)


def dark_interior(inputs: Inputs) -> Array:
    """Low-signal voxels in the body, except at the skin (partial volume) and in or next to the lungs."""
    target, voxel = inputs.target, inputs.grid.voxel_mm
    interior = erode(target.body.array, voxel.max(), voxel)
    interior &= ~dilate(target.lungs.array, max(_LUNG_RIM_MM, voxel.max()), voxel)
    return interior & (target.mr.array < inputs.settings.corrections.gas_threshold * inputs.soft_tissue)


def split_voids(dark: Array, atlas_gas: Array, inputs: Inputs) -> tuple[Array, Array]:
    """The dark regions that mostly lie near an atlas's gas, and the others."""
    labels, sizes = components(dark)
    near = dilate(atlas_gas, inputs.settings.corrections.gas_reach_mm, inputs.grid.voxel_mm)
    gas = (2 * np.bincount(labels[dark & near], minlength=len(sizes)) > sizes)[labels]
    return gas, dark & ~gas
