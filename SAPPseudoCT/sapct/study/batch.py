"""A day's patients: one run each, and a list of them by verdict."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sapct.errors import InputError, explained
from sapct.files.cases.patients import PatientFiles, find_patients
from sapct.files.origin import RUN_RECORD
from sapct.files.sources import files_under
from sapct.findings import PARTS
from sapct.library.optional import open_library
from sapct.library.storage import Library
from sapct.pipeline.graph import GRAPH
from sapct.pipeline.patient import Patient
from sapct.pipeline.result import REPORT
from sapct.pipeline.run import run
from sapct.progress import Progress, silent
from sapct.registration import require_engine
from sapct.report.page import render_page
from sapct.report.study.csv_files import write_rows
from sapct.settings import Settings
from sapct.storage.atomic import replacing
from sapct.storage.hashes import digest
from sapct.storage.results import is_intact, results_folder
from sapct.study.tasks import Advance, tasks_on
from sapct.synthesis.methods import DEFAULT_METHOD, check_library, method_named
from sapct.version import __version__, code_hash

RECORD, INDEX, SUMMARY = "batch.json", "index.html", "summary.csv"
ERROR = "error"
VERDICTS = (ERROR, "fail", "check", "pass")
"""Worst first. A patient with `error` has no result."""
_STAMP = ".batched.json"


def batch(
    patients: Path | str,
    library: Path | str | None,
    out: Path | str,
    *,
    method: str | None = None,
    settings: Settings | None = None,
    exclude: Iterable[str] = (),
    same_patient: bool = False,
    stages: Path | str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Make the pseudo-CTs of many patients. One that cannot be read or run does not stop the rest.

    The same call goes on after an interruption, and takes in patients who have been added since.

    Args:
        patients: A folder with a folder, or an MR file, for each patient; or a CSV list.
        library: The atlas library's folder; None for a method that needs none.
        out: The folder for `index.html`, `summary.csv`, `batch.json`, and a folder as from `run` for each patient.
        method: As for `run`.
        settings: The settings of every run.
        exclude: The ids or aliases of atlases not to use.
        same_patient: Each patient's images are of one person and examination, even if their DICOM tags differ.
        stages: The folder in which stage results are cached; by default `out/stages`.
        scheduler: The address of a Dask scheduler whose workers see the same folders.
        overwrite: Whether to replace a patient's results of another run, or edited ones.
        progress: Called with a stage's name, the steps done and their total.

    Returns:
        The content of `batch.json`. `patients` has the rows of `summary.csv`, the worst verdict first.

    Raises:
        InputError: There is no patient, two have one name, the library or the method is not valid, the scheduler
            does not answer, or `out` holds another command's results.

    Example:
        >>> record = sapct.batch("cases", None, "day", method="dixon")
        >>> sorted(row["id"] for row in record["patients"])
        ['phantom-1', 'phantom-2', 'phantom-3']
    """
    # A worker has another current folder.
    out, settings = Path(out).absolute(), settings or Settings()
    found = find_patients(Path(patients).absolute(), out)
    chosen = method_named(method or DEFAULT_METHOD)
    check_library(chosen, given=bool(library))
    if GRAPH["register"].runs_for(chosen):
        require_engine(settings.registration)
    atlases, excluded = open_library(library and Path(library).absolute(), settings.attenuation.kvp), list(exclude)
    contents = [atlases.content_hash(entry) for entry in atlases.entries(excluded)]
    key = digest(code_hash(), chosen.name, settings, contents, atlases.model_hash(chosen.name), same_patient)
    options = {"method": chosen.name, "settings": settings, "exclude": excluded, "overwrite": overwrite}
    options["stages"] = Path(stages or out / "stages").absolute()
    task = _Run(atlases if library else None, out, key, same_patient, options)
    # The list follows from the patients' folders, so any later batch may replace it.
    with tasks_on(scheduler, progress) as tasks, results_folder(out, RECORD, (INDEX, SUMMARY), "", overwrite) as folder:
        rows = sorted(tasks.run("batch", task, found, 1), key=lambda row: VERDICTS.index(row["verdict"]))
        counts = {verdict: sum(row["verdict"] == verdict for row in rows) for verdict in VERDICTS}
        record = {"version": __version__, "method": chosen.name, "counts": counts, "patients": rows}
        write_rows([row | {"reasons": " ".join(row["reasons"])} for row in rows], folder / SUMMARY)
        (folder / INDEX).write_text(render_page("batch.html", record=record, parts=PARTS), encoding="utf-8")
        (folder / RECORD).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    return record


@dataclass(frozen=True)
class _Run:
    """The task for one patient. It holds the open library, whose atlases and hashes so stay in memory."""

    library: Library | None
    out: Path
    key: str
    same_patient: bool
    options: dict[str, Any]

    def __call__(self, patient: PatientFiles, advance: Advance) -> dict[str, Any]:
        try:
            with explained():
                return self._finished(patient) or self._run(patient)
        except InputError as error:
            return _row(patient, None, str(error))
        except Exception as error:  # a fault of the program's own must not cost the other patients their results
            return _row(patient, None, f"An internal error, which `sapct run` shows in full: {error!r}")

    def _finished(self, patient: PatientFiles) -> dict[str, Any] | None:
        folder = self.out / patient.folder_name
        with suppress(OSError, ValueError, KeyError, TypeError):
            stamp, record = (json.loads((folder / name).read_bytes()) for name in (_STAMP, RUN_RECORD))
            if stamp["request"] == [self._request(patient), record["fingerprint"]] and is_intact(folder):
                return _row(patient, record, seconds=stamp["seconds"])
        return None

    def _run(self, files: PatientFiles) -> dict[str, Any]:
        folder, request, start = self.out / files.folder_name, self._request(files), time.perf_counter()
        patient = Patient.read(**files.files(), same_patient=self.same_patient)
        label = None if patient.identity()["id"] else files.id
        held = [patient]
        del patient  # `run` frees the full-size channels early, if nothing else refers to them
        record = run(held.pop(), self.library, folder, label=label, **self.options)
        stamp = {"request": [request, record["fingerprint"]], "seconds": round(time.perf_counter() - start, 1)}
        with replacing(folder / _STAMP) as temporary:
            temporary.write_text(json.dumps(stamp), encoding="utf-8")
        return _row(files, record, seconds=stamp["seconds"])

    def _request(self, patient: PatientFiles) -> str:
        """It goes by the files' sizes and dates, so that a finished patient is not read again."""
        given = patient.source if isinstance(patient.source, dict) else {"": patient.source}
        files = [file for file in files_under(given.values()) if not file.is_relative_to(self.out)]
        inputs = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return digest(self.key, patient.id, {role: str(path) for role, path in given.items()}, inputs)


def _row(patient: PatientFiles, record: dict[str, Any] | None, why: str = "", seconds: Any = None) -> dict[str, Any]:
    verdict = record["verdict"] if record else {"overall": ERROR, "reasons": [why]}
    whose = record["patient"] if record else {}
    return {
        "id": patient.id,
        "verdict": verdict["overall"],
        **{part: verdict.get(part) for part in PARTS},
        "patient_id": whose.get("id") or None,
        "study_date": whose.get("study_date") or None,
        "inputs": record and " ".join(record["inputs"]),
        "lung_volume_ml": record and record["lung_volume_ml"],
        "seconds": seconds,
        "report": record and f"{patient.folder_name}/{REPORT}",
        "reasons": verdict["reasons"],
    }
