"""The body mask against the MR's signal, and against what a body can be."""

from dataclasses import replace

import numpy as np

from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.numerics.masks import dilate, middle
from sapct.preprocess.body import segment_body
from sapct.preprocess.lungs import volume_ml
from sapct.preprocess.signal import soft_tissue_level, thinned
from sapct.quality.slices import Slices
from sapct.settings.sections import Body

_NO_AIR = 0.985
_WIDEST_CROP_CM2, _WIDEST_BODY_CM2 = 750.0, 2800.0
_DIM = 0.35  # of the subcutaneous fat's signal
_BLUR_MM = 6.0
_DIM_SHARES = (0.035, 0.08)
_TOLERANCE_MM = 3.0
_SURELY_TISSUE = 0.6  # of the median signal
_MASK_SHARES = (0.012, 0.05)
_A_LUNG_ML = 1000.0  # in a whole body it is only one percent
_MOST_ADDED, _MOST_SKEW = 0.2, 1.3


def outline_findings(body: Image, slices: Slices) -> list[Finding]:
    """Whether noise or a ghost was taken for body."""
    litres, section_cm2 = volume_ml(body) / 1000, slices.body.sum((1, 2)).max() * slices.voxel[1:].prod() / 100
    full = float(slices.body.mean()) > _NO_AIR
    if section_cm2 > (_WIDEST_CROP_CM2 if full else _WIDEST_BODY_CM2):
        message = (
            f"The body mask, of {litres:.0f} litres, {'fills the whole image and ' * full}is {section_cm2:.0f} cm² in "
            "cross-section. The air around the patient is not dark: the MR is too noisy, or is no magnitude image."
        )
        return [Finding("body-implausible", message)]
    if full and slices.lungs[:, [0, -1]][:, :, [0, -1]].any():
        message = "The body fills the whole image, and its corners are dark. That may be air, as well as lung."
        return [Finding("body-implausible", message)]
    if full:
        message = "The body fills the whole image. If there is air around the patient, its signal is not near zero."
        return [Finding("no-skin", message)]
    share = dim_share(slices)
    message = (
        f"{share:.0%} of the body mask, of {litres:.1f} litres, is faint signal outside the subcutaneous fat. "
        "A ghost or noise may have been taken for body, or the MR is not in-phase."
    )
    if share > _DIM_SHARES[1]:
        return [Finding("body-implausible", message)]
    return [Finding("body-doubtful", message)] if share > _DIM_SHARES[0] else []


def dim_share(slices: Slices) -> float:
    """The share of the body that a ray from the air crosses before it meets a bright voxel."""
    if not slices.skin_peaks.size:
        return 0.0
    bright = (slices.signal > _DIM * np.quantile(slices.skin_peaks, 0.75)) | (slices.body & ~slices.seen)
    rays, dim = np.zeros_like(bright), slices.body & ~dilate(bright, max(_BLUR_MM, slices.pixel_mm), slices.voxel)
    for reached, lit, body in slices.inwards(rays, bright, slices.body):
        front = np.zeros_like(lit[0])
        for step in range(len(lit)):
            front = (front | ~body[step]) & ~lit[step]
            reached[step] |= front
    return float((rays & dim).sum() / slices.body.sum())


def given_body_findings(given: Image, found: Image, mr: Image, settings: Body) -> list[Finding]:
    """A user's mask against the MR. It may add cut arms or a void, but not leave out tissue or lungs."""
    voxel, size = mr.grid.voxel_mm, given.array.sum()
    tolerance = max(_TOLERANCE_MM, voxel.min())
    inside, level = thinned(mr.array[given.array]), soft_tissue_level(mr.array)
    threshold = _SURELY_TISSUE * np.median(inside) / level
    sure = found.array & segment_body(mr, replace(settings, threshold=float(np.clip(threshold, 0.35, 0.9)))).array
    left_out = sure & ~dilate(given.array, tolerance, voxel)
    added = given.array & ~dilate(found.array, tolerance, voxel)
    missing, extra = left_out.sum() / max(int(sure.sum()), 1), added.sum() / size
    if soft_tissue_level(inside) > _MOST_SKEW * level:
        message = "The signal outside the given body mask, such as noise or a ghost, upsets the MR's intensity scale."
        return [Finding("body-implausible", message)]
    too_much = missing > _MASK_SHARES[1] or volume_ml(mr.like(left_out)) > _A_LUNG_ML
    if max(missing, extra) <= _MASK_SHARES[0] and not too_much:
        return []
    shifted = min(missing, extra) > _MASK_SHARES[0]
    message = (
        f"The given body mask leaves out {missing:.0%} of the body that the MR shows, lungs included, and {extra:.0%} "
        f"of the mask lies in the MR's air.{' It may be shifted, or of another scan.' * bool(shifted)}"
    )
    position = middle(_larger(left_out, added), mr.grid)
    if shifted or too_much or extra > _MOST_ADDED:
        return [Finding("body-mask-wrong", message, position)]
    return [Finding("body-doubtful", message, position)]


def _larger(one: Array, other: Array) -> Array:
    return one if one.sum() > other.sum() else other
