"""Points from 3D Slicer's markups files."""

import csv
import json
import math
import re
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.files.tables import DELIMITERS, keyword, number, read_text, rows_of, table
from sapct.findings import Point

# What x and y are multiplied by to give LPS. Slicer before 4.11 wrote numbers for the names.
_SIGNS = {"LPS": 1, "RAS": -1, "1": 1, "0": -1}
_MILLIMETRES = {"mm": 1.0, "um": 1e-3, "cm": 10.0, "m": 1000.0}
_PLACED = dict.fromkeys(("", "defined", "1", "true"), True)
_PLACED |= dict.fromkeys(("undefined", "preview", "missing", "0", "false"), False)
_STATUS_COLUMN = 14
_NOT_PLACED = ("0", "1", "3")  # undefined, being previewed, skipped


def read_seeds(path: Path) -> list[Point]:
    """The placed points of a .mrk.json or .fcsv file or an exported table, in LPS millimetres."""
    parsers = {".json": _json_points, ".fcsv": _fcsv_points} | dict.fromkeys((".csv", ".tsv", ".txt"), _table_points)
    parse = parsers.get(path.suffix.lower())
    if parse is None:
        raise InputError(
            f"{path} is not a Slicer markups file: the name must end in .mrk.json, .fcsv, .csv, .tsv or .txt"
        )
    try:
        points = parse(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error
    if not points:
        raise InputError(f"{path} holds no placed points")
    return points


def _json_points(text: str) -> list[Point]:
    points = []
    # A key in another spelling must not be passed over: the default would mirror or scale the points.
    content = json.loads(text, object_hook=lambda one: {keyword(k).replace("_", ""): v for k, v in one.items()})
    for markup in _objects(content, "markups"):
        sign = _sign(markup.get("coordinatesystem", "LPS"))
        units = markup.get("coordinateunits") or "mm"
        unit = keyword(str(units[0] if isinstance(units, list) else units))  # a list is code, scheme, meaning
        if unit not in _MILLIMETRES:
            raise ValueError(f"the unit {unit!r} is not one of {', '.join(_MILLIMETRES)}")
        for count, point in enumerate(_objects(markup, "controlPoints"), 1):
            if _is_placed(point.get("positionstatus"), f"point {count}"):
                points.append(_point(point.get("position"), f"point {count}", sign, _MILLIMETRES[unit]))
    return points


def _objects(parent: Any, key: str) -> list[dict[str, Any]]:
    children = parent.get(key.lower(), []) if isinstance(parent, dict) else None
    if not isinstance(children, list) or not all(isinstance(child, dict) for child in children):
        raise ValueError(f'it has no list of "{key}" as Slicer writes it')
    return children


def _fcsv_points(text: str) -> list[Point]:
    # A spreadsheet saves the file with its own delimiter, and every point has many of them.
    delimiter = max(DELIMITERS, key=lambda one: sum(len(row) for _, row in rows_of(text, one) if row[0][:1] != "#"))
    points, sign = [], None
    for line, row in rows_of(text, delimiter):
        if row[0].startswith("#"):
            if system := re.match(r"#\s*coordinate\s*system\s*[=:]\s*(\w*)", row[0], re.IGNORECASE):
                sign = _sign(system[1])
        elif sign is None:
            # Slicer's default has changed from RAS to LPS, and the wrong one mirrors the points.
            raise ValueError(f"line {line} needs '# CoordinateSystem = LPS' or '= RAS' above it")
        elif len(row) <= _STATUS_COLUMN or row[_STATUS_COLUMN] not in _NOT_PLACED:
            points.append(_point(row[1:4], f"line {line}", sign))
    return points


def _table_points(text: str) -> list[Point]:
    """The letters over the columns give the coordinate system."""
    for system in ("lps", "ras"):
        if found := table(text, set(system).issubset):
            rows = ((line, dict(zip(found[0], cells, strict=False))) for line, cells in found[1])
            points = [
                _point([row[axis] for axis in system], f"line {line}", _sign(system))
                for line, row in rows
                if _is_placed(row.get("defined"), f"line {line}")
            ]
            return points[:-1] if _ends_in_its_sum(points) else points
    raise ValueError("it needs the columns l, p, s or r, a, s, which say in which directions the numbers count")


def _ends_in_its_sum(points: list[Point]) -> bool:
    """A row of totals, whatever it is called."""
    columns = zip(*points, strict=True)
    return len(points) > 2 and all(math.isclose(sum(above), last, abs_tol=0.1) for *above, last in columns)


def _is_placed(status: Any, place: str) -> bool:
    word = "" if status is None else keyword(str(status))
    if word not in _PLACED:
        raise ValueError(f"{place} is neither defined nor undefined, but {status!r}")
    return _PLACED[word]


def _sign(system: Any) -> int:
    name = str(system).strip().upper()
    if name not in _SIGNS:
        raise ValueError(f"the coordinate system {name!r} is neither LPS nor RAS")
    return _SIGNS[name]


def _point(values: Any, place: str, sign: int, millimetres: float = 1.0) -> Point:
    try:
        x, y, z = (number(str(value)) * millimetres for value in values)
    except (TypeError, ValueError):
        x = y = z = math.nan
    if not isinstance(values, list) or not math.isfinite(x + y + z):
        raise ValueError(f"{place} needs three numbers for its position, not {values!r}")
    return sign * x, sign * y, z
