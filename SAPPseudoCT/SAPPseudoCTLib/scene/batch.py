"""A folder that `sapct batch` wrote, and the decisions on its patients."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.files.origin import RUN_RECORD
from sapct.report.study.csv_files import write_rows
from sapct.storage.atomic import replacing

RECORD, INDEX, REVIEWED, REVIEW_CSV = "batch.json", "index.html", "reviewed", "review.csv"
_NO_REVIEW = dict.fromkeys(("decision", "name", "date", "note"), "")


class Batch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.rows: dict[str, dict[str, Any]] = {row["id"]: row for row in _read(folder / RECORD)["patients"]}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder} holds no batch: {RECORD} is missing or damaged.") from error

    def result(self, name: str) -> Path:
        """The patient's results folder."""
        if name not in self.rows:
            raise InputError(f"The batch has no patient {name!r}.")
        if not (report := self.rows[name]["report"]):
            raise InputError(f"{name} has no result: {self.rows[name]['reasons'][0]}")
        return self.folder / Path(report).parent.name

    def reviewed(self, name: str) -> dict[str, Any]:
        """The record of the patient's reviewed results; empty unless they are of the batch's present run."""
        with suppress(InputError, OSError, ValueError, KeyError):
            own, revised = (_read(self.result(name) / part / RUN_RECORD) for part in ("", REVIEWED))
            return revised if revised["batch_run"] == own["fingerprint"] else {}
        return {}

    def review(self, name: str) -> dict[str, str]:
        return self.reviewed(name).get("review", _NO_REVIEW)

    def next(self, after: str | None) -> str | None:
        """The next patient who has a result and no decision. The worst verdicts come first."""
        names = list(self.rows)
        start = names.index(after) + 1 if after in names else 0
        waiting = (name for name in names[start:] + names[:start] if name != after and self.rows[name]["report"])
        return next((name for name in waiting if not self.review(name)["decision"]), None)

    def writeReviewTable(self) -> None:
        rows = [{"id": name, "verdict": row["verdict"]} | self.review(name) for name, row in self.rows.items()]
        with replacing(self.folder / REVIEW_CSV) as temporary:
            write_rows(rows, temporary)


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
