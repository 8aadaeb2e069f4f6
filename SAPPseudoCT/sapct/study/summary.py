"""From the cases of a study to its means, tests and curves."""

import itertools
from collections.abc import Sequence
from typing import Any

from sapct.evaluation.statistics import describe, holm, paired_test
from sapct.evaluation.study_measures import TESTED, flattened
from sapct.study.curve import CURVE_MEASURES

Record = dict[str, Any]


def summarise(cases: Sequence[Record], methods: Sequence[str]) -> Record:
    """The `summary`, `tests`, `curves` and `seconds` of `study.json`."""
    scores = {method: [flattened(case["methods"][method]["scores"]) for case in cases] for method in methods}
    names = dict.fromkeys(name for rows in scores.values() for row in rows for name in row)
    values = {name: {method: [row.get(name) for row in scores[method]] for method in methods} for name in names}
    return {
        "summary": {name: {method: describe(values[name][method]) for method in methods} for name in names},
        "tests": [test for name in TESTED if name in values for test in _tests(name, values[name])],
        "curves": {method: points for method in methods if (points := _curve(cases, method))},
        "seconds": {method: _seconds([case["methods"][method]["seconds"] for case in cases]) for method in methods},
    }


def _tests(measure: str, values: dict[str, list[float | None]]) -> list[Record]:
    """Paired tests of all pairs of methods, Holm-adjusted as one family, so the best may be picked post hoc."""
    tests: list[Record] = [
        {"measure": measure, "first": first, "second": second, **paired_test(values[first], values[second])}
        for first, second in itertools.combinations(values, 2)
    ]
    for name in ("p", "wilcoxon_p"):
        for test, adjusted in zip(tests, holm([test[name] for test in tests]), strict=True):
            test[f"{name}_holm"] = adjusted
    return [test for test in tests if test["n"]]


def _curve(cases: Sequence[Record], method: str) -> list[Record]:
    points = [point for case in cases for point in case["curves"].get(method, [])]
    return [
        {"atlases": count}
        | {name: describe([point[name] for point in points if point["atlases"] == count]) for name in CURVE_MEASURES}
        for count in sorted({point["atlases"] for point in points})
    ]


def _seconds(cases: Sequence[Record]) -> Record:
    parts = ("registration", "template", "synthesis")
    return {part: describe([case.get(part) for case in cases])["mean"] for part in parts}
