"""Box plots and Bland–Altman plots of a study."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sapct.evaluation.study_measures import PET_PREFIX, flattened
from sapct.report.charts import chart

Study = Mapping[str, Any]
Pairs = dict[str, list[tuple[float, float]]]
"""For each method, the reference's value and its own."""

_BOXED = {
    "bone.dice": "Bone Dice",
    "body.mae_hu": "MAE, HU",
    "bone.mu_error_percent": "Error of the mean μ of bone, %",
    "lung.mu_error_percent": "Error of the mean μ of lung, %",
    f"{PET_PREFIX}bone.error_percent": "Simulated PET: error in bone, %",
    f"{PET_PREFIX}lung.error_percent": "Simulated PET: error in lung, %",
}
_PANELS = 3
_AGREEMENT = 1.96


def box_plots(study: Study) -> Any:
    scores = {
        name: [flattened(case["methods"][name]["scores"]) for case in study["cases"]] for name in study["methods"]
    }
    values = {
        title: {method: [v for row in rows if (v := row.get(measure)) is not None] for method, rows in scores.items()}
        for measure, title in _BOXED.items()
    }
    values = {title: by_method for title, by_method in values.items() if any(by_method.values())}
    rows = math.ceil(len(values) / 2)
    figure, axes = chart(rows, 2, rows * (0.9 + 0.28 * len(scores)), sharey=True)
    for one, (title, by_method) in zip(axes.flat, values.items(), strict=False):
        if "%" in title:
            one.axvline(0, color="silver", linewidth=1)
        for place, points in enumerate(by_method.values()):
            if points:
                low, first, median, third, high = np.percentile(points, (0, 25, 50, 75, 100))
                one.plot((low, high), (place, place), color="black", linewidth=0.8, zorder=1)
                one.barh(place, third - first, 0.6, first, color="#e4ebf2", edgecolor="black", linewidth=0.8)
                one.plot((median, median), (place - 0.3, place + 0.3), color="black", linewidth=1.6)
                # Spread by the golden ratio, so that equal values do not hide each other.
                one.plot(points, place + 0.4 * (0.618 * np.arange(len(points)) % 1 - 0.5), "o", color="C0", ms=3)
        one.use_sticky_edges = False
        one.set_yticks(range(len(scores)), list(scores))
        one.set(xlabel=title, ylim=(len(scores) - 0.5, -0.5))
    for one in axes.flat[len(values) :]:
        one.remove()
    return figure


def paired(study: Study, tissues: Sequence[str], reference: str, own: str) -> Pairs:
    pairs: Pairs = {}
    for case in study["cases"]:
        for method, result in case["methods"].items():
            rows = [result["scores"].get(tissue, {}) for tissue in tissues] if tissues else result.get("lesions", [])
            pairs.setdefault(method, []).extend((row[reference], row[own]) for row in rows if row.get(own) is not None)
    return {method: points for method, points in pairs.items() if points}


def bland_altman(pairs: Pairs, quantity: str, *, relative: bool) -> Any:
    """A panel for each method, with the bias and the 95 % limits of agreement. None without values."""
    if not pairs:
        return None
    rows, columns = math.ceil(len(pairs) / _PANELS), min(len(pairs), _PANELS)
    figure, axes = chart(rows, columns, 0.6 + 2.6 * rows, sharex=True, sharey=True)
    for one, (method, points) in zip(axes.flat, pairs.items(), strict=False):
        reference, own = np.array(points).T
        means = (own + reference) / 2
        differences = (own - reference) * (100 / means if relative else 1)
        bias, decimals = differences.mean(), 1 if relative else 4
        one.axhline(0, color="silver", linewidth=1)
        one.plot(means, differences, "o", color="C0", markersize=4)
        one.axhline(bias, color="C1")
        title = f"{method}\nbias {bias:z.{decimals}f}"
        if len(points) > 1:
            limits = bias + _AGREEMENT * differences.std(ddof=1) * np.array([-1, 1])
            for limit in limits:
                one.axhline(limit, color="C1", linestyle="--")
            title += f", limits {limits[0]:z.{decimals}f} to {limits[1]:z.{decimals}f}"
        one.set_title(title, fontsize=9)
        one.tick_params(labelbottom=True)
        one.locator_params("x", nbins=4)
    for one in axes.flat[len(pairs) :]:
        one.remove()
    figure.supxlabel(f"Mean of the method's and the CT's {quantity}", fontsize=10)
    figure.supylabel(f"Method − CT, {'% of their mean' if relative else quantity.rpartition(', ')[2]}", fontsize=10)
    return figure
