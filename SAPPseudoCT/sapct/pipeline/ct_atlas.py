"""An atlas from a CT alone. Its MR is simulated, so that every method can register and weigh it like a pair."""

import numpy as np

from sapct.errors import InputError
from sapct.image import Array, Image
from sapct.library.atlas import Atlas
from sapct.numerics.masks import bounding_box, dilate
from sapct.numerics.resampling import averaged
from sapct.preprocess.couch import ct_body
from sapct.preprocess.lungs import segment_lungs
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import SOFT_TISSUE
from sapct.preprocess.skeleton import BLOOD_HU, ct_skeleton
from sapct.registration.alignment import prepare_ct
from sapct.settings import Settings
from sapct.simulation.contrast import Contrast
from sapct.simulation.tissues import water_and_fat

_THINNEST_MM, _THICKEST_SLICE_MM = 20.0, 8.0
_MARGIN_MM = 16.0
_METAL_HU, _STREAK_MM, _LEAST_CLEAR = 2900.0, 25.0, 0.5


def ct_atlas(given: Image, settings: Settings) -> Atlas:
    """Without the couch and contrast agent, and without a vote near metal. Raises `InputError` if it is of no use."""
    _check_grid(given)
    ct = prepare_ct(given, settings.preprocess.spacing_mm)
    body, voxel = ct_body(ct), ct.grid.voxel_mm
    if not body.array.any():
        raise InputError("its CT shows no body")
    box = bounding_box(body.array, _MARGIN_MM / voxel)
    ct, body = ct.cropped(box), body.cropped(box)
    skeleton, agent = ct_skeleton(ct)
    ct = ct.like(np.where(agent, np.float32(BLOOD_HU), ct.array))
    if not skeleton.any():
        raise InputError("its CT shows no bone")
    covered = body.array & given.field_of_view(ct.grid) & ~_streaks(given, ct)
    if covered.sum() < _LEAST_CLEAR * body.array.sum():
        raise InputError("most of its CT is near metal")
    water, fat = (
        ct.like(one * np.float32(SOFT_TISSUE)) for one in water_and_fat(ct.array, skeleton, voxel, Contrast())
    )
    mr = ct.like(water.array + fat.array)
    lungs = segment_lungs(mr, body, settings.lungs)
    return Atlas("", Scan(mr, body, lungs, water.rounded(), fat.rounded()), ct, ct.like(covered))


def _check_grid(ct: Image) -> None:
    if (thickness := max(ct.grid.spacing)) > _THICKEST_SLICE_MM:
        raise InputError(f"its CT has slices of {thickness:g} mm; at most {_THICKEST_SLICE_MM:g} are of use")
    if (length := ct.grid.extent.min()) < _THINNEST_MM:
        raise InputError(f"its CT covers only {length:.0f} mm")


def _streaks(given: Image, ct: Image) -> Array:
    """Metal and its surroundings. It is found in the CT's own voxels, since a filling fills no coarser one."""
    if given.array.max() < _METAL_HU:
        return np.zeros(ct.grid.shape, bool)
    metal = averaged(given.like((given.array >= _METAL_HU).astype(np.float32)), ct.grid).array > 0
    return dilate(metal, _STREAK_MM, ct.grid.voxel_mm)
