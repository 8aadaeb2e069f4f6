"""Telling from its values that an image is not of the kind it was given as."""

from pathlib import Path

import numpy as np

from sapct.errors import InputError
from sapct.image import Array

LOWEST_HU = -1024.0
"""Anything lower is a scanner's padding outside the reconstructed circle."""

_DENSEST_AIR_HU = -950
_BONE_HU = (100, 1200)  # a window that ends in this range cuts off bone


def check_signal(voxels: Array, path: Path, kind: str) -> None:
    """Refuse an MR or PET that is blank or looks like a CT. `kind` names the expected image in the message."""
    _check_not_blank(voxels, path)
    if is_hounsfield(sample(voxels)):
        raise InputError(f"{path} looks like a CT, not {kind}: {_span(voxels)}")


def check_ct(voxels: Array, path: Path) -> None:
    _check_not_blank(voxels, path)
    values = sample(voxels)
    if is_hounsfield(values):
        _check_not_clipped(values[values >= LOWEST_HU], voxels, path)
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
        raise InputError(f"{path} is not in SUV, and may be in Bq/ml: {_span(voxels)}. Give its DICOM files")


def sample(voxels: Array) -> Array:
    """About a million of the voxels."""
    step = max(round((voxels.size / 1e6) ** (1 / 3)), 1)
    return voxels[::step, ::step, ::step]


def is_hounsfield(values: Array) -> bool:
    """Whether there is air or, in a tight crop, fat, and most of the rest is near water."""
    values = values[values >= LOWEST_HU]
    air, fat = _share(values < -500), _share((values > -200) & (values < -50))
    tissue = values[values > -200]
    return (air > 0.001 or fat > 0.02) and _share(tissue < 200) > 0.4


def _check_not_clipped(values: Array, voxels: Array, path: Path) -> None:
    """Refuse a CT whose air or bone has piled up at the end of a display window."""
    low, high = values.min(), values.max()
    corners = voxels[np.ix_(*[(0, -1)] * 3)]
    cuts_air = low > _DENSEST_AIR_HU and _share(values == low) > 0.01 and _share(corners == low) >= 0.5
    cuts_bone = False
    if _BONE_HU[0] < high <= _BONE_HU[1]:
        tissue = values[values > -200]
        at_top, below = np.count_nonzero(tissue == high), tissue[tissue < high]
        # A map of tissue classes piles up at its highest value too, but has no noise and few values just below it.
        is_piled = at_top > 0.002 * tissue.size and at_top > 3 * np.count_nonzero(below >= high - 5)
        if is_piled and np.count_nonzero(below > high - 100) > 0.02 * at_top:
            cuts_bone = np.unique(below, return_counts=True)[1].max() < 0.3 * below.size
    if cuts_air or cuts_bone:
        lost = "air would attenuate" if cuts_air else "bone would attenuate too little"
        raise InputError(
            f"{path} is clipped to a window, from {low:.0f} to {high:.0f} HU, so its {lost}; use the original CT"
        )


def _check_not_blank(voxels: Array, path: Path) -> None:
    if voxels.min() == voxels.max():
        raise InputError(f"{path} is blank: every voxel is {voxels.min():g}")


def _share(chosen: Array) -> float:
    return float(chosen.mean()) if chosen.size else 0.0


def _span(voxels: Array) -> str:
    return f"its values run from {voxels.min():.5g} to {voxels.max():.5g}"
