"""The SAP paper's Tables 2 to 4, from the rows of a PET bias result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sapct.evaluation.statistics import describe, paired_test
from sapct.report.study.tables import number, p_value
from sapct.settings.pet import Simulation

Row = Mapping[str, Any]
Groups = dict[tuple[str, str], dict[str, list[Row]]]
"""Rows of bias, by kind and name of the region, then by method."""


class BiasTable(NamedTuple):
    title: str
    note: str
    cells: list[tuple[str, list[str]]]


def simulation_note(settings: Simulation) -> str:
    timing = f"time of flight at {settings.tof_ps:g} ps" if settings.tof_ps else "no time of flight"
    return (
        "Simulated, not reconstructed from a scanner's data: the activity was projected through the CT's μ-map and "
        f"reconstructed slice by slice (OSEM, {settings.iterations} iterations, {settings.subsets} subsets, "
        f"{settings.filter_mm:g} mm filter, voxels of at least {settings.voxel_mm:g} mm, {timing}). "
        "Scatter, randoms, noise and oblique lines of response are left out."
    )


def grouped(rows: Sequence[Row]) -> Groups:
    """Group the rows that have a value. VOIs of one name are pooled, as the paper's lesions are."""
    methods = dict.fromkeys(row["method"] for row in rows)
    groups: Groups = {}
    for row in sorted(rows, key=lambda row: row["kind"] != "voi"):
        if row["mean"] is not None:
            group = groups.setdefault((row["kind"], row["region"]), {method: [] for method in methods})
            group[row["method"]].append(row)
    return groups


def region_title(kind: str, name: str) -> str:
    return f"All {name.replace('_', ' ')}" if kind == "tissue" else name


def bias_tables(groups: Groups) -> Iterator[BiasTable]:
    def cells(cell: Callable[[list[Row]], str], kinds: Sequence[str] = ("voi", "tissue")) -> list[Any]:
        chosen = [(key, methods) for key, methods in groups.items() if key[0] in kinds]
        return [(region_title(*key), [cell(rows) if rows else "–" for rows in by.values()]) for key, by in chosen]

    yield BiasTable(
        "Relative error of the mean uptake, %",
        "Eq. 7. With several patients or VOIs: mean ± SD, their number, and a two-sided t-test against no error.",
        cells(_error),
    )
    yield BiasTable(
        "Absolute relative error of the mean uptake, %",
        "Eq. 8. With several: mean ± SD, and the lowest and highest signed error.",
        cells(_absolute_error),
    )
    yield BiasTable(
        "Voxelwise bias: RMB (RMAB), %",
        "Eqs. 7 and 8 in each voxel, averaged. The SD is over the patients or, for one patient, over the voxels.",
        cells(lambda rows: f"{_voxelwise(rows, 'rmb')} ({_voxelwise(rows, 'rmab')})", ["tissue"]),
    )


def _error(rows: list[Row]) -> str:
    errors = [row["error_percent"] for row in rows]
    test = paired_test(errors, [0.0] * len(errors))
    return _spread(errors) + (f" (n = {len(rows)}, p {p_value(test['p'])})" if len(rows) > 1 else "")


def _absolute_error(rows: list[Row]) -> str:
    errors = [row["error_percent"] for row in rows]
    extremes = f" [{number(min(errors), 1)}, {number(max(errors), 1)}]" if len(rows) > 1 else ""
    return _spread([abs(error) for error in errors]) + extremes


def _voxelwise(rows: list[Row], measure: str) -> str:
    return _spread([row[f"{measure}_percent"] for row in rows], rows[0][f"{measure}_sd_percent"])


def _spread(values: list[float], single_sd: float | None = None) -> str:
    summary = describe(values)
    sd = summary["sd"] if len(values) > 1 else single_sd
    return number(summary["mean"], 1) + ("" if sd is None else f" ± {number(sd, 1)}")
