"""The tables of a study."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sapct.evaluation.measures import Measures
from sapct.evaluation.study_measures import PET_PREFIX


class Column(NamedTuple):
    measure: str
    heading: str
    decimals: int


class Cell(NamedTuple):
    mean: str
    interval: str


class Table(NamedTuple):
    name: str
    title: str
    note: str
    columns: tuple[Column, ...]


def _shape(tissue: str) -> tuple[Column, ...]:
    return (
        Column(f"{tissue}.dice", "Dice", 3),
        Column(f"{tissue}.rvd_percent", "RVD, %", 1),
        Column(f"{tissue}.jaccard", "Jaccard", 3),
        Column(f"{tissue}.sensitivity", "Sensitivity", 3),
        Column(f"{tissue}.masd_mm", "MASD, mm", 2),
    )


def _details(tissue: str) -> tuple[Column, ...]:
    return (
        Column(f"{tissue}.hausdorff_directed_mm", "Directed Hausdorff, mm", 1),
        Column(f"{tissue}.distance_error_mm", "Distance error, mm", 2),
        Column(f"{tissue}.me_hu", "ME, HU", 0),
        Column(f"{tissue}.mae_hu", "MAE, HU", 0),
    )


def _pet(signed: str, absolute: str) -> tuple[Column, ...]:
    return tuple(
        Column(f"{PET_PREFIX}{tissue.lower().replace(' ', '_')}.{measure}", heading.format(tissue), 1)
        for tissue in ("Bone", "Soft tissue", "Fat", "Lung")
        for measure, heading in ((signed, "{}, %"), (absolute, "{}, absolute %"))
    )


_SHAPE = "RVD: relative volume difference; MASD: mean absolute surface distance."
_DETAILS = "Distances are from the CT's bone to the method's. ME: mean error; MAE: mean absolute error."
_SIMULATED = (
    "against a reconstruction with the CT's attenuation map. The reconstructions are simulated, without scatter."
)
TABLES = (
    Table("bone", "Bone", f"The overlap of each method's bone with the CT's. {_SHAPE}", _shape("bone")),
    Table("bone-distances", "Bone: distances and HU", _DETAILS, _details("bone")),
    Table("cortical", "Cortical bone", f"{_SHAPE} {_DETAILS}", _shape("cortical") + _details("cortical")),
    Table("spongy", "Spongy bone", f"{_SHAPE} {_DETAILS}", _shape("spongy") + _details("spongy")),
    Table(
        "attenuation",
        "Attenuation",
        "The relative error of each tissue's mean linear attenuation coefficient at 511 keV. Tissues are the CT's.",
        (
            Column("bone.mu_error_percent", "Bone, %", 1),
            Column("soft_tissue.mu_error_percent", "Soft tissue, %", 1),
            Column("fat.mu_error_percent", "Fat, %", 1),
            Column("lung.mu_error_percent", "Lung, %", 1),
            Column("lung.abs_mu_error_percent", "Lung, absolute %", 1),
        ),
    ),
    Table(
        "all-tissue",
        "All scored tissue",
        "Within the body that both the MR and the CT show. MAE: mean absolute error; PSNR: peak signal-to-noise ratio; "
        "SSIM, MS-SSIM: structural similarity at one and at five scales; μ: linear attenuation coefficient at 511 keV.",
        (
            Column("body.mae_hu", "MAE, HU", 1),
            Column("body.psnr_db", "PSNR, dB", 1),
            Column("body.ssim", "SSIM", 3),
            Column("body.ms_ssim", "MS-SSIM", 3),
            Column("body.mu_mae_per_cm", "μ-MAE, cm⁻¹", 4),
            Column("bic_mac.mu_mae_per_cm", "μ-MAE in BIC-MAC's masks, cm⁻¹", 4),
        ),
    ),
    Table(
        "uncertainty",
        "Uncertainty",
        "The share of voxels whose real HU lies in the method's own 90 % interval. Ideally it is 90.",
        (Column("body.coverage_percent", "Body, %", 1), Column("bone.coverage_percent", "Bone, %", 1)),
    ),
    Table(
        "pet-voxelwise",
        "Simulated PET: voxelwise bias",
        f"The mean of the voxels' relative errors (RMB) and of their absolute values (RMAB), {_SIMULATED}",
        _pet("rmb_percent", "rmab_percent"),
    ),
    Table(
        "pet-mean",
        "Simulated PET: error of the mean uptake",
        f"The relative error of each tissue's mean uptake, and its absolute value, {_SIMULATED}",
        _pet("error_percent", "absolute_error_percent"),
    ),
)
_TESTED = {
    "bone.dice": "Bone Dice",
    "bone.masd_mm": "Bone MASD, mm",
    "body.mae_hu": "MAE, HU",
    "lung.abs_mu_error_percent": "Absolute error of the lungs' mean μ, %",
    f"{PET_PREFIX}bone.rmab_percent": "Simulated PET: RMAB in bone, %",
}


def filled_tables(study: Mapping[str, Any]) -> Iterator[tuple[Table, dict[str, list[Cell]]]]:
    """Each table with its cells by method, less the columns and methods that have no value."""
    summary, patients = study["summary"], len(study["cases"])
    for table in TABLES:
        columns = [one for one in table.columns if any(s["n"] for s in summary.get(one.measure, {}).values())]
        rows = {
            method: [_cell(summary[one.measure][method], one.decimals, patients) for one in columns]
            for method in study["methods"]
            if any(summary[one.measure][method]["n"] for one in columns)
        }
        if rows:
            yield table._replace(columns=tuple(columns)), rows


def number(value: float | None, decimals: int) -> str:
    return "–" if value is None else f"{value:z.{decimals}f}"


def p_value(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else number(p, 3)


def interval(summary: Measures, decimals: int) -> str:
    low, high = summary["ci_low"], summary["ci_high"]
    return "" if low is None else f"({number(low, decimals)} to {number(high, decimals)})"


def lesion_rows(study: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A row for each lesion, with the patient's number and each method's error of the mean SUV in %."""
    rows = []
    for patient, case in enumerate(study["cases"], 1):
        measured = {method: result["lesions"] for method, result in case["methods"].items() if result["lesions"]}
        for n, lesion in enumerate(next(iter(measured.values()), ())):
            row = {"Patient": patient, "Lesion": lesion["name"], "Volume, ml": lesion["volume_ml"]}
            errors = {
                name: measured[name][n]["error_percent"] if name in measured else None for name in study["methods"]
            }
            rows.append(row | {"SUV": lesion["reference_mean"]} | {f"{name}, %": one for name, one in errors.items()})
    return rows


def against_the_best(study: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """For each main measure, the tests of every other method against the one with the best mean."""
    decimals = {column.measure: column.decimals for table in TABLES for column in table.columns}
    for measure, title in _TESTED.items():
        means = {method: one["mean"] for method, one in study["summary"].get(measure, {}).items() if one["n"] > 1}
        if len(means) < 2:
            continue
        best = (max if measure == "bone.dice" else min)(means, key=means.__getitem__)
        rows = [
            test | {"other": test[other]} | ({} if sign > 0 else _negated(test))
            for test in study["tests"]
            for own, other, sign in (("first", "second", -1), ("second", "first", 1))
            if test["measure"] == measure and test[own] == best
        ]
        yield {"measure": measure, "title": title, "best": best, "rows": rows, "decimals": decimals[measure]}


def _negated(test: Mapping[str, Any]) -> Measures:
    swapped = {"difference": "difference", "ci_low": "ci_high", "ci_high": "ci_low"}
    return {name: None if test[other] is None else -test[other] for name, other in swapped.items()}


def _cell(summary: Measures, decimals: int, patients: int) -> Cell:
    spread = "" if summary["sd"] is None else f" ± {number(summary['sd'], decimals)}"
    fewer = "" if summary["n"] in (0, patients) else f" (n = {summary['n']})"
    return Cell(number(summary["mean"], decimals) + spread + fewer, interval(summary, decimals))
