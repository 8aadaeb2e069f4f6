"""Tuning on a library: from the sweeps to a settings file and its report."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sapct.errors import explained
from sapct.findings import Finding
from sapct.library.storage import Library
from sapct.progress import Progress, silent
from sapct.registration import require_engine
from sapct.report.tuning_report import tuning_report
from sapct.settings import Settings
from sapct.settings.text import to_toml
from sapct.storage.atomic import replacing
from sapct.storage.destinations import check_output_file
from sapct.storage.stage_cache import StageCache
from sapct.study.fold import folds, register_pairs
from sapct.study.tasks import tasks_on
from sapct.study.tuning.search import search
from sapct.study.tuning.sweeps import Wanted, chosen_sweeps
from sapct.version import __version__


@explained()
def tune(
    library: Path | str,
    out: Path | str,
    *,
    sweeps: Wanted | None = None,
    cases: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    settings: Settings | None = None,
    stages: Path | str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write the best settings to the file `out` and the sweeps to `report_path(out)`; return both as a record.

    `cases` are held out in turn, by default everyone. Nothing is read of those in `exclude`.
    """
    out, settings, chosen = Path(out).absolute(), settings or Settings(), chosen_sweeps(sweeps or {})
    atlases = Library(Path(library).absolute(), settings.attenuation.kvp)
    # `out` may be the settings file that the tuning starts from, whose values it keeps.
    check_output_file(out, (), overwrite, report_path(out))
    require_engine(settings.registration)
    cache = StageCache(Path(stages or f"{out}.stages").absolute())
    turns = folds(atlases, atlases.entries(exclude), cases, atlases.on_scale(settings), cache)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tasks_on(scheduler, progress) as tasks:
        register_pairs(turns, tasks)
        best, records = search(turns, chosen, tasks)
    best = replace(best, attenuation=settings.attenuation)
    record = {
        "version": __version__,
        "cases": [fold.entry.id for fold in turns],
        "settings": best.as_dict(),
        "sweeps": records,
        "findings": [asdict(finding) for sweep in records if (finding := _finding(sweep))],
    }
    for path, text in ((report_path(out), tuning_report(record)), (out, to_toml(best))):
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    return record


def report_path(out: Path) -> Path:
    return Path(f"{out}.html")


def _finding(sweep: dict[str, Any]) -> Finding | None:
    name, chosen, values = sweep["setting"], sweep["chosen"], sweep["values"]
    if not sweep["scores"]:
        return Finding("not-tuned", f"{name} stays at {chosen:g}: no patient has a {sweep['measure']}.")
    if len(set(sweep["means"])) == 1:
        return Finding("not-tuned", f"{name} stays at {chosen:g}: the values that were tried all score the same.")
    if chosen in (values[0], values[-1]):
        return Finding(
            "sweep-edge", f"{name} is best at {chosen:g}, the end of its sweep; a better value may lie beyond."
        )
    return None
