"""Choosing, building and looking through an atlas library."""

from pathlib import Path

import ctk
import qt
import slicer

from sapct.errors import InputError
from sapct.library.manifest import ATLASES, MANIFEST, OVERLAY, Entry, within
from SAPPseudoCTLib.dialogs import UI, askFolder, fixHeight, loadPanel, quietly, rowHeight
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.panels.settingsForm import SettingsForm

_VISIBLE_ROWS = 6


class LibraryPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self.ui, self._module = loadPanel(UI / "SAPPseudoCTLibrary.ui", parent), module
        self._entries: list[Entry] = []
        table = self.ui.table
        table.columnCount = 4
        table.setHorizontalHeaderLabels(["Atlas", "Alignment score", "Lung volume", "In reports"])
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        table.verticalHeader().hide()
        table.verticalHeader().defaultSectionSize = rowHeight(table)
        table.connect("itemChanged(QTableWidgetItem*)", self._onTick)
        table.connect("itemSelectionChanged()", self._showOverlay)
        self.ui.overlay.hide()
        self.ui.folder.connect("currentPathChanged(QString)", lambda path: setattr(module.logic.state, "library", path))
        module.onClick(self.ui.buildButton, self._build, needsEngine=True)
        module.onClick(self.ui.addButton, self._add, needsEngine=True)
        module.onClick(self.ui.trainButton, module.logic.trainLibrary, needsEngine=True)
        box = ctk.ctkCollapsibleGroupBox()
        box.title, box.collapsed = "Settings of a new library", True
        box.setLayout(qt.QVBoxLayout())
        parent.layout().addWidget(box)
        self._form = SettingsForm(box, module)

    def refresh(self) -> None:
        state, ui = self._module.logic.state, self.ui
        showPath(ui.folder, state.library)
        try:
            manifest = state.manifest()
            entries, notes = (
                manifest.atlases,
                [f"{name} was left out: {why}." for name, why in manifest.left_out.items()],
            )
        except InputError as error:
            isNew = state.library and not Path(state.library, MANIFEST).exists()
            entries, notes = [], ["There is no library in this folder yet." if isNew else str(error)]
        ui.summary.text, ui.summary.visible = "\n".join(notes), bool(notes)
        if entries != self._entries:
            self._entries = entries
            quietly(ui.table, self._fill)
            self._showOverlay()
        for row, entry in enumerate(entries):
            tick = qt.Qt.Unchecked if entry.id in state.excluded else qt.Qt.Checked
            quietly(ui.table, ui.table.item(row, 0).setCheckState, tick)
        ui.table.visible = bool(entries)
        ui.buildButton.enabled = ui.addButton.enabled = not self._module.engine.busy
        ui.trainButton.enabled = bool(entries) and not self._module.engine.busy
        self._form.show(["alignment", "learning"])

    def _fill(self) -> None:
        table = self.ui.table
        table.clearSelection()
        table.rowCount = len(self._entries)
        for row, entry in enumerate(self._entries):
            lungs = f"{entry.lung_volume_ml:.0f} ml{', cut off' * entry.lungs_cut}" if entry.lung_volume_ml else "none"
            for column, text in enumerate((entry.id, entry.alignment, lungs, entry.alias)):
                table.setItem(row, column, qt.QTableWidgetItem(text))
        rows = min(len(self._entries), _VISIBLE_ROWS) * table.verticalHeader().defaultSectionSize
        fixHeight(table, rows + table.horizontalHeader().sizeHint.height() + 2 * table.frameWidth)

    def _onTick(self, _: qt.QTableWidgetItem) -> None:
        ticks = ((entry.id, self.ui.table.item(row, 0).checkState()) for row, entry in enumerate(self._entries))
        self._module.logic.state.excluded = [name for name, tick in ticks if tick == qt.Qt.Unchecked]

    def _showOverlay(self) -> None:
        rows = self.ui.table.selectionModel().selectedRows()
        self.ui.overlay.visible = bool(rows)
        if rows:
            folder = self._entries[rows[0].row()].folder
            try:
                picture = qt.QPixmap(str(within(Path(self._module.logic.state.library), ATLASES, folder, OVERLAY)))
            except InputError as error:
                self.ui.overlay.hide()
                self._module.progress.say(str(error))
                return
            width = self.ui.table.width
            self.ui.overlay.setPixmap(picture.scaledToWidth(width, qt.Qt.SmoothTransformation))
            # A label's picture would otherwise keep the panel from getting narrower.
            self.ui.overlay.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)

    def _build(self) -> None:
        cases = askFolder("The folder that has a subfolder for each patient")
        if cases and (library := askFolder("An empty folder for the new library", str(Path(cases).parent))):
            self._module.logic.buildLibrary(cases, library, self._module.logic.state.samePatient)

    def _add(self) -> None:
        if name := qt.QInputDialog.getText(slicer.util.mainWindow(), "Add the inputs", "Name of the new atlas:"):
            self._module.logic.addToLibrary(name)


def showPath(editor: ctk.ctkPathLineEdit, path: str) -> None:
    """Show a path, unless the field holds an equivalent one that the user may still be typing."""
    if (editor.currentPath and str(Path(editor.currentPath).absolute())) != path:
        quietly(editor, editor.setCurrentPath, path)
