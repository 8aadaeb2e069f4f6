"""The page of a tuning: each sweep as a row and a plot."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sapct.report.charts import chart, png
from sapct.report.page import render_page
from sapct.report.study.tables import number

_COLUMNS = 2


def tuning_report(record: Mapping[str, Any]) -> str:
    sweeps = [sweep for sweep in record["sweeps"] if sweep["scores"]]
    return render_page("tuning.html", record=record, sweeps=sweeps, chart=sweeps and _chart(sweeps), number=number)


def _chart(sweeps: Sequence[Mapping[str, Any]]) -> bytes:
    rows = math.ceil(len(sweeps) / _COLUMNS)
    figure, axes = chart(rows, _COLUMNS, 2.8 * rows)
    for one, sweep in zip(axes.flat, sweeps, strict=False):
        values, means, scores = sweep["values"], sweep["means"], np.array(list(sweep["scores"].values()))
        # Patients differ far more than the values do, so their own levels would hide the sweep.
        one.plot(values, (scores - scores.mean(1, keepdims=True) + scores.mean()).T, color="silver", linewidth=0.7)
        one.plot(values, means, "o-", color="C0")
        one.plot(sweep["chosen"], means[values.index(sweep["chosen"])], "o", color="C1", markersize=10)
        if len(set(np.diff(values))) > 1:
            one.set_xscale("log")
            one.minorticks_off()
        one.set_xticks(values, [f"{value:g}" for value in values])
        one.set(xlabel=sweep["setting"], ylabel=sweep["measure"])
    for one in axes.flat[len(sweeps) :]:
        one.remove()
    return png(figure)
