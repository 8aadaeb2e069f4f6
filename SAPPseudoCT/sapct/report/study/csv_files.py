"""A study as CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sapct.evaluation.study_measures import flattened

CSV_FILES = ("cases.csv", "summary.csv", "tests.csv", "curves.csv", "lesions.csv")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\W_]*\d"
_NOT_TEXT = re.compile(rf"[\W\d]|(true|false)$|{_MONTH}", re.IGNORECASE)


def write_csv_files(study: Mapping[str, Any], folder: Path) -> None:
    cases = [
        {"case": case["id"], "method": method} | flattened(result["scores"] | {"seconds": result["seconds"]})
        for case in study["cases"]
        for method, result in case["methods"].items()
    ]
    summary = [
        {"measure": measure, "method": method} | values
        for measure, methods in study["summary"].items()
        for method, values in methods.items()
    ]
    curves = [
        {"case": case["id"], "method": method} | point
        for case in study["cases"]
        for method, points in case["curves"].items()
        for point in points
    ]
    lesions = [
        {"case": case["id"], "method": method} | lesion
        for case in study["cases"]
        for method, result in case["methods"].items()
        for lesion in result["lesions"]
    ]
    for name, rows in zip(CSV_FILES, (cases, summary, study["tests"], curves, lesions), strict=True):
        if rows:
            write_rows(rows, folder / name)


def as_text(name: str) -> str:
    """Prefix an apostrophe if a spreadsheet would take the name for a formula, number, date or truth value."""
    return f"'{name}" if _NOT_TEXT.match(name) else name


def write_rows(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    # Excel takes a file without a byte-order mark to be in the system's own encoding.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        columns = dict.fromkeys(name for row in rows for name in row)
        writer = csv.DictWriter(stream, list(columns), quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for row in rows:
            writer.writerow({name: as_text(value) if isinstance(value, str) else value for name, value in row.items()})
