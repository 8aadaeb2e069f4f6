"""Volumes of interest from a DICOM segmentation or RT structure set, each on a small grid of its own."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset

from sapct.errors import InputError
from sapct.files.dicom.datasets import DAMAGE, looks_like_dicom, read_dataset
from sapct.files.dicom.header import header_of
from sapct.files.dicom.slices import Slice, slices_in
from sapct.files.dicom.volume import tolerantly
from sapct.files.limits import check_size
from sapct.image import Array, Grid, Image

_SAME_PLANE_MM = 0.1
_PIXEL_MM, _MOST_PIXELS = 0.5, 400


@tolerantly()
def structure_file(path: Path) -> Path | None:
    """The segmentation or structure set that is this file, or is in this folder."""
    files = sorted(file for file in path.rglob("[!.]*") if file.is_file()) if path.is_dir() else [path]
    dicom = (file for file in files if file.is_file() and looks_like_dicom(file))
    try:
        found = [file for file in dicom if read_dataset(file).get("Modality") in ("SEG", "RTSTRUCT")]
    except DAMAGE as error:
        raise InputError(f"{path} is damaged DICOM") from error
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} sets of structures; name the file that is meant")
    return next(iter(found), None)


def read_structures(path: Path) -> Iterator[tuple[str, Image]]:
    """Each structure's name and mask. One without a volume, such as a point, is left out."""
    try:
        with tolerantly():
            file = read_dataset(path)
            is_seg = file.Modality == "SEG"
            for frame in () if is_seg else file.get("ReferencedFrameOfReferenceSequence", [])[:1]:
                file.FrameOfReferenceUID = frame.FrameOfReferenceUID
            header = header_of([Slice(path, 0, (file,), (file,), lambda: np.empty(0))])
        for name, mask in _segments(file, path) if is_seg else _regions(file, path):
            yield name, Image(mask.array, mask.grid, header)
    except (*DAMAGE, KeyError, IndexError) as error:
        raise InputError(f"{path} is a damaged segmentation or structure set: {error}") from error


def _segments(file: Dataset, path: Path) -> Iterator[tuple[str, Image]]:
    if not (frames := slices_in(path)):
        raise InputError(f"{path} has no frames that say where they lie in the patient")
    first, kind = frames[0], file.get("SegmentationType")
    axes = np.column_stack([first.plane[:3], first.plane[3:6], first.normal])
    # Empty frames are left out of a file, so the gaps between the others may be several slices wide.
    stated = abs(float(first.get("SpacingBetweenSlices") or first.get("SliceThickness") or np.inf))
    step = min(stated, _least_gap([float(frame.position @ first.normal) for frame in frames]))
    least = float(file.get("MaximumFractionalValue") or 1) / 2
    for segment in file.SegmentSequence:
        number = int(segment.SegmentNumber)
        own = [frame for frame in frames if kind == "LABELMAP" or frame.get("ReferencedSegmentNumber") == number]
        if own and number:
            own.sort(key=lambda frame: float(frame.position @ first.normal))
            planes = [frame.stored() == number if kind == "LABELMAP" else frame.stored() >= least for frame in own]
            heights = [float((frame.position - own[0].position) @ first.normal) for frame in own]
            spacing = float(first.plane[7]), float(first.plane[6]), step
            name = str(segment.get("SegmentLabel") or f"segment {number}")
            yield name, _stacked(planes, heights, spacing, own[0].position, axes, path)


def _regions(file: Dataset, path: Path) -> Iterator[tuple[str, Image]]:
    names = {int(roi.ROINumber): str(roi.get("ROIName") or "") for roi in file.StructureSetROISequence}
    rois = {
        int(roi.ReferencedROINumber): [
            np.array(contour.ContourData, float).reshape(-1, 3)
            for contour in roi.get("ContourSequence", [])
            if str(contour.ContourGeometricType).startswith("CLOSED") and len(contour.ContourData) > 6
        ]
        for roi in file.ROIContourSequence
    }
    if not (every := [contour for contours in rois.values() for contour in contours]):
        raise InputError(f"{path} has no closed contours")
    largest = max(every, key=lambda contour: float(np.sort(np.ptp(contour, axis=0))[1]))
    along, across = np.linalg.svd(largest - largest.mean(0), full_matrices=False)[2][:2]
    axes = _axes(np.cross(along, across))
    step = _least_gap([float(contour.mean(0) @ axes[:, 2]) for contour in every])
    for number, contours in rois.items():
        if contours:
            yield names.get(number) or f"region {number}", _filled([one @ axes for one in contours], axes, step, path)


def _axes(normal: Array) -> Array:
    """Axes within a plane that are as near to the patient's as it allows, so that masks resample exactly."""
    along = np.eye(3)[1 if np.abs(normal).argmax() == 0 else 0]
    along = along - (along @ normal) * normal
    along /= np.linalg.norm(along)
    return np.column_stack([along, np.cross(normal, along), normal])


def _filled(contours: list[Array], axes: Array, step: float, path: Path) -> Image:
    """A contour within another is a hole. Each stands for a slab as thick as the slices are apart."""
    from matplotlib.path import Path as Polygon  # matplotlib is slow to import

    points = np.concatenate(contours)
    low, extent = points.min(0), np.ptp(points, axis=0)
    pixel = max(_PIXEL_MM, float(extent[:2].max()) / _MOST_PIXELS)
    y, x = np.indices(np.ceil(extent[1::-1] / pixel).astype(int) + 1) + 0.5
    centres, planes = np.column_stack([x.ravel(), y.ravel()]) * pixel + low[:2], dict[float, Array]()
    for contour in contours:
        height = round(float(contour[:, 2].mean() - low[2]) / step) * step if np.isfinite(step) else 0.0
        inside = Polygon(contour[:, :2]).contains_points(centres).reshape(x.shape)
        planes[height] = planes.get(height, False) ^ inside
    origin = axes @ (low + np.array([pixel / 2, pixel / 2, 0]))
    return _stacked(list(planes.values()), list(planes), (pixel, pixel, step), origin, axes, path)


def _least_gap(heights: Sequence[float]) -> float:
    gaps = np.diff(np.sort(heights))
    return float(gaps[gaps > _SAME_PLANE_MM].min(initial=np.inf))


def _stacked(
    planes: list[Array], heights: list[float], spacing: tuple[float, ...], origin: Array, axes: Array, path: Path
) -> Image:
    if not np.isfinite(spacing[2]):
        raise InputError(f"{path} lies in a single plane, and does not say how thick that is; export a label map")
    places = np.rint(np.divide(heights, spacing[2])).astype(int)
    size = (*planes[0].shape[::-1], int(places.max()) + 1)
    check_size(size, spacing, path)
    mask = np.zeros(size[::-1], bool)
    for place, plane in zip(places, planes, strict=True):
        mask[place] |= plane
    return Image(mask, Grid(size, spacing, tuple(origin.tolist()), tuple(axes.ravel().tolist())))
