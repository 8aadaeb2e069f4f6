"""A study's numbers as Slicer's tables and plots."""

import math
from collections.abc import Iterable, Mapping, Sequence

import slicer
import vtk

from AtlasBoneCompareLib.scene.state import State
from sapct.evaluation.study_measures import flattened
from sapct.report.study.tables import Column, Table
from SAPPseudoCTLib.scene.display import distinctColour
from SAPPseudoCTLib.scene.voxels import Node

CURVE_MEASURES = {"dice": "Bone Dice", "rvd_percent": "Bone RVD, %"}
_SERIES = "series."


def fill(node: Node, columns: Mapping[str, Sequence[str] | Sequence[float]]) -> Node:
    table = vtk.vtkTable()
    for name, values in columns.items():
        column = vtk.vtkStringArray() if values and isinstance(values[0], str) else vtk.vtkDoubleArray()
        column.SetName(name)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    return node


def rounded(values: Iterable[float | None], decimals: int) -> list[float]:
    # Adding zero turns a negative zero into a plain one.
    return [math.nan if value is None else round(value, decimals) + 0.0 for value in values]


def metricsTable(state: State, group: Table) -> Node:
    """A row for each of the study's rows, in their order."""
    study = state.study()
    scores, reviews = [flattened(study.result(*row)["scores"]) for row in study.rows], study.reviews().values()
    columns: dict = {"Patient": [case for case, _ in study.rows], "Method": [method for _, method in study.rows]}
    columns["Verdict"] = [review["verdict"] for review in reviews]
    for column in group.columns:
        columns[column.heading] = rounded((one.get(column.measure) for one in scores), column.decimals)
    columns["Note"] = [review["note"] for review in reviews]
    return fill(state.ensureOutput("metrics", "vtkMRMLTableNode", "Metrics"), columns)


def chartByMethod(state: State, group: Table, column: Column) -> Node:
    summary = state.study().record["summary"].get(column.measure, {})
    means = {method: values["mean"] for method, values in summary.items() if values["mean"] is not None}
    chart = _chart(state, f"{group.title}: mean of {len(state.study().cases)}", "Method", column.heading)
    # One series for each method gives every bar its own colour and name.
    for number, (method, mean) in enumerate(means.items()):
        series = _series(state, chart, method, [number + 1.0], [mean])
        series.SetPlotType(series.PlotTypeScatterBar)
        series.SetLineWidth(1)
    chart.SetXAxisRangeAuto(False)
    chart.SetXAxisRange(0.4, len(means) + 0.6)
    return chart


def chartByAtlases(state: State, measure: str) -> Node:
    chart = _chart(state, f"Mean of {len(state.study().cases)}", "Number of atlases", CURVE_MEASURES[measure])
    for method, points in state.study().record["curves"].items():
        counts, means = [point["atlases"] for point in points], (point[measure]["mean"] for point in points)
        series = _series(state, chart, method, counts, rounded(means, 4))
        series.SetPlotType(series.PlotTypeScatter)
    return chart


def _chart(state: State, title: str, across: str, up: str) -> Node:
    for role in state.outputRoles():
        if role.startswith(_SERIES):
            state.removeOutput(role)
    chart = state.ensureOutput("chart", "vtkMRMLPlotChartNode", "Comparison")
    chart.RemoveAllPlotSeriesNodeIDs()
    chart.SetTitle(title)
    chart.SetXAxisTitle(across)
    chart.SetYAxisTitle(up)
    chart.SetXAxisRangeAuto(True)
    return chart


def _series(state: State, chart: Node, method: str, across: Sequence[float], up: Sequence[float]) -> Node:
    table = state.ensureOutput(f"{_SERIES}table.{method}", "vtkMRMLTableNode", f"Plotted values of {method}")
    fill(table, {chart.GetXAxisTitle(): across, chart.GetYAxisTitle(): up})
    series = state.ensureOutput(_SERIES + method, "vtkMRMLPlotSeriesNode", method)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName(chart.GetXAxisTitle())
    series.SetYColumnName(chart.GetYAxisTitle())
    series.SetColor(distinctColour(state.study().methods.index(method) + 1))
    series.SetMarkerStyle(slicer.vtkMRMLPlotSeriesNode.MarkerStyleCircle)
    chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return series
