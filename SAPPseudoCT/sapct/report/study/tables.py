"""The tables of a study."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sapct.evaluation.measures import Measures
from sapct.evaluation.study_measures import PET_PREFIX


class Column(NamedTuple):
    measure: str
    heading: str
    decimals: int


class Table(NamedTuple):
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


TABLES = (
    Table("Bone", "The measures of the comparison paper's Table 1.", _shape("bone")),
    Table("Bone: distances and HU", "The further measures of the SAP paper's Table 1.", _details("bone")),
    Table("Cortical bone", "", _shape("cortical") + _details("cortical")),
    Table("Spongy bone", "", _shape("spongy") + _details("spongy")),
    Table(
        "Attenuation",
        "The error of each tissue's mean μ at 511 keV. Tissues are those of the real CT.",
        (
            Column("bone.mu_error_percent", "Bone, %", 1),
            Column("soft_tissue.mu_error_percent", "Soft tissue, %", 1),
            Column("fat.mu_error_percent", "Fat, %", 1),
            Column("lung.mu_error_percent", "Lung, %", 1),
            Column("lung.abs_mu_error_percent", "Lung, absolute %", 1),
        ),
    ),
    Table(
        "Whole body",
        "",
        (
            Column("body.mae_hu", "MAE, HU", 1),
            Column("body.psnr_db", "PSNR, dB", 1),
            Column("body.ssim", "SSIM", 3),
            Column("body.mu_mae_per_cm", "μ-MAE, cm⁻¹", 4),
        ),
    ),
    Table(
        "Uncertainty",
        "The share of voxels whose real HU lies in the method's own 90 % interval. Ideally it is 90.",
        (Column("body.coverage_percent", "Body, %", 1), Column("bone.coverage_percent", "Bone, %", 1)),
    ),
    Table(
        "Simulated PET: voxelwise bias",
        "RMB and RMAB, as in the SAP paper's Table 4. Simulated, without scatter or time of flight.",
        _pet("rmb_percent", "rmab_percent"),
    ),
    Table(
        "Simulated PET: error of the mean uptake",
        "The SAP paper's Eqs. 7 and 8, with each tissue as one VOI. Simulated, without scatter or time of flight.",
        _pet("error_percent", "absolute_error_percent"),
    ),
)


def filled_tables(study: Mapping[str, Any]) -> Iterator[tuple[Table, dict[str, list[str]]]]:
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


def _cell(summary: Measures, decimals: int, patients: int) -> str:
    spread = "" if summary["sd"] is None else f" ± {number(summary['sd'], decimals)}"
    fewer = "" if summary["n"] in (0, patients) else f" (n = {summary['n']})"
    return number(summary["mean"], decimals) + spread + fewer
