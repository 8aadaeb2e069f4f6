"""The page of a study: the papers' tables and figures for one library."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sapct.report.charts import png
from sapct.report.page import render_page
from sapct.report.study import charts
from sapct.report.study.exhibits import Exhibit
from sapct.report.study.methods_text import methods_paragraph, references
from sapct.report.study.pet import pet_figures
from sapct.report.study.pictures import case_pictures
from sapct.report.study.tables import against_the_best, filled_tables, interval, lesion_rows, number, p_value

Study = Mapping[str, Any]


def study_report(study: Study, exhibits: Mapping[str, Exhibit], folder: Path) -> str:
    """The HTML for the contents of `study.json`, whose images are in `folder`."""
    shown = _typical_case(study)
    return render_page(
        "study.html",
        study=study,
        tables=list(filled_tables(study)),
        tests=list(against_the_best(study)),
        lesions=lesion_rows(study),
        figures={name: (png(one.figure), one.caption) for name, one in exhibits.items()},
        methods_paragraph=methods_paragraph(study),
        references=references(study),
        interval=interval,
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
