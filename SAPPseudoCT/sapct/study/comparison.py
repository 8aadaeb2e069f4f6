"""The leave-one-out study: any methods on every patient of a library."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.library.storage import Library
from sapct.pipeline.graph import GRAPH
from sapct.progress import Progress, silent
from sapct.registration import require_engine
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.storage.stage_cache import StageCache
from sapct.study.case import remove_other_cases, study_case
from sapct.study.extras import Extras, check_lesions, lesions_by_id
from sapct.study.fold import Fold, folds, register_pairs, train_models
from sapct.study.output import study_folder, study_record, write_study
from sapct.study.tasks import Tasks, tasks_on
from sapct.study.tuning.search import search
from sapct.study.tuning.sweeps import Sweep, Wanted, chosen_sweeps
from sapct.synthesis.methods import METHODS, Method, Need, method_named

_PAPERS_CURVES = ("gla", "mv")


def compare(
    library: Path | str,
    out: Path | str,
    *,
    methods: Iterable[str] = METHODS,
    cases: Iterable[str] | None = None,
    curve: Iterable[str] | None = None,
    tune: Wanted | None = None,
    vois: Path | str | None = None,
    settings: Settings | None = None,
    stages: Path | str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Compare methods by leave-one-out cross-validation over a library, with paired tests between them.

    Args:
        library: The atlas library's folder.
        out: The folder for `study.json`, the CSV files, the images, `paper/` and `report.html`.
        methods: The names of the methods; by default all.
        cases: The ids of the patients to hold out in turn; by default all.
        curve: The methods to score against the number of atlases; by default `gla` and `mv`, if they are compared.
        tune: Settings to tune for each patient on the others alone, each with the values to try; `{}` tunes all.
        vois: A folder with each patient's lesions under their id, or the folder of cases with `lesions` in each.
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
    chosen = chosen_methods(methods, settings)
    names, curves = [method.name for method in chosen], _curve_methods(curve, chosen)
    turns = folds(atlases, atlases.entries(), cases, settings, StageCache(Path(stages or out / "stages").absolute()))
    turns = _with_lesions(turns, Path(vois).absolute()) if vois else turns
    sweeps = [] if tune is None else chosen_sweeps(tune)
    fingerprint = digest([fold.key for fold in turns], names, [method.name for method in curves], sweeps)
    with tasks_on(scheduler, progress) as tasks, study_folder(out, fingerprint, overwrite) as folder:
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
        record = study_record("leave-one-out", results, chosen, atlases, settings, fingerprint)
        write_study(record, folder, out, progress)
        if overwrite:
            remove_other_cases(out, turns)
    return record


def chosen_methods(names: Iterable[str], settings: Settings) -> list[Method]:
    chosen = [method_named(name) for name in dict.fromkeys(names)]
    if not chosen:
        raise InputError("there is no method to compare")
    if any(map(GRAPH["register"].runs_for, chosen)):
        require_engine(settings.registration)
    return chosen


def _with_lesions(turns: Sequence[Fold], folder: Path) -> list[Fold]:
    turns = [replace(fold, extras=Extras(lesions_by_id(folder, fold.entry.id))) for fold in turns]
    if not any(fold.extras.vois and "pet" in fold.entry.images for fold in turns):
        raise InputError(
            f"{folder} has no lesions of a patient with a PET; name each file or folder by the patient's id"
        )
    for fold in turns:
        check_lesions(fold.extras, {})
    return turns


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
