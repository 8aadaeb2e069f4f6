"""Tissue classes of a CT, by the thresholds of the SAP paper's section 2.5."""

import numpy as np
from scipy import ndimage

from sapct.image import Array, Image

_FAT_HU = (-350.0, -20.0)
_PARENCHYMA_HU = (-950.0, -500.0)
_SMALLEST_LUNG_ML = 50.0
_VESSEL_RADIUS_MM = 3.0


def bone_classes(hu: Array, bone_hu: float, cortical_hu: float) -> dict[str, Array]:
    bone = hu >= bone_hu
    cortical = bone & (hu > cortical_hu)
    return {"bone": bone, "cortical": cortical, "spongy": bone & ~cortical}


def other_classes(hu: Array, lungs: Array, bone_hu: float) -> dict[str, Array]:
    rest = ~lungs & (hu < bone_hu)
    return {
        "soft_tissue": rest & (hu > _FAT_HU[1]),
        "fat": rest & (hu > _FAT_HU[0]) & (hu <= _FAT_HU[1]),
        "lung": lungs,
        "gas": rest & (hu <= _FAT_HU[0]),
    }


def ct_lungs(ct: Image, body: Image) -> Image:
    """Segment the lungs in a CT: regions of at least 50 ml below −500 HU that are denser than bowel gas.

    Args:
        ct: A CT in HU.
        body: The body mask on the CT's grid, as from `ct_body`.

    Returns:
        A mask on the CT's grid, with the airways and small vessels; empty if no lung is in view.

    Example:
        >>> from sapct.preprocess.couch import ct_body
        >>> ct = sapct.read_ct("patient/ct.nii.gz")
        >>> lungs = ct_lungs(ct, ct_body(ct))
        >>> print(ct.array[lungs.array].mean() < -500)
        True
    """
    dark = body.array & (ct.array < _PARENCHYMA_HU[1])
    labels, _ = ndimage.label(dark)
    large = np.bincount(labels[dark], minlength=1) * ct.grid.voxel_ml >= _SMALLEST_LUNG_ML
    lungs = np.zeros_like(dark)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if not large[label]:
            continue
        part = labels[box] == label
        # Away from its walls, bowel gas is as dark as air and a lung is not.
        core = ct.array[box][ndimage.binary_erosion(part, iterations=2)]
        if np.count_nonzero(core > _PARENCHYMA_HU[0]) > 0.25 * core.size:
            lungs[box] |= _closed(part, ct.grid.voxel_mm)
    return ct.like(lungs)


def _closed(mask: Array, voxel_mm: Array) -> Array:
    radius = np.round(_VESSEL_RADIUS_MM / voxel_mm).astype(int)
    padded = np.pad(mask, radius[:, None])
    closed = ndimage.minimum_filter(ndimage.maximum_filter(padded, 2 * radius + 1), 2 * radius + 1)
    return closed[tuple(slice(r, r + n) for r, n in zip(radius, mask.shape, strict=True))]
