"""Volumes of interest, from a label map; or from Slicer's .seg.nrrd or DICOM, which name them and let them overlap."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from sapct.errors import InputError, explained
from sapct.files.dicom.structures import read_structures, structure_file
from sapct.files.formats import image_extension
from sapct.files.images import read_image
from sapct.files.itk_io import quietly
from sapct.image import Grid, Image

_MOST_LABELS = 500


def read_vois(path: Path) -> Iterator[tuple[str, Image]]:
    """Yield each VOI's name and mask, one at a time: a hundred whole-body masks would not fit in memory."""
    if path.name.lower().endswith(".seg.nrrd") and path.is_file():
        yield from _segments(path)
        return
    if path.exists() and not image_extension(path) and (file := structure_file(path)):
        yield from read_structures(file)
        return
    image = read_image(path)
    labels = np.unique(image.array[image.array != 0])
    if not 0 < len(labels) <= _MOST_LABELS or labels[0] < 0 or (labels % 1).any():
        raise InputError(f"{path} is not a label map: it needs from 1 to {_MOST_LABELS} whole numbers above 0")
    for label in labels:
        yield f"label {label:.0f}", image.like(image.array == label)


def _segments(path: Path) -> Iterator[tuple[str, Image]]:
    try:
        with quietly(), explained():
            image = sitk.ReadImage(str(path), imageIO="NrrdImageIO")
    except RuntimeError as error:
        raise InputError(f"{path} is cut off or damaged") from error
    keys = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    if image.GetDimension() != 3 or "Segment0_Name" not in keys:
        raise InputError(f"{path} holds no segments of a 3-D image")
    grid = Grid(image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())
    layers = sitk.GetArrayFromImage(image).reshape(*grid.shape, -1)
    for n in itertools.takewhile(lambda n: f"Segment{n}_Name" in keys, itertools.count()):
        try:
            # Before Slicer 4.11 each segment had a layer to itself, and these two keys were not written.
            mask = layers[..., int(keys.get(f"Segment{n}_Layer", n))] == int(keys.get(f"Segment{n}_LabelValue", 1))
        except (ValueError, IndexError) as error:
            raise InputError(f"{path} has a damaged entry for segment {n}") from error
        yield keys[f"Segment{n}_Name"].encode(errors="surrogateescape").decode(errors="replace"), Image(mask, grid)
