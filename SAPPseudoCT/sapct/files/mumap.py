"""Reading a μ-map, with checks that it is not a CT, a mask or in another unit."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sapct.errors import InputError
from sapct.files.formats import header_file, image_extension
from sapct.files.images import read_image
from sapct.image import Array, Image

VENDOR_SCALE = 10_000
"""Scanners store μ in cm⁻¹ times this."""

_DENSEST = 2.5  # lead has 1.8 cm⁻¹
_SOFT_TISSUE = (0.075, 0.115)


def is_dicom_path(path: Path) -> bool:
    return path.is_dir() or not image_extension(header_file(path))


def read_mumap(path: Path | str, *, hardware: bool = False) -> Image:
    """A patient's μ-map in cm⁻¹ or, with `hardware`, that of a couch or coil. DICOM may hold μ × 10,000."""
    path = Path(path)
    image = read_image(path)
    scale = mu_scale(image.array, path, hardware=hardware)
    # Only DICOM can say that it is not a CT stored from 0, which has the same values.
    if scale != 1 and (image.header is None or image.header.modality == "CT"):
        raise InputError(f"{path} is not a μ-map in cm⁻¹: it may be μ × 10,000, or a CT without its −1024 offset")
    return replace(image, array=np.maximum(image.array / np.float32(scale), 0))


def mu_scale(voxels: Array, path: Path, *, hardware: bool = False) -> int:
    """The factor from μ in cm⁻¹ to these values, 1 or 10,000. Raises `InputError` if they are no μ-map."""
    low, high = float(voxels.min()), float(voxels.max())
    span = f"its values run from {low:.5g} to {high:.5g}"
    if low < -50:
        raise InputError(f"{path} looks like a CT in Hounsfield units, not a μ-map: {span}; `sapct mumap` converts it")
    if ((voxels == 0) | (voxels == 1)).all():
        raise InputError(f"{path} is blank or a mask, not a μ-map: {span}")
    scale = 1 if high <= _DENSEST else VENDOR_SCALE
    dense = voxels[voxels > 0.05 * scale] / scale
    soft = np.count_nonzero((dense > _SOFT_TISSUE[0]) & (dense < _SOFT_TISSUE[1]))
    if not hardware and soft <= 0.4 * dense.size:
        raise InputError(f"{path} is not a μ-map in cm⁻¹, where soft tissue is near 0.096: {span}")
    return scale
