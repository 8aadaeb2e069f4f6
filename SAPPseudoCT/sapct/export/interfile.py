"""STIR's Interfile.

STIR's axes are the gantry's, not the patient's, and it wants the scanner's axis on voxel n // 2 of each row and column.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sapct.errors import InputError
from sapct.files.limits import check_size
from sapct.files.mumap import mu_scale
from sapct.files.tables import read_text
from sapct.header import REJECTED_MARK
from sapct.image import Grid, Image
from sapct.preprocess.grid import working_grid
from sapct.storage.atomic import replacing

# The senses of STIR's x, y and z along the patient's left, posterior and superior.
_SENSES = {"HFS": (1, 1, -1), "HFP": (-1, -1, -1), "FFS": (-1, 1, 1), "FFP": (1, -1, 1)}
_ORIENTATIONS, _ROTATIONS = {"H": "head_in", "F": "feet_in"}, {"S": "supine", "P": "prone"}
_POSITIONS = {(_ORIENTATIONS[name[0]], _ROTATIONS[name[2]]): name for name in _SENSES}


def gantry_grid(grid: Grid, axis: Sequence[float], position: str) -> Grid:
    """A grid as fine as `grid` and over its region, laid out about the scanner's `axis` (x, y) as STIR does it."""
    upright = working_grid(grid, 0)
    spacing, senses = np.array(upright.spacing), np.array(_senses(position))
    centre = np.array([*axis, upright.centre[2]])
    size = upright.size + 2 * np.maximum(np.ceil(np.abs(centre - upright.centre) / spacing - 0.51), 0).astype(int)
    on_axis = np.array([size[0] // 2, size[1] // 2, (size[2] - 1) / 2])
    origin = centre - senses * spacing * on_axis
    direction = np.diag(senses).astype(float).ravel()
    return Grid(tuple(size.tolist()), upright.spacing, tuple(origin.tolist()), tuple(direction.tolist()))


def data_file(header: Path) -> Path:
    return header.with_suffix(".v")


def interfile_files(path: Path | str | None) -> list[Path]:
    """An Interfile header and its data file; nothing if the path is no such header."""
    if not (path and Path(path).is_file()):
        return []
    with Path(path).open("rb") as stream:
        if b"!INTERFILE" not in stream.read(32).upper():
            return []
    return [Path(path), Path(path).parent / _keys(Path(path)).get("name of data file", "")]


def read_interfile(path: Path, pet: Image) -> Image:
    """A μ-map in STIR's layout. The file has no patient coordinates, so it is centred on the PET as STIR does it."""
    keys = _keys(path)
    try:
        size = [int(keys[f"matrix size [{n}]"]) for n in (1, 2, 3)]
        spacing = np.array([float(keys[f"scaling factor (mm/pixel) [{n}]"]) for n in (1, 2, 3)])
        order = "<" if keys.get("imagedata byte order", "").upper() == "LITTLEENDIAN" else ">"
        kind = {"signed integer": "i", "unsigned integer": "u"}.get(keys["number format"].lower(), "f")
        dtype = np.dtype(f"{order}{kind}{keys['number of bytes per pixel']}")
        offset, scale = int(keys.get("data offset in bytes [1]", 0)), float(keys.get("image scaling factor [1]", 1))
        first = [float(keys.get(f"first pixel offset (mm) [{n + 1}]", -(size[n] // 2) * spacing[n])) for n in (0, 1)]
    except KeyError as error:
        raise InputError(f"{path} is no Interfile image in STIR's layout: it lacks the key {error}") from error
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} has a damaged Interfile header: {error}") from error
    check_size(size, spacing.tolist(), path)
    data = interfile_files(path)[1]
    voxels = np.fromfile(data, dtype, math.prod(size), offset=offset)
    if voxels.size < math.prod(size):
        raise InputError(f"{data} is cut off: it has fewer voxels than {path} says")
    lying = _POSITIONS.get((keys.get("patient orientation", ""), keys.get("patient rotation", "")))
    senses = np.array(_senses(lying or (pet.header and pet.header.patient_position) or "HFS"))
    origin = pet.grid.centre + senses * np.array([*first, -(size[2] - 1) / 2 * spacing[2]])
    direction = np.diag(senses).astype(float).ravel()
    grid = Grid(tuple(size), tuple(spacing.tolist()), tuple(origin.tolist()), tuple(direction.tolist()))
    mu = np.nan_to_num(voxels.astype(np.float32) * np.float32(scale)).reshape(grid.shape)
    return Image(np.maximum(mu / np.float32(mu_scale(mu, path)), 0), grid)


def _keys(path: Path) -> dict[str, str]:
    pairs = (line.partition(";")[0].partition(":=") for line in read_text(path).splitlines())
    return {" ".join(key.lower().replace("[", " [").lstrip(" !%").split()): value.strip() for key, _, value in pairs}


def _senses(position: str) -> tuple[int, int, int]:
    if position not in _SENSES:
        raise InputError(f"STIR has no patient position {position!r}; choose from {', '.join(_SENSES)}")
    return _SENSES[position]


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
        "patient orientation": _ORIENTATIONS[position[0]],
        "patient rotation": _ROTATIONS[position[2]],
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
