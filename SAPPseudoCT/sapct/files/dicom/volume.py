"""A DICOM series as one volume."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom.misc import is_dicom

from sapct.errors import InputError
from sapct.files.dicom.header import header_of
from sapct.files.dicom.series import Stack, choose, of_channel, one_volume, span, stacks_of
from sapct.files.dicom.slices import slices_in
from sapct.files.dicom.suv.conversion import in_suv
from sapct.files.formats import IMAGE_IO
from sapct.files.limits import check_size
from sapct.files.repairs import straightened
from sapct.findings import Finding
from sapct.image import Array, Grid, Image

_SAME_PLACE_MM = 0.02
# A gap is a hole, too wide to interpolate across, when it passes both of these.
_HOLE_MM = 12.0
_HOLE_IN_USUAL_GAPS = 2.5


@contextmanager
def _tolerantly() -> Iterator[None]:
    """Silence pydicom's warnings, since scanners and anonymisers break the standard in many harmless ways."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")
        yield


@_tolerantly()
def suv_of(stack: Stack, path: Path) -> Image:
    """A PET's volume in SUV, with the assumptions in its header."""
    notes: dict[str, None] = {}
    image = volume_of(in_suv(stack, notes.setdefault), path)
    findings = tuple(Finding("suv-assumption", note) for note in notes)
    return replace(image, header=replace(header_of(stack), notes=findings))


@_tolerantly()
def find_stack(path: Path, modality: str | None = None, channel: str | None = None) -> Stack:
    """The slices of one volume. `modality` (MR, CT or PT) and the Dixon `channel` choose among several."""
    stack, *others = choose(_stacks_at(path), path, modality, channel)
    if others:
        raise InputError(f"{path} holds {len(others) + 1} stations; name one file of the station that is meant")
    return stack


@_tolerantly()
def read_channels(path: Path, channel: str, also: Collection[str] = ()) -> dict[str, list[Image]]:
    """The stations of one Dixon channel, and of those in `also` that were scanned with it.

    Where there is no in-phase image, water and fat are given without it.
    """
    stacks = _stacks_at(path)
    found = {name: volume for name in also if (volume := one_volume(of_channel(stacks, name)))}
    if of_channel(stacks, channel) or not {"water", "fat"} <= found.keys():
        chosen = choose(stacks, path, "MR", channel)
        found = {name: volume for name, volume in found.items() if _region(volume) == _region(chosen)}
        found[channel] = chosen
    if channel != "out_phase" and found.keys() & {"water", "fat"}:
        found.pop("out_phase", None)  # it would add nothing
    return {name: [volume_of(stack, path) for stack in volume] for name, volume in found.items()}


@_tolerantly()
def volume_of(stack: Stack, path: Path) -> Image:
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
        voxels[n] = item.values()
    axes[:, 2] = axes @ offsets[-1] / length
    grid = Grid(size, spacing, tuple(stack[0].position.tolist()), tuple(axes.ravel().tolist()))
    return straightened(Image(_evenly_spaced(voxels, heights, size[2]), grid, header_of(stack)))


def holds_dicom(folder: Path) -> bool:
    return any(is_dicom(file) for file in _files_under(folder) if file.is_file())


def _files_under(folder: Path) -> list[Path]:
    return [f for f in folder.rglob("*") if not any(part.startswith(".") for part in f.relative_to(folder).parts)]


def _stacks_at(path: Path) -> list[Stack]:
    if path.is_dir():
        files = _files_under(path)
    elif slices_in(path):
        files = list(path.parent.iterdir())
    else:
        raise InputError(f"{path} is neither a DICOM slice nor a file ending in {', '.join(IMAGE_IO)}")
    slices = [item for file in sorted(files) if file.is_file() for item in slices_in(file)]
    if not slices:
        raise InputError(f"{path} holds no DICOM images")
    # Of two copies of a slice the later one is kept, and that must be the file that was named.
    stacks = stacks_of(sorted(slices, key=lambda item: item.path == path))
    stacks = [stack for stack in stacks if path.is_dir() or any(item.path == path for item in stack)]
    if not stacks:
        raise InputError(f"{path} is a single 2-D slice; a 3-D volume is needed")
    return stacks


def _region(volume: list[Stack]) -> list[list[float]]:
    return sorted(np.round([span(stack) for stack in volume]).tolist())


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
