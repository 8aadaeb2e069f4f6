"""A user's bone mask and corrections, in a run's finished images."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.labels import SET_HU, Label
from sapct.manual import AERATED_HU, BONE_ONLY_HU, SOFT_TISSUE_HU, Tissues, corrected, labels_for
from sapct.numerics.masks import middle
from sapct.pipeline.result import Images, from_pseudo_ct
from sapct.settings import Settings


def with_solid(hu: Array, erased_lung: Image) -> Array:
    """The atlases have lung there, and the method follows them in part."""
    return np.where(erased_lung.array, np.maximum(hu, np.float32(SOFT_TISSUE_HU)), hu)


def with_bone_mask(images: Images, mask: Image, tissues: Tissues, settings: Settings) -> Images:
    hu = _pseudo_ct(images)
    labels = labels_for(mask.resampled(hu.grid).array, hu.array, tissues.bone_hu)
    return _with(images, corrected(hu, labels, tissues), settings)


def with_corrections(
    images: Images, corrections: Image, tissues: Tissues, settings: Settings
) -> tuple[Images, list[dict[str, Any]], list[Finding]]:
    """The images; for each kind of correction, the volume that it changed; and a finding at each."""
    before = _pseudo_ct(images)
    labels = corrections.resampled(before.grid, labels=True)
    after = corrected(before, labels.array, tissues)
    rows, findings = [], []
    changed = np.where(after.array != before.array, labels.array, 0)
    for heading, mask in _kinds(changed):
        rows.append({"what": heading, "ml": round(np.count_nonzero(mask) * before.grid.voxel_ml, 2)})
        findings.append(Finding("corrected", f"{heading} by hand: {rows[-1]['ml']:g} ml.", middle(mask, before.grid)))
    is_lung, is_solid = changed == Label.LUNG, (changed > 0) & (after.array >= AERATED_HU)
    body, lungs = (images[name].resampled(before.grid).array for name in ("body", "lungs"))
    masks = {"body": body | is_solid | is_lung, "lungs": (lungs & ~is_solid) | is_lung}
    images = _with(images, after, settings) | {name: before.like(mask) for name, mask in masks.items()}
    return images | {"corrections": labels}, rows, findings


def _kinds(labels: Array) -> Iterator[tuple[str, Array]]:
    values = np.unique(labels[labels > 0])
    yield from ((label.heading, labels == label) for label in Label if label in values)
    if (hu := values[values > max(Label)] - SET_HU).size:
        yield f"Set to {hu[0]}{f' to {hu[-1]}' * (hu.size > 1)} HU", labels > max(Label)


def _pseudo_ct(images: Images) -> Image:
    return images.get("pseudo_ct") or images["bone"].like(images["bone"].array * np.int16(BONE_ONLY_HU))


def _with(images: Images, hu: Image, settings: Settings) -> Images:
    return images | {name: image for name, image in from_pseudo_ct(hu, settings).items() if name in images}
