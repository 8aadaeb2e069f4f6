"""A CSV file with a row for each patient."""

import csv
import re
import unicodedata
from pathlib import Path

from sapct.errors import InputError
from sapct.files.cases.case import CASE_ROLES, CaseFiles, Roles, lacking, mr_like
from sapct.files.formats import image_extension
from sapct.files.limits import check_atlas_count
from sapct.files.tables import keyword, read_text, table

_ID = re.compile("id|name|(case|patient|subject)(_?id)?")
_NOTHING = ("", "-", "–", "—", "na", "n/a", "#n/a", "none", "null", "nan")


def read_case_list(path: Path) -> list[CaseFiles]:
    """Read the cases of a CSV file."""
    rows = listed_files(path, CASE_ROLES, needs_ct=True)
    check_atlas_count(len(rows), path)
    for _, files, line in rows:
        if missing := lacking(set(files)):
            raise InputError(f"{path}, line {line}, has no {' and no '.join(missing)}")
        if absent := next((file for file in files.values() if not file.exists()), None):
            raise InputError(f"{path}, line {line}: {absent} does not exist")
    return [CaseFiles(name, files.pop("mr", None), **files) for name, files, _ in rows]


def listed_files(path: Path, known: Roles, *, needs_ct: bool) -> list[tuple[str, dict[str, Path], int]]:
    """Each row's id, files and line number.

    Paths are relative to the list. A row without an id is named after its images' folder.
    """

    def role(column: str) -> str | None:
        return known.get(re.sub("_(path|file|image|folder)$", "", column))

    def is_header(columns: list[str]) -> bool:
        roles = set(map(role, columns))
        return not lacking(roles) if needs_ct else "mr" not in lacking(roles)

    try:
        found = table(read_text(path), is_header)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from error
    if found is None or not found[1]:
        columns = "id, mr and ct" if needs_ct else "id and mr"
        raise InputError(f"{path} lists no cases: it needs a header with the columns {columns}, and a row for each")
    header, rows = found
    roles = [role(name) for name in header]
    if twice := next((one for one in roles if one and roles.count(one) > 1), None):
        raise InputError(f"{path} has two columns for {twice}; keep one")
    if not {"mr", "water"} & set(roles) and (name := mr_like(header)):
        raise InputError(f"{path} has no column mr; call {name!r} so, or remove it to use the CTs alone")
    id_column = next((column for column, name in enumerate(header) if _ID.fullmatch(name)), None)

    listed = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}, has more cells than the header; put quotes around a path")
        given = {one: cell for one, cell in zip(roles, cells, strict=False) if one and cell.lower() not in _NOTHING}
        files = {one: _file(path.parent, cell) for one, cell in given.items()}
        name = cells[id_column] if id_column is not None else ""
        name = " ".join(unicodedata.normalize("NFC", name).split())
        if not name.isprintable():
            raise InputError(f"{path}, line {line}: the id {name!r} holds characters that cannot be printed")
        listed.append((name or _named_after(files, known) or f"line {line}", files, line))
    return listed


def _named_after(files: dict[str, Path], known: Roles) -> str:
    """The folder of the CT or MR. An MR whose own name says more than what it is gives that."""
    lead = next((files[role].absolute() for role in ("ct", "mr", "water") if role in files), None)
    if lead is None:
        return ""
    own = lead.name[: -len(image_extension(lead)) or None]
    return lead.parent.name if "ct" in files or keyword(own) in known or mr_like([own]) else own


def _file(folder: Path, cell: str) -> Path:
    # Windows' "Copy as path" adds the quotes, and macOS writes an accent apart from its letter.
    typed = cell.strip('"').replace("\\", "/")
    spellings = [folder / text for text in (typed, *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD")))]
    return next((file for file in spellings if file.exists()), spellings[0])
