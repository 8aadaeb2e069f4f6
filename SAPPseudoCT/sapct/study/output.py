"""What a study writes, whether it is a leave-one-out or a validation."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.findings import Finding
from sapct.library.storage import Library
from sapct.pipeline.result import REPORT as REPORT
from sapct.progress import Progress
from sapct.report.study.csv_files import CSV_FILES, write_csv_files
from sapct.report.study.exhibits import exhibits
from sapct.report.study.page import study_report
from sapct.report.study.paper import PAPER_FILES, write_paper
from sapct.settings import Settings
from sapct.storage.results import results_folder
from sapct.study.summary import summarise
from sapct.synthesis.methods import Method
from sapct.version import __version__

RECORD = "study.json"
Record = dict[str, Any]


def study_folder(out: Path, fingerprint: str, overwrite: bool) -> AbstractContextManager[Path]:
    return results_folder(out, RECORD, (REPORT, *CSV_FILES, *PAPER_FILES), fingerprint, overwrite)


def study_record(
    design: str,
    cases: Sequence[Record],
    methods: Sequence[Method],
    library: Library,
    settings: Settings,
    fingerprint: str,
    findings: Sequence[Finding] = (),
) -> Record:
    names = [method.name for method in methods]
    return {
        "version": __version__,
        "design": design,
        "fingerprint": fingerprint,
        "settings": settings.as_dict(),
        "library_settings": library.manifest.settings,
        "methods": names,
        "titles": {method.name: method.title for method in methods},
        "atlases": [entry.id for entry in library.entries()],
        "ct_only_atlases": sum(entry.ct_only for entry in library.entries()),
        "findings": [*map(asdict, findings), *_findings(cases)],
        "cases": cases,
        **summarise(cases, names),
    }


def write_study(record: Record, folder: Path, out: Path, progress: Progress) -> None:
    """`folder` is that of `study_folder`, and `out` has the patients' images."""
    progress("report", 0, 1)
    write_csv_files(record, folder)
    shown = exhibits(record, out)
    (folder / REPORT).write_text(study_report(record, shown, out), encoding="utf-8")
    write_paper(record, shown, folder)
    (folder / RECORD).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    progress("report", 1, 1)


def _findings(cases: Sequence[Record]) -> list[Record]:
    """The study's findings: methods that failed on a patient, and patients for whom atlases were dropped."""
    found = [(case["id"], one) for case in cases for result in case["methods"].values() for one in result["findings"]]
    failures = [finding for _, finding in found if finding["kind"] == "failed"]
    if not any(result["scores"] for case in cases for result in case["methods"].values()):
        raise InputError(failures[0]["message"])
    short = dict.fromkeys(case for case, finding in found if finding["kind"] == "atlas-dropped")
    message = f"Some atlases could not be registered to these patients, who were given the rest: {', '.join(short)}."
    return [*failures, *([asdict(Finding("atlas-dropped", message))] if short else [])]
