"""The patient's body in a CT, without the couch and whatever else lies around it."""

import numpy as np
from scipy import ndimage

from sapct.image import AIR_HU, Array, Image
from sapct.numerics.resampling import interpolated

_SPACING_MM = (2.5, 2.5, 3.0)
_SKIN_HU = -400.0
_TISSUE_HU = (-200.0, 200.0)
_DENSEST_AIR_HU = -920.0
_DEEPEST_POCKET_MM = 200.0

_AXIAL = ndimage.generate_binary_structure(2, 1)[None]
_AXIAL_LINKS = np.pad(_AXIAL, ((1, 1), (0, 0), (0, 0)))


def ct_body(ct: Image) -> Image:
    """Segment the patient's body in a CT, by a threshold of −400 HU and morphology.

    Args:
        ct: A CT in HU, on any grid.

    Returns:
        A mask on the CT's grid. It includes lungs, gas and detached limbs, but no couch, head rest or outside air.

    Example:
        >>> ct = sapct.read_ct("patient/ct.nii.gz")
        >>> print(np.median(ct.array[~ct_body(ct).array]) < -900)
        True
    """
    upright = interpolated(ct, ct.grid.with_spacing(_SPACING_MM), AIR_HU)
    hu = upright.array
    dense = hu > _SKIN_HU
    # The shells of couches, head rests and masks are a few millimetres thick; opening by 5 mm removes them.
    trunk = _living_parts(_grown(_shrunk(dense, 2), 2), hu)
    # Growing back restores nose, ears and thin stretches of chest wall, with stubs of couch that are cut off again.
    closed = ndimage.binary_dilation(trunk, iterations=3, mask=dense)
    closed |= _cavities(closed, hu)
    # A shell pressed against the skin would pass for bone. Unlike bone, it runs on beyond the body.
    hard = (hu > _TISSUE_HU[1]) & ~_shrunk(closed, 2)
    stubs = ndimage.binary_propagation(hard & ~closed, _AXIAL, hard)
    body = _grown(_shrunk(closed & ~stubs, 1), 1)

    # The skin is drawn at the CT's own resolution.
    near = interpolated(upright.like(_grown(body, 1) & ~stubs), ct.grid).array
    inside = interpolated(upright.like(_shrunk(body, 1)), ct.grid).array
    return ct.like(inside | near & (ct.array > _SKIN_HU))


def _shrunk(mask: Array, steps: int) -> Array:
    return ~_grown(~mask, steps)


def _grown(mask: Array, steps: int) -> Array:
    """Within each slice. Shifted views are much quicker than scipy's dilation."""
    for _ in range(steps):
        before, mask = mask, mask.copy()
        for one, other in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[..., 1:], np.s_[..., :-1])):
            mask[one] |= before[other]
            mask[other] |= before[one]
    return mask


def _living_parts(solid: Array, hu: Array) -> Array:
    """The connected parts that are mostly soft tissue and 20 mm thick somewhere, which a couch's rails are not."""
    labels, count = ndimage.label(solid)
    soft = (hu > _TISSUE_HU[0]) & (hu < _TISSUE_HU[1])
    thick = _sizes(labels, _shrunk(np.pad(solid, ((0,), (1,), (1,))), 4)[:, 1:-1, 1:-1], count) > 0
    return (thick & (_sizes(labels, solid & soft, count) > 0.4 * _sizes(labels, solid, count)))[labels]


def _cavities(body: Array, hu: Array) -> Array:
    """Lungs and gas: what the body surrounds in an axial slice, or would surround but for the image's edge."""
    labels, count = ndimage.label(~body, _AXIAL_LINKS)
    edge = np.ones_like(body)
    edge[:, 1:-1, 1:-1] = False
    rim = _grown(body, 1) & ~body
    on_edge = _sizes(labels, edge, count)
    cut_lung = (_sizes(labels, rim, count) > on_edge) & _mostly(labels, hu > _DENSEST_AIR_HU, ~_grown(body, 2), count)
    enclosed = ((on_edge == 0) | cut_lung)[labels] & ~body

    # Air between an arm and the chest, or the back and the couch, is enclosed too, but opens widely above or below.
    labels, count = ndimage.label(enclosed)
    openings = _sizes(labels, enclosed & ndimage.binary_dilation(~body & ~enclosed), count)
    pocket = openings * _DEEPEST_POCKET_MM > _sizes(labels, enclosed, count) * _SPACING_MM[2]
    return enclosed & ~pocket[labels]


def _sizes(labels: Array, where: Array, count: int) -> Array:
    return np.bincount(labels[where], minlength=count + 1)


def _mostly(labels: Array, condition: Array, where: Array, count: int) -> Array:
    return 2 * _sizes(labels, condition & where, count) > _sizes(labels, where, count)
