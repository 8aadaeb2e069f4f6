"""A CSV file with a row for each patient."""

import csv
import re
import unicodedata
from pathlib import Path

from sapct.errors import InputError
from sapct.files.cases.case import CaseFiles, lacking, mr_like, role_of
from sapct.files.limits import check_atlas_count
from sapct.files.tables import read_text, table

_ID = re.compile("id|name|(case|patient|subject)(_?id)?")
_NOTHING = ("", "-", "–", "—", "na", "n/a", "#n/a", "none", "null", "nan")


def read_case_list(path: Path) -> list[CaseFiles]:
    """Read the cases of a CSV file.

    Paths are relative to it. A case without an id is named after its images' folder.
    """
    try:
        found = table(read_text(path), lambda header: not lacking(set(map(_role, header))))
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from error
    if found is None or not found[1]:
        raise InputError(f"{path} lists no cases: it needs a header with the columns id, mr and ct, and a row for each")
    header, rows = found
    check_atlas_count(len(rows), path)
    roles = [_role(name) for name in header]
    if twice := next((role for role in roles if role and roles.count(role) > 1), None):
        raise InputError(f"{path} has two columns for {twice}; keep one")
    if not {"mr", "water"} & set(roles) and (name := mr_like(header)):
        raise InputError(f"{path} has no column mr; call {name!r} so, or remove it to use the CTs alone")
    id_column = next((column for column, name in enumerate(header) if _ID.fullmatch(name)), None)

    cases = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}, has more cells than the header; put quotes around a path")
        given = {role: cell for role, cell in zip(roles, cells, strict=False) if role and cell.lower() not in _NOTHING}
        if missing := lacking(set(given)):
            raise InputError(f"{path}, line {line}, has no {' and no '.join(missing)}")
        files = {role: _file(path.parent, cell) for role, cell in given.items()}
        if absent := next((file for file in files.values() if not file.exists()), None):
            raise InputError(f"{path}, line {line}: {absent} does not exist")
        name = cells[id_column] if id_column is not None else ""
        name = " ".join(unicodedata.normalize("NFC", name).split())
        if not name.isprintable():
            raise InputError(f"{path}, line {line}: the id {name!r} holds characters that cannot be printed")
        cases.append(CaseFiles(name or files["ct"].absolute().parent.name, files.pop("mr", None), **files))
    return cases


def _file(folder: Path, cell: str) -> Path:
    # Windows' "Copy as path" adds the quotes, and macOS writes an accent apart from its letter.
    typed = cell.strip('"').replace("\\", "/")
    spellings = [folder / text for text in (typed, *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD")))]
    return next((file for file in spellings if file.exists()), spellings[0])


def _role(column: str) -> str | None:
    return role_of(re.sub("_(path|file|image|folder)$", "", column))
