"""A folder that `sapct compare` wrote, and the user's verdicts on it."""

import json
import shutil
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.report.study.csv_files import CSV_FILES, write_rows
from sapct.storage.atomic import replacing
from sapct.storage.destinations import check_outside_library

RECORD, REPORT, REVIEW, REVIEW_CSV = "study.json", "report.html", "review.json", "review.csv"
VERDICTS = ("", "accepted", "rejected")


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record: dict[str, Any] = _readJson(folder / RECORD)
        self.cases = {case["id"]: case for case in self.record["cases"]}
        self.methods: list[str] = self.record["methods"]
        self.rows = [(case, method) for case in self.cases for method in self.methods]

    def result(self, case: str, method: str) -> dict[str, Any]:
        if (case, method) not in self.rows:
            raise InputError(f"The study has no result of {method!r} for {case!r}.")
        return self.cases[case]["methods"][method]

    def image(self, case: str, name: str, method: str = "") -> Path | None:
        """One of the patient's own images, or of a method's."""
        images = (self.result(case, method) if method else self.cases[case])["images"]
        return self.folder / images[name] if name in images else None

    def reviews(self) -> dict[tuple[str, str], dict[str, str]]:
        """The verdict and the note for each row."""
        stored = self._stored()
        return {row: stored.get(self._key(*row), {"verdict": "", "note": ""}) for row in self.rows}

    def review(self, case: str, method: str, verdict: str, note: str) -> None:
        if verdict not in VERDICTS:
            raise InputError(f"A verdict is 'accepted', 'rejected' or empty, not {verdict!r}.")
        self.result(case, method)
        stored = self._stored() | {self._key(case, method): {"verdict": verdict, "note": note}}
        with replacing(self.folder / REVIEW) as temporary:
            temporary.write_text(json.dumps(stored, indent=1), encoding="utf-8")
        self.writeReviewTable()

    def writeReviewTable(self) -> None:
        rows = [{"case": case, "method": method} | review for (case, method), review in self.reviews().items()]
        with replacing(self.folder / REVIEW_CSV) as temporary:
            write_rows(rows, temporary)

    def export(self, folder: Path) -> None:
        """Copy the tables, the verdicts and the report. Nothing is overwritten."""
        check_outside_library(folder)
        names = [name for name in (REPORT, *CSV_FILES, REVIEW_CSV) if (self.folder / name).exists()]
        if taken := [name for name in names if (folder / name).exists()]:
            raise InputError(f"{folder} has a {taken[0]} already; choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(self.folder / name, folder / name)

    def _stored(self) -> dict[str, dict[str, str]]:
        return _readJson(self.folder / REVIEW) if (self.folder / REVIEW).exists() else {}

    def _key(self, case: str, method: str) -> str:
        """The images' folder is a hash of the library and the settings, so a verdict holds only for what was seen."""
        return f"{Path(self.cases[case]['images']['ct']).parent.name}/{method}"


def _readJson(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
