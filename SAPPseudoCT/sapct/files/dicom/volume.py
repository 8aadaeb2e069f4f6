"""A DICOM series as one volume."""

import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from sapct.errors import InputError
from sapct.files.dicom.choice import choose, choose_dixon
from sapct.files.dicom.header import header_of
from sapct.files.dicom.search import candidates_at
from sapct.files.dicom.series import Stack
from sapct.files.dicom.slices import Slice
from sapct.files.dicom.suv.conversion import suv_rescales
from sapct.files.dicom.values import values_of
from sapct.files.limits import check_size
from sapct.files.repairs import straightened
from sapct.findings import Finding
from sapct.image import Array, Grid, Image

_SAME_PLACE_MM = 0.02
# A gap is a hole, too wide to interpolate across, when it passes both of these.
_HOLE_MM = 12.0
_HOLE_IN_USUAL_GAPS = 2.5


@contextmanager
def tolerantly() -> Iterator[None]:
    """Silence pydicom's warnings, since scanners and anonymisers break the standard in many harmless ways."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")
        yield


@tolerantly()
def suv_of(stack: Stack, path: Path) -> Image:
    """A PET's volume in SUV, with the assumptions in its header."""
    notes: dict[str, None] = {}
    rescales = suv_rescales(stack, notes.setdefault)
    image = volume_of(stack, path, lambda item: values_of(item) * rescales[item][0] + rescales[item][1])
    findings = tuple(Finding("suv-assumption", note) for note in notes)
    return replace(image, header=replace(header_of(stack), notes=findings))


@tolerantly()
def find_stack(path: Path, modality: str | None = None, channel: str | None = None) -> Stack:
    """The slices of one volume, in a folder and its subfolders or with a file. `modality` is MR, CT or PT.

    For a PET, `channel` may be "uncorrected". With a Dixon channel the result is one station of that scan, and is
    water where water and fat stand in for the channel.
    """
    candidates = candidates_at(path)
    if modality == "MR" and channel:
        found = choose_dixon(candidates, path, channel, ("water", "fat"), alone=True)
        return (found.get(channel) or found["water"])[0]
    stack, *others = choose(candidates, path, modality, uncorrected=channel == "uncorrected")
    if others:
        advice = "name one file of" if path.is_dir() else "export by itself"
        raise InputError(f"{path} holds {len(others) + 1} stations; {advice} the station that is meant")
    return stack


@tolerantly()
def read_channels(
    path: Path, channel: str, also: Collection[str] = (), *, alone: bool = False
) -> dict[str, list[Image]]:
    """The stations of one Dixon channel, and of those in `also` that were scanned with it.

    Where there is no in-phase image, water and fat are given without it. A file stands for its whole scan or, with
    `alone`, for its own station.
    """
    found = choose_dixon(candidates_at(path, neighbours=True), path, channel, also, alone=alone)
    if channel != "out_phase" and found.keys() & {"water", "fat"}:
        found.pop("out_phase", None)  # it would add nothing
    return {name: [volume_of(stack, path) for stack in volume] for name, volume in found.items()}


@tolerantly()
def read_mr_stations(path: Path) -> list[Image]:
    """The stations of an MR that is no part of the Dixon scan."""
    return [volume_of(stack, path) for stack in choose(candidates_at(path), path, "MR")]


@tolerantly()
def volume_of(stack: Stack, path: Path, values: Callable[[Slice], Array] = values_of) -> Image:
    """Assemble slices into an evenly spaced, orthogonal volume, correcting uneven gaps and gantry tilt."""
    first = stack[0]
    along_row, along_column = np.array(first.get("ImageOrientationPatient"), float).reshape(2, 3)
    axes = np.column_stack([along_row, along_column, np.cross(along_row, along_column)])
    if not np.allclose(axes.T @ axes, np.eye(3), atol=0.01):
        raise InputError(f"{path} has an invalid Image Orientation (Patient)")
    # The tags are rounded, and NIfTI takes only exact right angles.
    left, _, right = np.linalg.svd(axes)
    axes = left @ right

    stack = sorted(stack, key=lambda item: float(item.position @ axes[:, 2]))
    offsets = np.array([item.position - stack[0].position for item in stack]) @ axes
    between_rows, between_columns = map(float, first.get("PixelSpacing"))
    _check_positions(offsets, min(between_rows, between_columns), path)
    heights = offsets[:, 2]
    size = first.get("Columns"), first.get("Rows"), round(heights[-1] / np.median(np.diff(heights))) + 1
    length = float(np.linalg.norm(offsets[-1]))
    spacing = between_columns, between_rows, length / (size[2] - 1)
    check_size(size, spacing, path)

    voxels = np.empty((len(stack), *size[1::-1]), np.float32)
    for n, item in enumerate(stack):
        voxels[n] = values(item)
    axes[:, 2] = axes @ offsets[-1] / length
    grid = Grid(size, spacing, tuple(stack[0].position.tolist()), tuple(axes.ravel().tolist()))
    return straightened(Image(_evenly_spaced(voxels, heights, size[2]), grid, header_of(stack)))


def _check_positions(offsets: Array, pixel_mm: float, path: Path) -> None:
    gaps = np.diff(offsets[:, 2])
    if gaps.min() < _SAME_PLACE_MM:
        raise InputError(f"{path} has several slices at one position, as from time frames; export one of them")
    if gaps.max() > max(_HOLE_MM, _HOLE_IN_USUAL_GAPS * np.median(gaps)):
        raise InputError(f"{path} lacks slices: one gap is {gaps.max():.1f} mm, the usual one {np.median(gaps):.1f} mm")
    # A tilted gantry moves each slice aside in step with its height.
    if (shift := np.abs(offsets - np.outer(offsets[:, 2] / offsets[-1, 2], offsets[-1])).max()) > pixel_mm / 2:
        raise InputError(f"{path} has slices up to {shift:.1f} mm to the side of the others")


def _evenly_spaced(voxels: Array, heights: Array, count: int) -> Array:
    """Interpolate between the slices, unless they are evenly spaced already."""
    even = np.linspace(0, heights[-1], count)
    if count == len(heights) and np.abs(even - heights).max() < _SAME_PLACE_MM:
        return voxels
    index = np.interp(even, heights, np.arange(len(heights)))
    below = np.minimum(index.astype(int), len(heights) - 2)
    weight = (index - below).astype(np.float32)[:, None, None]
    return voxels[below] * (1 - weight) + voxels[below + 1] * weight
