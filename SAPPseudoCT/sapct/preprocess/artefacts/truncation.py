"""Body beyond the MR's field of view, usually the arms: noticing it, and taking it from a PET."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from sapct.errors import InputError
from sapct.files.stations import long_axis
from sapct.findings import Finding
from sapct.image import Array, Grid, Image
from sapct.numerics.masks import IN_PLANE, components, dilate, erode, middle
from sapct.numerics.resampling import onto, regrid
from sapct.preprocess.body import segment_body
from sapct.preprocess.grid import working_grid
from sapct.preprocess.signal import soft_tissue_level, thinned
from sapct.settings.sections import Body

_SPACING_MM = 4.0
_LEAST_CUT_MM2 = 2000.0
_PET_BLUR_MM = 6.0  # the radius of what the PET's outline adds to any skin
_SAME_PLACE, _SAME_PLACE_IF_CORRECTED = 0.7, 0.92
_TRUNK_MM = 280.0  # a narrower field of view is meant to show a region, not to hold the patient
_TRUE_RADIUS_MM = 200.0  # beyond it an MR's signal may fade, though its grid goes on
_LEAST_MISSING_ML = 50.0
_MOST_AT_SIDES = 0.1  # of the outline
_SKIN = {"nac_pet": 0.5, "pet": 0.25}  # of the usual activity; once corrected, the subcutaneous fat is faint
_SIDES = ("right", "left", "front", "back")


def cut_findings(mr: Image, body: Image, outline: Image | None) -> tuple[Finding, ...]:
    """A finding if the MR's transaxial field of view truncates the body and no PET covers the rest."""
    coarse = body.grid.no_finer_than(_SPACING_MM)
    grid = _padded(coarse, np.array([[0, 0], [2, 2], [2, 2]]))
    solid = regrid(body, coarse).resampled(grid).array > 0.5
    seen = _footprint(mr).resampled(grid, labels=True).array > 0
    unknown = ~seen & ~solid & ~outline.field_of_view(grid) if outline else ~seen & ~solid
    cut = solid & seen & ndimage.binary_dilation(unknown, IN_PLANE)
    if not cut.any():
        return ()
    _, y, x = (np.argwhere(cut) - grid.index(mr.grid.centre)).T / np.array(grid.shape)[:, None]
    counts = np.bincount(np.where(np.abs(x) > np.abs(y), x > 0, 2 + (y > 0)), minlength=len(_SIDES))
    areas = counts * grid.spacing[0] * grid.spacing[2]
    if not (sides := [side for side, area in zip(_SIDES, areas, strict=True) if area > _LEAST_CUT_MM2]):
        return ()
    labels, sizes = components(cut, np.ones((3, 3, 3)))
    position = middle(labels == sizes.argmax(), grid)
    if _is_regional(mr):
        message = f"The MR shows a region of the body, and so does the μ-map. It ends at the {', '.join(sides)}."
        return (Finding("regional-scan", message, position),)
    message = (
        f"The MR's field of view cuts the body, or the arms, at the patient's {', '.join(sides)}. "
        "What lies beyond is missing from the μ-map, unless a PET gives its outline."
    )
    return (Finding("truncation", message, position),)


def pet_outline(pet: Image, role: str = "nac_pet") -> Image:
    """The body in a PET. Without attenuation correction, as `nac_pet`, its skin stands out best."""
    pet = onto(pet, working_grid(pet.grid, _SPACING_MM))
    values = thinned(pet.array)
    usual = float(values.mean())
    for _ in range(5):
        usual = float(np.median(values[values > usual / 2]))
    # Clipped, or the brain and the bladder would set the scale.
    return segment_body(pet.like(np.clip(pet.array, 0, usual)), Body(threshold=_SKIN[role]))


def outline_beyond(pet: Image, mr: Image) -> Image | None:
    """The body in a corrected PET, if it holds whole cross-sections and some of them reach where the MR cannot see."""
    if _is_regional(mr):
        return None
    outline = pet_outline(pet, "pet")
    grid, solid = outline.grid, outline.array
    heights = (
        np.abs(grid.origin[2] + grid.spacing[2] * np.arange(len(solid)) - mr.grid.centre[2]) < mr.grid.extent[2] / 2
    )
    solid = solid & heights[:, None, None]
    at_sides = solid[:, [0, -1]].sum() + solid[..., [0, -1]].sum()
    if at_sides > _MOST_AT_SIDES * (solid & ~ndimage.binary_erosion(solid, IN_PLANE)).sum():
        return None
    unseen = erode(solid, _PET_BLUR_MM, grid.voxel_mm) & ~surely_seen(mr, grid)
    return outline if unseen.sum() * grid.voxel_ml > _LEAST_MISSING_ML else None


def surely_seen(mr: Image, grid: Grid) -> Array:
    """Where on an upright grid the MR would show any body. `mr` is as it was read."""
    x = grid.origin[0] + grid.spacing[0] * np.arange(grid.size[0]) - mr.grid.centre[0]
    return (_footprint(mr).resampled(grid, labels=True).array > 0) & (np.abs(x) < _TRUE_RADIUS_MM)


def widened(grid: Grid, outline: Image) -> Grid:
    """The same lattice, with the voxels added to its slices that the outline needs."""
    skin = np.argwhere(outline.array & ~ndimage.binary_erosion(outline.array, IN_PLANE))
    first = grid.index(outline.grid.origin)
    index = first + skin @ np.array([grid.index(outline.grid.point(step)) - first for step in np.eye(3)])
    axis, last = long_axis(grid), np.array(grid.shape) - 1
    index = index[(index[:, axis] > -0.5) & (index[:, axis] < last[axis] + 0.5)]
    beyond = np.column_stack([-index.min(0, initial=0), (index - last).max(0, initial=0)])
    margins = np.where(beyond > 0.5, np.ceil(beyond + _SPACING_MM / grid.voxel_mm[:, None]), 0).astype(int)
    margins[axis] = 0
    return _padded(grid, margins)


def missing_body(body: Image, outline: Image, mr: Image, *, corrected: bool) -> Image:
    """What the PET's outline holds and the body does not, on the body's grid. `mr` is as it was read."""
    grid, voxel = body.grid, body.grid.voxel_mm
    inside, both = outline.resampled(grid).array, outline.field_of_view(grid) & body.array
    if not both.any() or inside[both].mean() < (_SAME_PLACE_IF_CORRECTED if corrected else _SAME_PLACE):
        raise InputError("its outline does not lie on the MR's body; it must be the PET that was taken with the MR")
    extra = inside & ~body.array
    radius = max(_PET_BLUR_MM, voxel.max())
    thick = dilate(erode(extra, radius, voxel), radius + voxel.max(), voxel)
    missing = extra & (thick | (_footprint(mr).resampled(grid, labels=True).array == 0))
    if corrected:  # its outline is the less exact, so it does not overrule the MR where that is sure
        missing = ndimage.binary_propagation(missing & ~surely_seen(mr, grid), mask=missing)
    return body.like(missing)


def _is_regional(mr: Image) -> bool:
    return bool(mr.grid.extent[:2].max() < _TRUNK_MM)


def _footprint(mr: Image) -> Image:
    """The MR's transaxial field of view, extruded along the patient. Exact zeros beside noisy air lie outside it."""
    axis, grid = long_axis(mr.grid), mr.grid
    slices = np.moveaxis(mr.array, axis, 0)[:: max(grid.shape[axis] // 32, 1)]
    seen = slices.max(0) > 0
    air = slices[:, seen]
    air = air[air < 0.2 * soft_tissue_level(slices)]
    if np.count_nonzero(air) <= air.size / 2:
        seen[:] = True
    array = np.expand_dims(seen, axis).astype(np.uint8)
    spacing = np.where(np.arange(3) == axis, 3 * grid.extent.max(), grid.voxel_mm)[::-1]
    return Image(array, replace(grid, size=array.shape[::-1], spacing=tuple(spacing.tolist())))


def _padded(grid: Grid, margins: Array) -> Grid:
    size = (margins.sum(1) + grid.shape)[::-1]
    return replace(grid, size=tuple(size.tolist()), origin=grid.point(-margins[:, 0])) if margins.any() else grid
