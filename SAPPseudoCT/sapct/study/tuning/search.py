"""One setting after another by leave-one-out, each sweep starting from the best so far (SAP paper, section 2.4)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from sapct.errors import NoAtlasError
from sapct.evaluation.measures import Measures
from sapct.evaluation.statistics import describe
from sapct.image import Array
from sapct.settings import Settings
from sapct.study.fold import Fold
from sapct.study.scores import Reference
from sapct.study.tasks import Advance, Tasks
from sapct.study.tuning.sweeps import BONE, LUNG, Sweep
from sapct.synthesis.methods import METHODS

Record = dict[str, Any]
_TIE = 1e-9


def search(turns: Sequence[Fold], sweeps: Sequence[Sweep], tasks: Tasks) -> tuple[Settings, list[Record]]:
    """The best settings, and a record of each sweep."""
    settings, records = turns[0].settings, []
    for sweep in sweeps:
        values, start = sweep.candidates(settings), float(settings.value(sweep.setting))
        useful = [
            replace(fold, settings=settings) for fold in turns if sweep.measure != LUNG or fold.entry.lung_volume_ml
        ]
        rows = tasks.run(sweep.setting, partial(_sweep, sweep=sweep), useful, len(values))
        scores = {fold.entry.id: row for fold, row in zip(useful, rows, strict=True) if None not in row}
        record = {"setting": sweep.setting, "method": sweep.method, "measure": sweep.measure, "start": start}
        records.append(record | choice(scores, values, start, highest=sweep.measure == BONE))
        settings = settings.changed({sweep.setting: records[-1]["chosen"]})
    return settings, records


def choice(scores: dict[str, Any], values: Sequence[float], start: float, *, highest: bool) -> Record:
    """From each patient's score at each value: the value with the best mean. `start` wins a tie.

    The best mean flatters, since the same patients chose it. In `unseen`, each is scored at the others' choice.
    """
    table = np.array(list(scores.values()), float).reshape(len(scores), len(values))

    def best(rows: Array) -> int:
        gains = rows.sum(0) * (1 if highest else -1)
        gains[values.index(start)] += _TIE
        return int(gains.argmax())

    unseen = [row[best(np.delete(table, index, 0))] for index, row in enumerate(table)]
    return {
        "values": values,
        "scores": scores,
        "means": [describe(column)["mean"] for column in table.T],
        "chosen": values[best(table)],
        "unseen": describe(unseen)["mean"] if len(table) > 1 else None,
    }


def _sweep(fold: Fold, advance: Advance, sweep: Sweep) -> list[float | None]:
    """One patient's score at each value. The atlases are warped once for all, and only the scores are stored."""
    method = METHODS[sweep.method]
    shared = cache(lambda: fold.prediction().inputs(method))

    def score(settings: Settings) -> Measures:
        try:
            inputs = replace(shared(), settings=settings)
        except NoAtlasError:
            return dict.fromkeys((BONE, LUNG))
        if "selection" in method.sections and settings.selection == fold.settings.selection:
            inputs.composite = shared().composite
        estimate, reference = method.estimate(inputs), Reference(fold.patient, settings)
        # The lung kernel acts in the MR's lung mask; what that mask misses, no kernel width can mend.
        error = reference.lung_errors(estimate.values, inputs.target.lungs.array & reference.mask.array)
        percent = error["mu_error_percent"]
        return {BONE: reference.bone_overlap(estimate)["dice"], LUNG: None if percent is None else abs(percent)}

    row = []
    for value in sweep.candidates(fold.settings):
        trial = replace(fold, settings=fold.settings.changed({sweep.setting: value}))
        row.append(
            fold.cache.result("trial", (trial.key, method.name), partial(score, trial.settings))[0][sweep.measure]
        )
        advance(len(row))
    return row
