"""STIR's Interfile.

STIR's axes are the gantry's, not the patient's, and it wants the scanner's axis on voxel n // 2 of each row and column.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sapct.errors import InputError
from sapct.header import REJECTED_MARK
from sapct.image import Grid, Image
from sapct.preprocess.grid import working_grid
from sapct.storage.atomic import replacing

# The senses of STIR's x, y and z along the patient's left, posterior and superior.
_SENSES = {"HFS": (1, 1, -1), "HFP": (-1, -1, -1), "FFS": (-1, 1, 1), "FFP": (1, -1, 1)}


def gantry_grid(grid: Grid, axis: Sequence[float], position: str) -> Grid:
    """A grid as fine as `grid` and over its region, laid out about the scanner's `axis` (x, y) as STIR does it."""
    if position not in _SENSES:
        raise InputError(f"STIR has no patient position {position!r}; choose from {', '.join(_SENSES)}")
    upright = working_grid(grid, 0)
    spacing, senses = np.array(upright.spacing), np.array(_SENSES[position])
    centre = np.array([*axis, upright.centre[2]])
    size = upright.size + 2 * np.maximum(np.ceil(np.abs(centre - upright.centre) / spacing - 0.51), 0).astype(int)
    on_axis = np.array([size[0] // 2, size[1] // 2, (size[2] - 1) / 2])
    origin = centre - senses * spacing * on_axis
    direction = np.diag(senses).astype(float).ravel()
    return Grid(tuple(size.tolist()), upright.spacing, tuple(origin.tolist()), tuple(direction.tolist()))


def data_file(header: Path) -> Path:
    return header.with_suffix(".v")


def write_interfile(mu: Image, path: Path, position: str) -> None:
    """Write the header `path` and its data file. `mu` is in cm⁻¹, on a `gantry_grid`."""
    data = data_file(path)
    if ";" in data.name or not data.name.isprintable() or data.name != data.name.strip():
        raise InputError(f"{path} cannot be written: an Interfile header cannot hold such a name")
    keys: dict[str, object] = {
        "!INTERFILE": "",
        "!imaging modality": "PT",
        "!version of keys": "STIR3.0",
        "name of data file": data.name,
        "patient orientation": "head_in" if position.startswith("H") else "feet_in",
        "patient rotation": "supine" if position.endswith("S") else "prone",
        "!type of data": "PET",
        "imagedata byte order": "LITTLEENDIAN",
        "!PET data type": "Image",
        "process status": "Reconstructed",
        "!number format": "float",
        "!number of bytes per pixel": 4,
        "number of dimensions": 3,
    }
    for n, (label, size, spacing) in enumerate(zip("xyz", mu.grid.size, mu.grid.spacing, strict=True), 1):
        keys[f"matrix axis label [{n}]"] = label
        keys[f"!matrix size [{n}]"] = size
        keys[f"scaling factor (mm/pixel) [{n}]"] = f"{spacing:.7g}"
    keys |= {"number of time frames": 1, "!END OF INTERFILE": ""}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as header, replacing(data) as voxels:
        voxels.write_bytes(mu.array.astype("<f4").tobytes())
        lines = [f"{key} := {value}\n" for key, value in keys.items()]
        lines[1:1] = [f"; {REJECTED_MARK}\n"] * mu.rejected
        header.write_text("".join(lines), encoding="utf-8")
        # An old header must not outlive its data.
        path.unlink(missing_ok=True)
