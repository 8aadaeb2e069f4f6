"""A PET times a factor, in copies of its own files, so that every tag which SUV rests on stays as it was."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from sapct.export.series import derived_copies, store_pixels
from sapct.files.dicom.private import PHILIPS_TO_ACTIVITY, PHILIPS_TO_SUV
from sapct.files.dicom.series import Stack
from sapct.files.dicom.slices import Slice
from sapct.image import Array, Grid, Image

DERIVATION = "Attenuation correction changed by sapct"
_BITS = 15


def is_corrected(stack: Stack) -> bool:
    return str(stack[0].get("DerivationDescription", "")).startswith(DERIVATION)


def pet_series(stack: Stack, factor: Image, how: str) -> Iterator[Dataset]:
    """Each slice keeps its own position, so nothing is resampled but the factor."""
    change, files = factor.like(factor.array - 1), dict[Path, dict[int, Array]]()
    for item in stack:
        zero = -float(item.get("RescaleIntercept", 0)) / float(item.get("RescaleSlope", 1))
        gain = 1 + change.resampled(_plane(item)).array[0]
        files.setdefault(item.path, {})[item.frame] = (item.stored() - np.float32(zero)) * gain + np.float32(zero)
    # One step for the series: some programs read Philips' factor from the first slice alone.
    step = max(float(np.abs(one).max()) for frames in files.values() for one in frames.values()) / (2**_BITS - 1)
    for path, file in derived_copies(files, "PET"):
        file.SeriesDescription = f"{file.get('SeriesDescription', 'PET')[:34]} sapct AC (research only)"
        file.DerivationDescription = f"{DERIVATION}: {how} Not for clinical use."
        _rescale(file, step)
        frames = files[path]
        store_pixels(np.rint([frames[n] / step for n in sorted(frames)]), _BITS, file)
        yield file


def _plane(item: Slice) -> Grid:
    axes = np.column_stack([item.plane[:3], item.plane[3:6], item.normal])
    between_rows, between_columns, rows, columns = item.plane[6:].tolist()
    size, spacing = (int(columns), int(rows), 1), (between_columns, between_rows, 1.0)
    return Grid(size, spacing, tuple(item.position.tolist()), tuple(axes.ravel().tolist()))


def _rescale(file: Dataset, step: float) -> None:
    """Multiply whatever starts from the stored values. In counts only Philips' factors do, as the slope is 1."""
    elements = [e for tag in (PHILIPS_TO_SUV, PHILIPS_TO_ACTIVITY) if (e := tag.element_in((file,))) and e.value]
    if not (elements and file.get("Units") == "CNTS"):
        if "PerFrameFunctionalGroupsSequence" not in file:
            file.RescaleSlope, file.RescaleIntercept = file.get("RescaleSlope") or 1, file.get("RescaleIntercept") or 0
        elements += [e for e in file.iterall() if e.keyword in ("RescaleSlope", "RealWorldValueSlope") and e.value]
    for element in elements:
        text = format_number_as_ds(float(element.value) * step)
        as_bytes = text.encode().ljust(len(text) + len(text) % 2)
        element.value = as_bytes if isinstance(element.value, bytes) else float(text) if element.VR == "FD" else text
    for mapping in (one for e in file.iterall() if e.keyword == "RealWorldValueMappingSequence" for one in e.value):
        mapping.add_new("RealWorldValueLastValueMapped", "SS" if file.PixelRepresentation else "US", 2**_BITS - 1)
