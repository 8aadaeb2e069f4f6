"""Binary morphology in millimetres."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from sapct.findings import Finding, Point
from sapct.image import Array, Box, Grid, Image
from sapct.numerics.parallel import kernel, split

_MOST_REGIONS = 10
_SLACK_MM = 1e-4
_FAR = 30_000

IN_PLANE = np.zeros((3, 3, 3), bool)
IN_PLANE[1] = ndimage.generate_binary_structure(2, 1)


def bounding_box(mask: Array, margin: Array | int = 0) -> Box:
    """The slices around a mask's voxels; empty ones for an empty mask."""
    box = []
    for axis, extra in enumerate(np.ceil(np.broadcast_to(margin, 3)).astype(int)):
        used = np.flatnonzero(mask.any(tuple({0, 1, 2} - {axis})))
        box.append(slice(max(used[0] - extra, 0), used[-1] + 1 + extra) if used.size else slice(0, 0))
    return tuple(box)


def distance(mask: Array, reach_mm: float, voxel_mm: Array) -> Array:
    """The distance to the mask: exact up to `reach_mm`, larger than that beyond. The limit is what makes it quick."""
    squared = np.where(mask, np.float32(0), np.float32(1e30))
    for _ in range(3):
        spread = np.empty_like(squared)
        split(_spread, len(squared), squared, spread, voxel_mm[1], int(reach_mm / voxel_mm[1] + 1e-4))
        squared, voxel_mm = np.ascontiguousarray(spread.transpose(1, 2, 0)), np.roll(voxel_mm, -1)
    return np.sqrt(squared)


def dilate(mask: Array, radius_mm: float, voxel_mm: Array) -> Array:
    """Every voxel within `radius_mm` of the mask."""
    out = np.zeros(mask.shape, bool)
    box = bounding_box(mask, max(radius_mm, 0) / voxel_mm)
    if radius_mm >= -_SLACK_MM and (part := np.ascontiguousarray(mask[box], bool)).size:
        # A ball is a stack of rows along x: each has its offset in z and y, and its half length.
        reach = np.minimum((radius_mm + _SLACK_MM) // voxel_mm[:2], part.shape[:2]).astype(int)
        offsets = np.indices(2 * reach + 1).reshape(2, -1).T - reach
        left = (radius_mm + _SLACK_MM) ** 2 - np.square(offsets * voxel_mm[:2]).sum(1)
        rows = np.column_stack([offsets[left >= 0], np.sqrt(left[left >= 0]) // voxel_mm[2]]).astype(np.int64)
        gaps, near = np.empty(part.shape, np.int16), np.zeros(part.shape, bool)
        split(_gaps, len(part), part, gaps)
        split(_within, len(part), gaps, rows, near)
        out[box] = near
    return out


def erode(mask: Array, radius_mm: float, voxel_mm: Array) -> Array:
    """The voxels more than `radius_mm` inside the mask. The edge of the image does not erode."""
    out = np.zeros(mask.shape, bool)
    box = bounding_box(mask, 1)
    out[box] = ~dilate(~mask[box], radius_mm, voxel_mm)
    return out


def components(mask: Array, structure: Array | None = None) -> tuple[Array, Array]:
    """Connected components: their labels, and the voxel count for each label (0 for the background)."""
    labels, count = ndimage.label(mask, structure)
    return labels, np.bincount(labels[mask], minlength=count + 1)


def basins(heights: Array, markers: Array, mask: Array) -> Array:
    """A watershed: each voxel of the mask gets the label of the marker that the highest path links it to, or 0."""
    # What lies outside is a marker too, the last to flood, so that it costs no time.
    outside, floor = int(markers.max()) + 1, np.iinfo(np.int16).max
    depths = np.where(mask, np.clip(-heights, -floor, floor - 1), floor).astype(np.int16)
    images = map(sitk.GetImageFromArray, (depths, np.where(mask, markers, outside).astype(np.uint32)))
    labels = sitk.GetArrayFromImage(sitk.MorphologicalWatershedFromMarkers(*images, markWatershedLine=False))
    return np.where(labels == outside, 0, labels).astype(np.int32)


def middle(mask: Array, grid: Grid) -> Point:
    """The position of the mask's voxel that is nearest its centre of mass."""
    voxels = np.argwhere(mask)
    return grid.point(voxels[np.square((voxels - voxels.mean(0)) * grid.voxel_mm).sum(1).argmin()])


def regions(kind: str, message: str, mask: Image, smallest_ml: float) -> list[Finding]:
    """A finding for each of the mask's largest parts. The message has a place for its millilitres."""
    if not mask.array.any():
        return []
    part = mask.cropped(bounding_box(mask.array))
    labels, sizes = components(part.array)
    volumes = sizes * part.grid.voxel_ml
    largest = [label for label in np.argsort(-sizes, kind="stable")[:_MOST_REGIONS] if volumes[label] > smallest_ml]
    return [Finding(kind, message.format(volumes[label]), middle(labels == label, part.grid)) for label in largest]


@kernel
def _spread(start: int, stop: int, source: Array, out: Array, step: float, reach: int) -> None:
    """One axis of a squared distance transform that looks no farther than `reach`."""
    _, rows, columns = source.shape
    for z in range(start, stop):
        for y in range(rows):
            for x in range(columns):
                out[z, y, x] = source[z, y, x]
            for other in range(max(y - reach, 0), min(y + reach + 1, rows)):
                extra = np.float32(((other - y) * step) ** 2)
                for x in range(columns):
                    out[z, y, x] = min(out[z, y, x], source[z, other, x] + extra)


@kernel
def _gaps(start: int, stop: int, mask: Array, out: Array) -> None:
    """How many voxels away the mask is along x."""
    _, rows, columns = mask.shape
    for z in range(start, stop):
        for y in range(rows):
            gap = _FAR
            for x in range(columns):
                gap = 0 if mask[z, y, x] else min(gap + 1, _FAR)
                out[z, y, x] = gap
            for x in range(columns - 1, -1, -1):
                gap = min(gap + 1, out[z, y, x])
                out[z, y, x] = gap


@kernel
def _within(start: int, stop: int, gaps: Array, rows: Array, out: Array) -> None:
    depth, height, columns = gaps.shape
    for z in range(start, stop):
        for row in range(len(rows)):
            k, dy, most = z + rows[row, 0], rows[row, 1], np.int16(min(rows[row, 2], _FAR - 1))
            if 0 <= k < depth and abs(dy) < height:
                source, target = gaps[k].ravel()[max(dy, 0) * columns :], out[z].ravel()[max(-dy, 0) * columns :]
                for i in range((height - abs(dy)) * columns):
                    target[i] |= source[i] <= most
