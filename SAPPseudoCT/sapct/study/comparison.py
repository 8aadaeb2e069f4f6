"""The leave-one-out study: any methods on every patient of a library."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.findings import Finding
from sapct.library.storage import Library
from sapct.pipeline.graph import GRAPH
from sapct.pipeline.run import REPORT
from sapct.progress import Progress, silent
from sapct.registration import require_engine
from sapct.report.study.csv_files import CSV_FILES, write_csv_files
from sapct.report.study.page import study_report
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.storage.results import results_folder
from sapct.storage.stage_cache import StageCache
from sapct.study.case import remove_other_cases, study_case
from sapct.study.fold import Fold, folds, register_pairs, train_models
from sapct.study.summary import summarise
from sapct.study.tasks import Tasks, tasks_on
from sapct.study.tuning.search import search
from sapct.study.tuning.sweeps import Sweep, Wanted, chosen_sweeps
from sapct.synthesis.methods import METHODS, Method, Need, method_named
from sapct.version import __version__

RECORD = "study.json"
_PAPERS_CURVES = ("gla", "mv")


def compare(
    library: Path | str,
    out: Path | str,
    *,
    methods: Iterable[str] = METHODS,
    cases: Iterable[str] | None = None,
    curve: Iterable[str] | None = None,
    tune: Wanted | None = None,
    settings: Settings | None = None,
    stages: Path | str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Compare methods by leave-one-out cross-validation over a library, with paired tests between them.

    Args:
        library: The atlas library's folder.
        out: The folder for `study.json`, the CSV files, the images and `report.html`.
        methods: The names of the methods; by default all.
        cases: The ids of the patients to hold out in turn; by default all.
        curve: The methods to score against the number of atlases; by default `gla` and `mv`, if they are compared.
        tune: Settings to tune for each patient on the others alone, each with the values to try; `{}` tunes all.
        settings: The settings of every method.
        stages: The folder in which stage results are cached; by default `out/stages`.
        scheduler: The address of a Dask scheduler whose workers see the same folders.
        overwrite: Whether to replace other results in `out`.
        progress: Called with a stage's name, the steps done and their total.

    Returns:
        The content of `study.json`. `summary[measure][method]` has the mean and SD over the patients.

    Raises:
        InputError: The library has fewer than two atlases, a name is unknown, no method gives any result, the
            scheduler does not answer, or `out` holds other results.

    Example:
        >>> study = sapct.compare("library", "study", methods=["three-class", "msp"], cases=["phantom-1"])
        >>> dice = study["summary"]["bone.dice"]
        >>> dice["msp"]["mean"] > dice["three-class"]["mean"]
        True
    """
    # A worker has another current folder.
    out, settings = Path(out).absolute(), settings or Settings()
    atlases = Library(Path(library).absolute(), settings.attenuation.kvp)
    settings = atlases.on_scale(settings)
    chosen = [method_named(name) for name in dict.fromkeys(methods)]
    if not chosen:
        raise InputError("there is no method to compare")
    if any(map(GRAPH["register"].runs_for, chosen)):
        require_engine(settings.registration)
    names, curves = [method.name for method in chosen], _curve_methods(curve, chosen)
    turns = folds(atlases, atlases.entries(), cases, settings, StageCache(Path(stages or out / "stages").absolute()))
    sweeps = [] if tune is None else chosen_sweeps(tune)
    fingerprint = digest([fold.key for fold in turns], names, [method.name for method in curves], sweeps)
    with (
        tasks_on(scheduler, progress) as tasks,
        results_folder(out, RECORD, (REPORT, *CSV_FILES), fingerprint, overwrite) as folder,
    ):
        if any(method.needs == Need.ATLASES for method in chosen):
            register_pairs(turns, tasks)
        for method in chosen:
            if Need.MODEL in method.needs:
                train_models(turns, method, tasks)
        if sweeps:
            turns = [_tuned(fold, sweeps, tasks) for fold in turns]
        results = tasks.run("compare", partial(study_case, out=out, methods=chosen, curves=curves), turns, len(chosen))
        for fold, result in zip(turns, results, strict=True):
            result["tuned"] = {sweep.setting: fold.settings.value(sweep.setting) for sweep in sweeps}
        progress("report", 0, 1)
        record = {
            "version": __version__,
            "fingerprint": fingerprint,
            "settings": settings.as_dict(),
            "methods": names,
            "atlases": [entry.id for entry in atlases.entries()],
            "findings": _findings(results),
            "cases": results,
            **summarise(results, names),
        }
        write_csv_files(record, folder)
        (folder / REPORT).write_text(study_report(record, out), encoding="utf-8")
        (folder / RECORD).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
        if overwrite:
            remove_other_cases(out, turns)
        progress("report", 1, 1)
    return record


def _curve_methods(names: Iterable[str] | None, chosen: Sequence[Method]) -> list[Method]:
    if names is None:
        return [method for method in chosen if method.name in _PAPERS_CURVES]
    curves = [method_named(name) for name in names]
    for method in curves:
        if method not in chosen or Need.ATLASES not in method.needs:
            raise InputError(f"{method.name} can have no curve: that needs a compared method that fuses many atlases")
    return curves


def _tuned(fold: Fold, sweeps: Sequence[Sweep], tasks: Tasks) -> Fold:
    inner = folds(fold.library, fold.atlases, None, fold.settings, fold.cache)
    register_pairs(inner, tasks)
    return replace(fold, settings=search(inner, sweeps, tasks)[0])


def _findings(cases: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The study's findings: methods that failed on a patient, and patients for whom atlases were dropped."""
    found = [(case["id"], one) for case in cases for result in case["methods"].values() for one in result["findings"]]
    failures = [finding for _, finding in found if finding["kind"] == "failed"]
    if not any(result["scores"] for case in cases for result in case["methods"].values()):
        raise InputError(failures[0]["message"])
    short = dict.fromkeys(case for case, finding in found if finding["kind"] == "atlas-dropped")
    message = f"Some atlases could not be registered to these patients, who were given the rest: {', '.join(short)}."
    return [*failures, *([asdict(Finding("atlas-dropped", message))] if short else [])]
