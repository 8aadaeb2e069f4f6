"""The table, the plots and the export."""

from collections.abc import Callable
from pathlib import Path

import qt

from AtlasBoneCompareLib.scene.study import REPORT, Study
from AtlasBoneCompareLib.scene.tables import CURVE_MEASURES, chartByAtlases, chartByMethod
from AtlasBoneCompareLib.showing import showCase, showChart
from sapct.errors import InputError
from sapct.report.study.tables import TABLES, Column, Table
from SAPPseudoCTLib.dialogs import askFolder, fixHeight, loadPanel, openInBrowser, quietly, rowHeight
from SAPPseudoCTLib.moduleWidget import ModuleWidget

UI = Path(__file__).parents[2] / "Resources" / "UI"


def prepareTable(view: qt.QTableView, onRow: Callable[[int], object]) -> None:
    """`onRow` follows a click or Enter."""
    view.verticalHeader().hide()
    view.verticalHeader().defaultSectionSize = rowHeight(view)
    view.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    fixHeight(view, 11 * view.verticalHeader().defaultSectionSize)
    view.connect("clicked(QModelIndex)", lambda index: onRow(index.row()))
    view.connect("activated(QModelIndex)", lambda index: onRow(index.row()))


class MetricsPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self.ui, self._module, logic = loadPanel(UI / "AtlasBoneCompareMetrics.ui", parent), module, module.logic
        self._filled: object = None
        self.ui.group.addItems([table.title for table in TABLES])
        self.ui.group.connect("activated(int)", lambda index: logic.state.set("group", index))
        prepareTable(self.ui.table, lambda row: module.attempt(lambda: self.showRow(row)))
        module.onClick(self.ui.barsButton, lambda: showChart(chartByMethod(logic.state, *self._chosen())))
        module.onClick(self.ui.curvesButton, self._plotCurves)
        module.onClick(self.ui.reportButton, lambda: openInBrowser(logic.state.study().folder / REPORT))
        module.onClick(self.ui.exportButton, self._export)

    def refresh(self) -> None:
        state, ui = self._module.logic.state, self.ui
        study: Study | None = None
        try:
            study = state.study()
            self._fill(study)
            ui.summary.text = " ".join(finding["message"] for finding in study.record["findings"])
        except InputError as error:
            ui.summary.text, self._filled = str(error), None
            ui.table.setMRMLTableNode(None)
        ui.summary.visible = bool(ui.summary.text)
        for widget in (ui.group, ui.table, ui.measure, ui.barsButton, ui.reportButton, ui.exportButton):
            widget.enabled = bool(study)
        ui.curvesButton.enabled = bool(study and study.record["curves"])

    def showRow(self, row: int) -> None:
        state = self._module.logic.state
        showCase(state, *state.study().rows[row])

    def _fill(self, study: Study) -> None:
        state, ui = self._module.logic.state, self.ui
        group = state.get("group", 0)
        if (study, group, study.reviews(), state.output("metrics")) != self._filled:
            ui.table.setMRMLTableNode(self._module.logic.table())
            self._filled = study, group, study.reviews(), state.output("metrics")
        if ui.group.currentIndex != group or ui.measure.itemData(0) != TABLES[group].columns[0].measure:
            quietly(ui.group, ui.group.setCurrentIndex, group)
            ui.measure.clear()
            for column in TABLES[group].columns:
                ui.measure.addItem(column.heading, column.measure)
        if shown := state.shown():
            ui.table.selectRow(study.rows.index(shown))

    def _chosen(self) -> tuple[Table, Column]:
        group = TABLES[self.ui.group.currentIndex]
        return group, group.columns[self.ui.measure.currentIndex]

    def _plotCurves(self) -> None:
        measure = self._chosen()[1].measure.removeprefix("bone.")
        showChart(chartByAtlases(self._module.logic.state, measure if measure in CURVE_MEASURES else "dice"))

    def _export(self) -> None:
        if folder := askFolder("A folder for the tables and the report"):
            self._module.logic.state.study().export(Path(folder))
            self._module.progress.say(f"Exported to {folder}.", isProblem=False)
