"""The volumes and the script of the report's slice viewer."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import numpy as np
from isal import isal_zlib

from sapct.attenuation import hu_to_mu
from sapct.findings import Point
from sapct.image import AIR_HU, Array, Grid, Image
from sapct.numerics.masks import bounding_box
from sapct.numerics.resampling import onto
from sapct.report.pictures import Window

MOST_BYTES = 7_000_000
"""Of the packed volumes. As text they are a third larger, which leaves over 5 MB of a 15 MB page for the pictures."""
# A byte holds a level in its low seven bits, and a mask in the highest.
_HU_LEVELS = np.concatenate([np.arange(-1000, -200, 25), np.arange(-200, 200, 10), np.arange(200, 3000, 50)])[:128]
_MR_LEVELS, _MASK = 63, 128
_MARGIN_MM = 15.0
_COARSER = 1.25


def viewer_script() -> tuple[str, str]:
    """The script, and the hash by which the page's security policy allows it and no other."""
    script = files("sapct.report").joinpath("templates", "viewer.js").read_text(encoding="utf-8")
    return script, f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"


def viewer_data(images: Mapping[str, Image], window: Window, at: Point, kvp: float) -> dict[str, Any]:
    """Every slice of the body. If that is too large for the page, the slices get coarser pixels."""
    mr, body = images["mr"], images["body"].array > 0
    box = bounding_box(body, _MARGIN_MM / mr.grid.voxel_mm) if body.any() else (slice(None),) * 3
    shown = {name: images[name].cropped(box) for name in ("mr", "lungs", "bone", "pseudo_ct") if name in images}
    grid = shown["mr"].grid
    while sum(map(len, packed := _packed(shown, grid, window))) > MOST_BYTES:
        grid = grid.with_spacing(np.multiply(grid.spacing, (_COARSER, _COARSER, 1)))
    return {
        "size": grid.size,
        "spacing": grid.spacing,
        "origin": grid.origin,
        "at": at,
        "mrLevels": _MR_LEVELS,
        "hu": _HU_LEVELS.tolist() if "pseudo_ct" in images else None,
        "mu": hu_to_mu(_HU_LEVELS, kvp).tolist(),
        "volumes": [base64.b64encode(one).decode("ascii") for one in packed],
    }


def _packed(images: Mapping[str, Image], grid: Grid, window: Window) -> list[bytes]:
    """The MR with the lungs, and the pseudo-CT with the bone."""

    def marked(levels: Array, mask: str) -> bytes:
        inside = images[mask].like(images[mask].array > 0).resampled(grid).array
        return isal_zlib.compress((levels | inside * np.uint8(_MASK)).tobytes(), 2)

    low, high = window
    grey = (onto(images["mr"], grid).array - np.float32(low)) * np.float32(_MR_LEVELS / (high - low))
    levels = np.zeros(grid.shape, np.uint8)
    if "pseudo_ct" in images:
        every = np.arange(2**16).astype(np.int16)
        nearest = np.digitize(every, (_HU_LEVELS[1:] + _HU_LEVELS[:-1]) / 2).astype(np.uint8)
        levels = nearest[onto(images["pseudo_ct"], grid, AIR_HU).array.astype(np.int16).view(np.uint16)]
    return [marked(np.clip(grey + 0.5, 0, _MR_LEVELS).astype(np.uint8), "lungs"), marked(levels, "bone")]
