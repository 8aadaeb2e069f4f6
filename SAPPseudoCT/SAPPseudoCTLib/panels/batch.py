"""Running a batch, and going through its patients."""

from collections.abc import Callable

import qt

from sapct.errors import InputError
from SAPPseudoCTLib.dialogs import fixHeight, openInBrowser, rowHeight, showPath
from SAPPseudoCTLib.form import Form
from SAPPseudoCTLib.logic.base import needed
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.panels.results import COLOURS
from SAPPseudoCTLib.scene.batch import INDEX

_VISIBLE_ROWS = 6


class BatchPanel:
    def __init__(
        self, parent: qt.QWidget, nextButton: qt.QPushButton, module: ModuleWidget, show: Callable[[], object]
    ) -> None:
        self._module, self._show, self._rows = module, show, list[tuple[str, ...]]()
        form = self.ui = Form(parent)
        form.nextButton = nextButton
        form.row("Patients:", patients=form.path("A folder with a folder for each patient, or a CSV list."))
        form.row("Results:", out=form.path("A new folder, or that of a batch to go on with or to review."))
        form.row(
            "",
            runButton=form.button("Run the batch", "With the library, method and settings that are chosen here."),
            reportButton=form.button("List", "Open the list of patients in the web browser."),
        )
        form.row("", table=form.grid("Patient", "Verdict", "Review"))
        form.table.toolTip = "Click a patient to open them."
        for editor in (form.patients, form.out):
            editor.connect("currentPathChanged(QString)", self._takeFolders)
        form.table.connect("cellClicked(int,int)", lambda row, _: module.start(lambda: self._open(self._rows[row][0])))
        module.onClick(form.runButton, module.logic.runBatch, needsEngine=True)
        module.onClick(form.reportButton, lambda: openInBrowser(module.logic.batch().folder / INDEX))
        module.onClick(nextButton, self._next, needsEngine=True)
        self._readAt: object = None

    def refresh(self) -> None:
        logic, ui, idle = self._module.logic, self.ui, not self._module.engine.busy
        for editor, path in zip((ui.patients, ui.out), logic.batchFolders, strict=True):
            showPath(editor, path)
        # A thousand records are too many to read at every stroke.
        if idle and self._readAt != (now := (logic.batchFolders, self._module.engine.job)):
            self._readAt = now
            self._fill()
        ui.runButton.enabled = ui.table.enabled = ui.nextButton.enabled = idle
        ui.table.visible = ui.reportButton.enabled = ui.nextButton.visible = bool(self._rows)

    def _fill(self) -> None:
        try:
            batch = self._module.logic.batch()
            self._rows = [(name, row["verdict"], batch.review(name)["decision"]) for name, row in batch.rows.items()]
        except InputError:
            self._rows = []
        table = self.ui.table
        table.rowCount = len(self._rows)
        for row, cells in enumerate(self._rows):
            for column, text in enumerate(cells):
                table.setItem(row, column, qt.QTableWidgetItem(text))
            table.item(row, 1).setBackground(qt.QBrush(qt.QColor(COLOURS.get(cells[1], COLOURS["note"]))))
            table.item(row, 1).setForeground(qt.QBrush(qt.QColor("white")))
        fixHeight(table, (min(len(self._rows), _VISIBLE_ROWS) + 1) * rowHeight(table) + 8)

    def _takeFolders(self, _: str) -> None:
        self._module.logic.batchFolders = self.ui.patients.currentPath, self.ui.out.currentPath

    def _open(self, name: str) -> None:
        if job := self._module.logic.openFromBatch(name):
            job.then(self._show)

    def _next(self) -> None:
        logic = self._module.logic
        self._open(needed(logic.batch().next(logic.batchPatient()), "No other patient waits for a decision."))
