"""Signal voids that break through the skin, as around a metal implant (SAP paper, Fig. 10).

A contour follows such a void into the body. The bite that it leaves is hollow in every direction, whereas the folds
of a body, such as the neck, the groin or the gap beside an arm, are grooves along which a straight line passes freely.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from sapct.findings import Finding
from sapct.image import Array, Grid, Image
from sapct.numerics.masks import bounding_box, components, dilate, regions
from sapct.numerics.resampling import regrid
from sapct.preprocess.artefacts.breaches import plugs
from sapct.preprocess.artefacts.open_lungs import open_lungs
from sapct.preprocess.body import segment_body
from sapct.preprocess.lungs import is_cut
from sapct.preprocess.signal import soft_tissue_level
from sapct.settings.sections import Body

_SPACING_MM = 4.0
_REACH_MM = 70.0
_CLEARANCE_MM = 10.0  # nostrils, ears and skin folds are narrower
_SMALLEST_CORE_ML = 0.25
_LARGEST_VOID_ML = 800.0
_PIT_CLEARANCE_MM, _PIT_REACH_MM = 5.0, 20.0
_RING_MM, _FEWEST_RING_POINTS, _ROUGHEST_MM = (20.0, 30.0), 20, 0.5
_REPORTED_ML, _IMPLANT_ML = 2.0, 20.0
_LINES = 200
_WALLED = 0.55  # of all directions from the middle of a bite


def body_with_voids(mr: Image, settings: Body) -> tuple[Image, Image]:
    """The body of a preprocessed MR as it would be without the voids in its skin, and those voids."""
    body = segment_body(mr, settings)
    breaches = _found(plugs, body)
    if breaches.any():
        shut = segment_body(mr.like(np.where(breaches, np.float32(soft_tissue_level(mr.array)), mr.array)), settings)
        labels, sizes = components(shut.array & ~body.array)
        for label in np.unique(labels[breaches & shut.array]):
            # What lies behind the plug is a lung, or else more of a deep void.
            if sizes[label] * mr.grid.voxel_ml < _LARGEST_VOID_ML and not is_cut(mr.like(labels == label)):
                breaches |= labels == label
        body = shut
    signal = regrid(mr, _coarse(mr.grid)).array / soft_tissue_level(mr.array)
    body = body.like(body.array | _found(lambda solid, voxel: open_lungs(solid, signal, voxel), body))
    voids = breaches | _found(_bites, body)
    voids |= _found(_pits, body.like(body.array | voids))
    return body.like(body.array | voids), body.like(voids)


def void_findings(voids: Image) -> list[Finding]:
    message = "A signal void of {:.0f} ml, as from metal, breaks through the skin. It was kept inside the body."
    large = regions("metal-void", message, voids, _IMPLANT_ML)
    message = "A small void or pit of {:.0f} ml in the skin was kept inside the body."
    return large + regions("skin-void", message, voids, _REPORTED_ML)[len(large) :]


def _coarse(grid: Grid) -> Grid:
    return grid.no_finer_than(_SPACING_MM)


def _found(find: Callable[[Array, Array], Array], body: Image) -> Array:
    """Run `find` on a coarse copy of the body mask, and return the voxels that it adds, on the body's grid."""
    grid = _coarse(body.grid)
    added = find(regrid(body, grid).array > 0.5, grid.voxel_mm)
    if not added.any():
        return np.zeros_like(body.array)
    wider = Image(dilate(added, grid.voxel_mm.max(), grid.voxel_mm), grid)
    return wider.resampled(body.grid).array & ~body.array


def _bites(solid: Array, voxel: Array) -> Array:
    labels, sizes = components(_enclosed(solid, voxel, _CLEARANCE_MM, _REACH_MM), np.ones((3, 3, 3)))
    bites = np.zeros_like(solid)
    for label in np.flatnonzero(sizes * voxel.prod() / 1000 >= _SMALLEST_CORE_ML):
        box = bounding_box(labels == label, _REACH_MM / voxel)
        bites[box] |= _bite(labels[box] == label, solid[box], voxel)
    return bites


def _pits(solid: Array, voxel: Array) -> Array:
    """Voids too small for `_bites`: hollows that are walled in closely, in skin that is otherwise smooth."""
    labels, _ = components(
        _enclosed(solid, voxel, max(_PIT_CLEARANCE_MM, voxel.max()), _PIT_REACH_MM), np.ones((3, 3, 3))
    )
    pits, around = np.zeros_like(solid), np.ceil(_RING_MM[1] / voxel).astype(int) + 1
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(side.start - n, 0), side.stop + n) for side, n in zip(box, around, strict=True))
        pits[box] |= _pit(labels[box] == label, solid[box], voxel)
    return pits


def _pit(core: Array, solid: Array, voxel: Array) -> Array:
    """The air around `core` that lies under a quadric through the surrounding skin. No ear or fold has such a skin."""
    offsets = (np.moveaxis(np.indices(solid.shape), 0, -1) - np.argwhere(core).mean(0)) * voxel
    radii = np.linalg.norm(offsets, axis=-1)
    ring = (radii > _RING_MM[0]) & (radii < _RING_MM[1])
    skin = offsets[ring & (ndimage.binary_dilation(solid) != ndimage.binary_erosion(solid, border_value=1))]
    if len(skin) < _FEWEST_RING_POINTS or solid[ring].all():
        return np.zeros_like(core)
    axes = np.linalg.svd(skin - skin.mean(0), full_matrices=False)[2]
    outwards = (offsets[ring & ~solid].mean(0) - skin.mean(0)) @ axes[2]
    if abs(outwards) < _RING_MM[0] / 4:  # a slit, such as that between the thighs
        return np.zeros_like(core)
    axes[2] *= np.sign(outwards)

    def terms(points: Array) -> tuple[Array, Array]:
        u, v, height = np.moveaxis(points @ axes.T, -1, 0)
        return np.stack([np.ones_like(u), u, v, u * u - v * v, u * v], -1), height

    design, heights = terms(skin)
    shape = np.linalg.lstsq(design, heights, rcond=None)[0]
    # The skin is taken two voxels thick, which alone gives it a roughness of half a voxel.
    rough = np.std(design @ shape - heights) > _ROUGHEST_MM + voxel.max() / 2
    if rough or np.linalg.norm(design[:, 1:3].mean(0)) > _RING_MM[0] / 4:
        return np.zeros_like(core)
    design, heights = terms(offsets)
    below = ~solid & (radii < _RING_MM[0]) & (heights < design @ shape)
    return ndimage.binary_propagation(core & below, mask=below)


def _enclosed(solid: Array, voxel: Array, clearance_mm: float, reach_mm: float) -> Array:
    """The air that is clear of the body, and through which every straight line meets the body."""
    enclosed = ~dilate(solid, clearance_mm, voxel)
    for axis in range(3):
        enclosed &= ndimage.maximum_filter1d(solid, 2 * int(reach_mm / voxel[axis]) + 1, axis, mode="constant")
    points = np.argwhere(enclosed)
    along = np.arange(-reach_mm, reach_mm, voxel.min())[:, None]
    bordered = np.pad(solid, 1)
    for direction in _directions():
        line = points[:, None] + np.rint(along * direction / voxel).astype(int) + 1
        points = points[bordered.take(np.ravel_multi_index(tuple(line.T), bordered.shape, "clip")).any(0)]
    enclosed[:] = False
    enclosed[tuple(points.T)] = True
    return enclosed


def _directions() -> Array:
    """Spread evenly over a hemisphere, along a golden-angle spiral."""
    turns = np.arange(_LINES)
    height, angle = (turns + 0.5) / _LINES, turns * np.pi * (3 - 5**0.5)
    return np.column_stack([height, *(np.sqrt(1 - height**2) * (np.cos(angle), np.sin(angle)))])


def _bite(core: Array, solid: Array, voxel: Array) -> Array:
    """The void around `core`: the convex hull of the surrounding skin, if most rays from the core hit that skin."""
    centre = np.argwhere(core).mean(0)
    directions = np.concatenate([_directions(), -_directions()])
    steps = np.arange(0, _REACH_MM, voxel.min() / 2)
    rays = centre + directions[:, None] * steps[:, None] / voxel
    near = dilate(core, _CLEARANCE_MM + 2 * voxel.max(), voxel)
    hits = ndimage.map_coordinates(solid, np.moveaxis(rays, -1, 0), order=0)
    wall = rays[np.arange(len(rays)), hits.argmax(1)][hits.any(1)]
    beside = ndimage.map_coordinates(near, wall.T, order=0)
    # In a groove that is bent, such as the crotch, many rays run far before they meet the body.
    if beside.sum() - 2 * (~beside).sum() < _WALLED * len(rays):
        return np.zeros_like(core)
    faces = ConvexHull(wall[beside], qhull_options="QJ").equations
    points = np.argwhere(np.ones_like(solid))
    for face in faces:
        points = points[points @ face[:3] + face[3] <= 0]
    hull = core.copy()
    hull[tuple(points.T)] = True
    return hull
