"""Telling from its values that an image is not of the kind it was given as."""

from pathlib import Path

import numpy as np

from sapct.errors import InputError
from sapct.image import Array

LOWEST_HU = -1024.0
"""Anything lower is a scanner's padding outside the reconstructed circle."""


def check_signal(voxels: Array, path: Path, kind: str) -> None:
    """Refuse an MR or PET that is blank or looks like a CT. `kind` names the expected image in the message."""
    _check_not_blank(voxels, path)
    if _is_hounsfield(sample(voxels)):
        raise InputError(f"{path} looks like a CT, not {kind}: {_span(voxels)}")


def check_ct(voxels: Array, path: Path) -> None:
    _check_not_blank(voxels, path)
    values = sample(voxels)
    if _is_hounsfield(values):
        return
    if np.abs(voxels).max() <= 1:
        raise InputError(f"{path} looks like a μ-map or a mask, not a CT in Hounsfield units: {_span(voxels)}")
    dense = values[values > 250]
    if _share((dense > 850) & (dense < 1150)) > 0.6:
        raise InputError(
            f"{path} looks like a CT stored without its −1024 offset, or a μ-map × 10,000: "
            "soft tissue is near 1000, not near 0 HU"
        )
    raise InputError(f"{path} is not a CT in Hounsfield units, and may be an MR: {_span(voxels)}")


def check_suv(voxels: Array, path: Path) -> None:
    check_signal(voxels, path, "a PET in SUV")
    values = sample(voxels)
    # A bladder or a tumour can pass these values, but not in so much of the image.
    active = values[values > 0]
    if _share(active > 100) > 0.02 or _share(active > 30) > 0.2:
        raise InputError(f"{path} is not in SUV, and may be in Bq/ml: {_span(voxels)}")


def sample(voxels: Array) -> Array:
    """About a million of the voxels."""
    step = max(round((voxels.size / 1e6) ** (1 / 3)), 1)
    return voxels[::step, ::step, ::step]


def _is_hounsfield(values: Array) -> bool:
    """Whether there is air or, in a tight crop, fat, and most of the rest is near water."""
    values = values[values >= LOWEST_HU]
    air, fat = _share(values < -500), _share((values > -200) & (values < -50))
    tissue = values[values > -200]
    return (air > 0.001 or fat > 0.02) and _share(tissue < 200) > 0.4


def _check_not_blank(voxels: Array, path: Path) -> None:
    if voxels.min() == voxels.max():
        raise InputError(f"{path} is blank: every voxel is {voxels.min():g}")


def _share(chosen: Array) -> float:
    return float(chosen.mean()) if chosen.size else 0.0


def _span(voxels: Array) -> str:
    return f"its values run from {voxels.min():.5g} to {voxels.max():.5g}"
