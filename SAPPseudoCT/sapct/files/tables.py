"""Tables as a spreadsheet saves them, and numbers as people type them."""

import csv
import io
import math
import re
from collections.abc import Callable
from pathlib import Path

from sapct.errors import InputError

DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TOTAL = re.compile(r"(grand_|sub_?)?(totals?|totale|totaal)|sum|summe|somme|ergebnis|gesamt|mean|average")
Row = tuple[int, list[str]]
"""The line number, and the cells."""


def read_text(path: Path) -> str:
    """A file in any encoding that Excel and Notepad save in the West, with its lines ending in a line feed."""
    from charset_normalizer import from_bytes  # Slicer has it too, but importing the settings must not need it

    try:
        readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if not readings:
        raise InputError(f"{path} is not text; save it as UTF-8 (in a spreadsheet: CSV UTF-8)")
    # By order, not by the library's score, which can take a short UTF-8 file for Windows-1252.
    text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))
    return io.StringIO(str(text), newline=None).read()


def keyword(text: str) -> str:
    """Normalise a name to lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def number(text: str) -> float:
    """Parse a number with a decimal point or comma. Raises ValueError."""
    return float(text.replace("−", "-").replace(",", "."))


def rows_of(text: str, delimiter: str) -> list[Row]:
    """The rows that hold something."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def table(text: str, is_header: Callable[[list[str]], bool]) -> tuple[list[str], list[Row]] | None:
    """The header's keywords and the rows below it. It tells the delimiter.

    Titles above it and totals at the end are left out.
    """
    for delimiter in DELIMITERS:
        rows = rows_of(text, delimiter)
        for index, (_, cells) in enumerate(rows):
            if is_header(header := [keyword(cell.lstrip("#")) for cell in cells]):
                below = [row for row in rows[index + 1 :] if row[1] != cells and not row[1][0].startswith("#")]
                while below and _TOTAL.fullmatch(keyword(next(filter(None, below[-1][1])).rstrip(":"))):
                    below.pop()
                return header, [(line, row + [""] * (len(header) - len(row))) for line, row in below]
    return None
