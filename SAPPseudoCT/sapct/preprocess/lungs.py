"""The lung mask: connected components of low signal inside the body (SAP paper, section 2.2)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from sapct.errors import InputError
from sapct.findings import Point, seed_name
from sapct.image import Array, Grid, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import bounding_box, components, dilate, erode
from sapct.preprocess.signal import noise_level, soft_tissue_level
from sapct.settings.sections import Lungs

_SEED_REACH_MM = 15.0  # a click on a vessel or near the pleura still finds its lung
_CUT_SHARE = 0.2  # of `smallest_ml`, for a region that leaves the image
_CUT_AREA_MM2 = 500.0  # more than the trachea's cross-section


def segment_lungs(mr: Image, body: Image, settings: Lungs, seeds: Sequence[Point] = ()) -> Image:
    """Segment the lungs in an MR as connected regions of low signal inside the body (SAP paper, section 2.2).

    Args:
        mr: The MR, as `preprocess` returns it.
        body: The body mask on the same grid.
        settings: The `lungs` section of the settings.
        seeds: Points in the lungs, in LPS mm. Without any, regions are chosen by their size and position.

    Returns:
        A mask on the MR's grid, with the small vessels; empty if no lung is found.

    Raises:
        InputError: A seed is not in a dark region, or is in one above or below the lungs.

    Example:
        >>> library = sapct.Library("library")
        >>> scan = library.load(library.entry("phantom-1")).scan
        >>> volume_ml(segment_lungs(scan.mr, scan.body, sapct.Settings().lungs)) > 1000
        True
    """
    grid, voxel = mr.grid, mr.grid.voxel_mm
    level = soft_tissue_level(mr.array)
    # Smooth only as much as the noise demands: blur would erase a thin diaphragm.
    sigma_mm = min(15 * noise_level(mr.array, body.array) / level, 4.0)
    dark = (blur(mr.array, sigma_mm / voxel) < settings.threshold * level) & body.array
    # Cores are what is left once thin links to ribs, airways and bowel are cut.
    neck_mm = max(settings.neck_mm, voxel.max())
    cores, sizes = components(erode(dark, neck_mm, voxel))
    likely = _lung_like(cores, sizes, dark, grid, neck_mm, settings)
    chosen = [_seeded(cores, grid, seed, likely) for seed in seeds] or likely
    return mr.like(_regrown(np.isin(np.arange(len(sizes)), chosen)[cores], cores > 0, dark, neck_mm, voxel))


def is_cut(lungs: Image) -> bool:
    """Whether the field of view truncates the lungs, so that their volume cannot be measured."""
    face_mm2 = np.prod(lungs.grid.voxel_mm) / lungs.grid.voxel_mm
    return any(lungs.array.take([0, -1], axis).sum() * face_mm2[axis] > _CUT_AREA_MM2 for axis in range(3))


def volume_ml(mask: Image) -> float:
    return float(np.count_nonzero(mask.array) * mask.grid.voxel_ml)


def nearest_label(labels: Array, grid: Grid, seed: Point) -> int:
    """The label that is nearest to a seed; 0 if none is within its reach."""
    index, reach = grid.index(seed), _SEED_REACH_MM / grid.voxel_mm
    start, stop = (np.clip(np.ceil(index + side * reach), 0, grid.shape).astype(int) for side in (-1, 1))
    voxels = np.argwhere(labels[tuple(map(slice, start, stop))]) + start
    distance = np.linalg.norm((voxels - index) * grid.voxel_mm, axis=1)
    return int(labels[tuple(voxels[distance.argmin()])]) if (distance <= _SEED_REACH_MM).any() else 0


def _seeded(cores: Array, grid: Grid, seed: Point, likely: list[int]) -> int:
    label = nearest_label(cores, grid, seed)
    name = seed_name(seed)
    if not label:
        raise InputError(f"{name} is not in a dark region inside the body")
    if likely and label not in likely:
        heights, own = bounding_box(np.isin(cores, likely))[0], bounding_box(cores == label)[0]
        if own.stop <= heights.start or own.start >= heights.stop:
            side = "below" if own.stop <= heights.start else "above"
            raise InputError(f"{name} is in a dark region {side} the lungs, such as gas or an airway")
    return label


def _lung_like(cores: Array, sizes: Array, dark: Array, grid: Grid, neck_mm: float, settings: Lungs) -> list[int]:
    """The two large regions that reach highest, side by side; stomach and bowel gas begin lower."""
    found = []
    boxes = ndimage.find_objects(cores)
    for label in np.argsort(-sizes, kind="stable")[: min(len(boxes), 6)]:
        # One voxel wider than the region can be, so that the region reaches the box's faces only at the image's.
        margins = np.ceil(neck_mm / grid.voxel_mm).astype(int) + 1
        box = tuple(slice(max(s.start - n, 0), s.stop + n) for s, n in zip(boxes[label - 1], margins, strict=True))
        grown = dilate(cores[box] == label, neck_mm, grid.voxel_mm) & dark[box]
        region = Image(grown, replace(grid, size=grown.shape[::-1]))
        if volume_ml(region) >= settings.smallest_ml * (_CUT_SHARE if is_cut(region) else 1):
            found.append((int(label), boxes[label - 1]))
    if not found:
        return []
    # The largest is a lung unless another lies wholly above its middle.
    # A sliver that the side of the image leaves of the other lung does not count.
    rivals = [box for label, box in found if sizes[label] > _CUT_SHARE * sizes.max() or box[0].stop == len(cores)]
    highest_base = max((box[0].start for box in rivals), default=0)
    first, (height, _, width) = next(entry for entry in found if highest_base <= _middle(entry[1][0]))
    beside = [label for label, box in found if _within(box[0], height) and not _within(box[2], width)]
    return [first, *beside[:1]]


def _middle(span: slice) -> float:
    return (span.start + span.stop - 1) / 2


def _within(span: slice, other: slice) -> bool:
    return other.start <= _middle(span) < other.stop


def _regrown(chosen: Array, cores: Array, dark: Array, neck_mm: float, voxel: Array) -> Array:
    """Dilate the eroded lung cores back within the dark region, and close the mask over the vessels."""
    lungs = np.zeros_like(chosen)
    if not chosen.any():
        return lungs
    reach_mm = neck_mm + voxel.max()
    box = bounding_box(chosen, (reach_mm + 2 * neck_mm) / voxel)
    chosen, cores, dark = chosen[box], cores[box], dark[box]
    others = dilate(cores & ~chosen, neck_mm, voxel)
    near = dark & (dilate(chosen, neck_mm, voxel) | (dilate(chosen, reach_mm, voxel) & ~others))
    labels, _ = components(near)
    grown = np.isin(labels, np.unique(labels[chosen]))
    lungs[box] = erode(dilate(grown, neck_mm / 2, voxel), neck_mm / 2, voxel)
    return lungs


def between_and_below(lungs: Image, below_mm: float) -> Array:
    """The lungs, what lies between the two, and what lies under those as far as `below_mm` beyond their base."""
    region, heights = np.zeros_like(lungs.array), bounding_box(lungs.array)[0]
    below = slice(max(heights.start - round(below_mm / lungs.grid.voxel_mm[0]), 0), heights.stop)
    shadow = np.maximum.accumulate(lungs.array[below][::-1], 0)[::-1]
    region[below] = np.maximum.accumulate(shadow, 2) & np.maximum.accumulate(shadow[..., ::-1], 2)[..., ::-1]
    return region
