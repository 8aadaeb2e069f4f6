"""Whether a patient's images belong together, by their content alone."""

import numpy as np

from sapct.errors import InputError
from sapct.findings import Finding
from sapct.image import Array, Grid, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import dilate, erode
from sapct.numerics.resampling import interpolated, onto, regrid
from sapct.preprocess.artefacts.truncation import surely_seen
from sapct.preprocess.grid import working_grid
from sapct.preprocess.signal import soft_tissue_level

_MOST_SLICES, _SPACING_MM = 24, 2.0
_LEAST_ALIGNMENT, _SURE_ALIGNMENT, _LEAST_CORRELATION = 0.63, 0.7, 0.9
_MOST_EXCESS, _LEAST_SPREAD, _MOST_EVEN = 0.07, 0.1, 0.7
_PET_SPACING_MM, _PET_BLUR_MM = 6.0, 12.0
_MOST_MISMATCH, _NO_UPTAKE = 0.1, 0.1
_RESTING_SUV, _NEAR_TUMOUR_SUV, _HIGHEST_LUNG_SUV, _TRUNK_ML = (0.05, 0.95), 1.5, 1.5, 10_000.0


def check_sum(in_phase: Image, water: Image, fat: Image) -> None:
    """Refuse water and fat whose sum is not the in-phase image. The scales of the three may differ."""
    whole, *parts = (_sampled(image, in_phase.grid).ravel() for image in (in_phase, water, fat))
    tissue = whole > soft_tissue_level(whole) / 2
    design, whole = np.column_stack([*parts, np.ones_like(whole)])[tissue].astype(float), whole[tissue]
    weights = np.linalg.lstsq(design, whole, rcond=None)[0]
    shares = weights[:2] * design[:, :2].mean(0) / whole.mean()
    correlation = np.corrcoef(design @ weights, whole)[0, 1]
    if not (correlation > _LEAST_CORRELATION and shares.min() > 0.05):
        raise InputError("water plus fat is not the in-phase image; one of the three is of another kind or scan")


def check_same_scan(in_phase: Image, part: Image) -> None:
    """Refuse a water, fat or opposed-phase image that is not of the in-phase image's scan, or is that image again."""
    whole, own = _sampled(in_phase, in_phase.grid), _sampled(part, in_phase.grid)
    if edge_alignment(whole, own) < _LEAST_ALIGNMENT:
        raise InputError("its edges are not those of the in-phase MR; it is of another kind, scan or patient")
    low, high = np.quantile(_ratios(whole, own), (0.02, 0.98))
    if high - low < _LEAST_SPREAD * high:
        raise InputError("it has the same contrast as the in-phase MR; one of the two is not what it is given as")


def has_edges_of(image: Image, other: Image) -> bool:
    """Whether an MR has the edges that `other` has in its region. The same scan in another Dixon contrast does."""
    return edge_alignment(_sampled(image, image.grid), _sampled(other, image.grid)) >= _SURE_ALIGNMENT


def check_part(in_phase: Image, part: Image) -> None:
    """Refuse a water or fat image that cannot be a part of the in-phase image."""
    whole, own = _sampled(in_phase, in_phase.grid), _sampled(part, in_phase.grid)
    if excess(whole, own, 0.8) > _MOST_EXCESS:
        raise InputError("it has signal where the in-phase MR has less; one of the two is not what it is given as")
    if evenness(whole, own) > _MOST_EVEN:
        raise InputError("fat and muscle are alike in it, as in a μ-map; it is no water or fat image")


def check_opposed(in_phase: Image, out_phase: Image) -> None:
    """Refuse two echoes of which the in-phase one has the signal cancellations."""
    whole, opposed = _sampled(in_phase, in_phase.grid), _sampled(out_phase, in_phase.grid)
    if excess(whole, opposed, 0.6) > max(excess(opposed, whole, 0.6), _MOST_EXCESS):
        raise InputError("it has signal where the in-phase MR has less; in-phase and opposed-phase seem exchanged")


def edge_alignment(one: Array, other: Array) -> float:
    """The mean squared cosine between two images' in-plane gradients, at the edges of `other`; 0.5 if unrelated."""
    first, second = (np.array(np.gradient(image.astype(float), axis=(1, 2))) for image in (one, other))
    norms, weights = np.square(first).sum(0), np.square(second).sum(0)
    cosines = np.divide(
        np.square((first * second).sum(0)), norms * weights, np.zeros_like(norms), where=norms * weights > 0
    )
    return float((cosines * np.sqrt(weights)).sum() / np.sqrt(weights).sum()) if weights.any() else 1.0


def excess(whole: Array, part: Array, quantile: float) -> float:
    """The share of the bright voxels of `part` in which its ratio to `whole` is well above this quantile."""
    ratios = _ratios(part, whole)
    return float((1.4 * ratios < np.quantile(ratios, 1 - quantile)).mean())


def evenness(whole: Array, part: Array) -> float:
    """The low signal of `part` over its high one. Water is low where `whole` is brightest, and fat in the muscle."""
    tissue = whole >= soft_tissue_level(whole)
    brightest = whole >= np.quantile(whole[tissue], 0.9)
    low, high = min(np.quantile(part[one], 0.25) for one in (tissue, brightest)), np.quantile(part[tissue], 0.8)
    return float(low / high) if high > 0 else 0.0


def _ratios(one: Array, other: Array) -> Array:
    """`other` over `one`, where `one` is bright."""
    bright = one >= soft_tissue_level(one)
    return other[bright] / one[bright] if bright.any() else np.zeros(1)


def _sampled(image: Image, grid: Grid) -> Array:
    """Some axial slices of an image over `grid`'s region, with less noise if its voxels are small."""
    spacing = np.maximum(working_grid(grid, _SPACING_MM).spacing, [0, 0, grid.extent[2] / _MOST_SLICES])
    return blur(interpolated(image, grid.with_spacing(spacing)).array, [0, *(_SPACING_MM / spacing[1::-1])])


def check_pet(pet: Image, body: Image, lungs: Image, mr: Image) -> None:
    """Refuse a PET whose activity does not lie in the body. `mr` is as it was read."""
    outside, empty = pet_mismatch(pet, body, lungs, mr)
    if max(outside, empty) > _MOST_MISMATCH:
        raise InputError(
            f"the PET does not lie in the MR's body: {outside:.0%} of its activity is outside it, and {empty:.0%} of "
            "the body has none. It must be this patient's, in the MR's coordinates"
        )


def pet_mismatch(pet: Image, body: Image, lungs: Image, mr: Image) -> tuple[float, float]:
    """The share of the activity that is outside the body and of the body that has none, where both scans see."""
    (activity, inside, shared), grid = _on_one_grid(pet, body), _pet_grid(body)
    if not (activity[inside & shared] > 0).any():
        return 1.0, 1.0
    # Clipped, or the brain and the bladder would outweigh the outline.
    usual = np.median(activity[inside & shared & (activity > 0)])
    activity = np.clip(activity, 0, usual)
    # Zeros pad an oblique or a stitched MR, and may hide body.
    outside = ~dilate(inside, _PET_BLUR_MM, grid.voxel_mm) & surely_seen(mr, grid) & (interpolated(mr, grid).array > 0)
    # Slices without any activity are padding.
    deep = erode(inside, _PET_BLUR_MM, grid.voxel_mm) & shared & activity.any((1, 2), keepdims=True)
    empty = (activity < _NO_UPTAKE * usual) & (regrid(lungs, grid).array < 0.5)
    return float(activity[outside].sum() / activity.sum()), float((deep & empty).sum() / max(deep.sum(), 1))


def suv_findings(pet: Image, body: Image, lungs: Image) -> list[Finding]:
    """Whether the PET is in SUV. Its mean over a whole body is 1, and resting muscle, fat and lung have less."""
    (activity, inside, shared), grid = _on_one_grid(pet, body), _pet_grid(body)
    lung, active = regrid(lungs, grid).array > 0.5, shared & (activity > 0)
    tissue, aerated = (activity[erode(one, _PET_SPACING_MM, grid.voxel_mm) & active] for one in (inside & ~lung, lung))
    if not tissue.size:
        return []
    resting, in_lung = np.quantile(tissue, 0.3), np.median(aerated) if aerated.size else 0
    highest = _RESTING_SUV[1] if tissue.size * grid.voxel_ml > _TRUNK_ML else _NEAR_TUMOUR_SUV
    if _RESTING_SUV[0] < resting < highest and in_lung < _HIGHEST_LUNG_SUV:
        return []
    message = f"The PET is not in SUV, and may be in kBq/ml: resting tissue has {resting:.2g}, where 0.5 is usual."
    if aerated.size:
        return [Finding("pet-not-suv", f"{message} The lungs have {in_lung:.2g}, so lesions cannot be told from them.")]
    return [Finding("pet-unit", message)]


def _pet_grid(body: Image) -> Grid:
    return body.grid.no_finer_than(_PET_SPACING_MM)


def _on_one_grid(pet: Image, mask: Image) -> tuple[Array, Array, Array]:
    grid = _pet_grid(mask)
    return onto(pet, grid).array, regrid(mask, grid).array > 0.5, pet.field_of_view(grid)
