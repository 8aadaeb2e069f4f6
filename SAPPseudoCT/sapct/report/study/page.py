"""The page of a study: the papers' tables and figures for one library."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sapct.evaluation.study_measures import PET_PREFIX
from sapct.report.page import render_page
from sapct.report.study import charts
from sapct.report.study.pet import pet_figures
from sapct.report.study.pictures import case_pictures
from sapct.report.study.tables import TABLES, filled_tables, number, p_value
from sapct.synthesis.methods import METHODS

Study = Mapping[str, Any]

_TESTED = {
    "bone.dice": "Bone Dice",
    "bone.masd_mm": "Bone MASD, mm",
    "body.mae_hu": "Body MAE, HU",
    "lung.abs_mu_error_percent": "Absolute error of the lungs' mean μ, %",
    f"{PET_PREFIX}bone.rmab_percent": "Simulated PET: RMAB in bone, %",
}


def study_report(study: Study, folder: Path) -> str:
    """The HTML for the contents of `study.json`, whose images are in `folder`."""
    shown = _typical_case(study)
    return render_page(
        "study.html",
        study=study,
        titles={name: METHODS[name].title for name in study["methods"]},
        tables=list(filled_tables(study)),
        tests=list(_against_the_best(study)),
        curve_chart=charts.curve_chart(study),
        lung_volume_chart=charts.lung_volume_chart(study),
        lung_mu_chart=charts.lung_mu_chart(study),
        time_chart=charts.time_chart(study),
        pet=pet_figures(study, shown, folder),
        shown=shown,
        pictures=list(case_pictures(shown, folder)),
        number=number,
        p_value=p_value,
    )


def _typical_case(study: Study) -> Mapping[str, Any]:
    """The patient with the median bone Dice, summed over all methods, so that the pictures favour no method."""

    def total_dice(case: Mapping[str, Any]) -> float:
        return sum(result["scores"]["bone"]["dice"] or 0 for result in case["methods"].values() if result["scores"])

    scored = [case for case in study["cases"] if any(result["scores"] for result in case["methods"].values())]
    return sorted(scored, key=total_dice)[len(scored) // 2]


def _against_the_best(study: Study) -> Iterator[dict[str, Any]]:
    """For each main measure, the tests of every other method against the one with the best mean."""
    decimals = {column.measure: column.decimals for table in TABLES for column in table.columns}
    for measure, title in _TESTED.items():
        means = {method: one["mean"] for method, one in study["summary"].get(measure, {}).items() if one["n"] > 1}
        if len(means) < 2:
            continue
        best = (max if measure == "bone.dice" else min)(means, key=means.__getitem__)
        rows = [
            test | {"other": test[other], "difference": sign * test["difference"]}
            for test in study["tests"]
            for own, other, sign in (("first", "second", -1), ("second", "first", 1))
            if test["measure"] == measure and test[own] == best
        ]
        yield {"measure": measure, "title": title, "best": best, "rows": rows, "decimals": decimals[measure]}
