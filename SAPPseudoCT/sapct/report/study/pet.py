"""The figures of a study's simulated PET bias."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sapct.evaluation.study_measures import PET_PREFIX
from sapct.files.images import read_image
from sapct.report.pet_report import bias_chart, bias_pictures
from sapct.report.pet_tables import grouped, simulation_note
from sapct.settings.pet import Simulation

Record = Mapping[str, Any]


def pet_figures(study: Record, preferred: Record, folder: Path) -> dict[str, Any] | None:
    """The chart, and the maps of the `preferred` patient or else the first with a PET. None if nobody has one."""
    rows = [
        {"method": method, "kind": "tissue", "region": tissue.removeprefix(PET_PREFIX)} | measures
        for case in study["cases"]
        for method, result in case["methods"].items()
        for tissue, measures in result["scores"].items()
        if tissue.startswith(PET_PREFIX)
    ]
    if not (groups := grouped(rows)):
        return None
    shown = next(case for case in (preferred, *study["cases"]) if _maps(case))
    return {
        "note": simulation_note(Simulation(**study["settings"]["simulation"])),
        "chart": bias_chart(groups, simulated=True),
        "patient": shown["id"],
        "maps": bias_pictures({name: read_image(folder / path) for name, path in _maps(shown).items()}, simulated=True),
    }


def _maps(case: Record) -> dict[str, str]:
    return {name: one["images"]["pet_bias"] for name, one in case["methods"].items() if "pet_bias" in one["images"]}
