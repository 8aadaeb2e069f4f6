"""The charts of a study. Patients are numbered as in the report, since a name may not fit or have no font.

Those that a study may lack the data for return a figure, or None.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sapct.report.charts import chart, png

Study = Mapping[str, Any]

_LUNG_PANELS = 4
_TIMES = {
    "registration": "registering and warping",
    "synthesis": "the method itself",
    "template": "building a template",
}


def curve_chart(study: Study) -> Any:
    if not study["curves"]:
        return None
    figure, (axes,) = chart(1, 2, 3.4)
    for one, (measure, label) in zip(axes, {"dice": "Bone Dice", "rvd_percent": "Bone RVD, %"}.items(), strict=True):
        for method, points in study["curves"].items():
            mean, sd = (np.array([point[measure][part] for point in points], float) for part in ("mean", "sd"))
            counts = [point["atlases"] for point in points]
            one.errorbar(counts, mean, np.nan_to_num(sd), marker="o", capsize=3, label=method)
        one.set(xlabel="Atlases", ylabel=label)
        one.locator_params("x", integer=True)
    axes[0].legend(frameon=False)
    return figure


def lung_volume_chart(study: Study) -> Any:
    lungs = {number: case["lungs"] for number, case in enumerate(study["cases"], 1) if case["lungs"]}
    if not lungs:
        return None
    figure, ((axes,),) = chart(1, 1, 3.6)
    for number, one in lungs.items():
        place = one["volume_ml"], one["mean_hu"]
        axes.plot(*place, "o", color="C0", fillstyle="none" if one["cut"] else "full")
        axes.annotate(str(number), place, (5, 4), textcoords="offset points", fontsize=8)
    whole = np.array([(one["volume_ml"], one["mean_hu"]) for one in lungs.values() if not one["cut"]])
    if len(whole) > 2 and np.ptp(whole, axis=0).all():
        from scipy.stats import linregress

        line, ends = linregress(*whole.T), np.array([whole[:, 0].min(), whole[:, 0].max()])
        label = f"{1000 * line.slope:.0f} HU per litre, r = {line.rvalue:.2f}, n = {len(whole)}"
        axes.plot(ends, line.intercept + line.slope * ends, color="C1", label=label)
        axes.legend(frameon=False)
    axes.set(xlabel="Lung volume, ml", ylabel="Mean lung HU")
    return figure


def lung_mu_chart(study: Study) -> Any:
    points: dict[str, list[tuple[int, float, float]]] = {}
    for number, case in enumerate(study["cases"], 1):
        for method, result in case["methods"].items():
            lung = result["scores"].get("lung", {})
            if lung.get("candidate_mu_per_cm") is not None:
                points.setdefault(method, []).append((number, lung["reference_mu_per_cm"], lung["candidate_mu_per_cm"]))
    if not points:
        return None
    rows = math.ceil(len(points) / _LUNG_PANELS)
    figure, axes = chart(rows, _LUNG_PANELS, 0.5 + 2.3 * rows)
    values = [mu for pairs in points.values() for _, *both in pairs for mu in both]
    limits = 0.9 * min(values), 1.1 * max(values)
    for one, (method, pairs) in zip(axes.flat, points.items(), strict=False):
        one.plot(limits, limits, color="silver", linewidth=1)
        for number, *place in pairs:
            one.plot(*place, "o", color="C0", markersize=4)
            one.annotate(str(number), place, (3, 3), textcoords="offset points", fontsize=7)
        one.set(title=method, xlim=limits, ylim=limits)
    for one in axes.flat[len(points) :]:
        one.remove()
    figure.supxlabel("Mean lung μ in the real CT, cm⁻¹", fontsize=10)
    figure.supylabel("Predicted, cm⁻¹", fontsize=10)
    return figure


def time_chart(study: Study) -> bytes:
    methods = list(study["seconds"])
    figure, ((axes,),) = chart(1, 1, 1.3 + 0.27 * len(methods))
    left = np.zeros(len(methods))
    for part, label in _TIMES.items():
        seconds = np.array([study["seconds"][method][part] or 0 for method in methods])
        axes.barh(methods, seconds, left=left, label=label)
        left = left + seconds
    axes.invert_yaxis()
    axes.set_xlabel("Seconds for one patient")
    figure.legend(loc="outside upper center", ncols=len(_TIMES), frameon=False)
    return png(figure)
