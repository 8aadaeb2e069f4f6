"""Choosing, building and looking through an atlas library."""

from pathlib import Path

import ctk
import qt
import slicer

from sapct.errors import InputError
from sapct.library.manifest import MANIFEST, Entry
from SAPPseudoCTLib.dialogs import UI, askFolder, asRows, confirmed, fixHeight, loadPanel, quietly, showPath
from SAPPseudoCTLib.interpreter import remembered
from SAPPseudoCTLib.logic.runs import SAMPLE
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.panels.settingsForm import SettingsForm
from SAPPseudoCTLib.showing import showAtlas
from SAPPseudoCTLib.views import ATLAS_VIEWS

_VISIBLE_ROWS = 6


class LibraryPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self.ui, self._module = loadPanel(UI / "SAPPseudoCTLibrary.ui", parent), module
        self._entries: list[Entry] = []
        table = self.ui.table
        asRows(table, "Atlas", "Alignment", "Lungs", "In reports")
        table.connect("itemChanged(QTableWidgetItem*)", self._onTick)
        table.connect("itemSelectionChanged()", lambda: module.attempt(self._show))
        module.onClick(self.ui.removeButton, self._remove, needsEngine=True)
        self.ui.folder.connect("currentPathChanged(QString)", lambda path: setattr(module.logic.state, "library", path))
        module.onClick(self.ui.buildButton, self._build, needsEngine=True)
        module.onClick(self.ui.addButton, self._add, needsEngine=True)
        module.onClick(self.ui.trainButton, module.logic.trainLibrary, needsEngine=True)
        box = ctk.ctkCollapsibleGroupBox()
        box.title, box.collapsed = "Settings of a new library", True
        box.setLayout(qt.QVBoxLayout())
        parent.layout().addWidget(box)
        self.samePatient = qt.QCheckBox("One person in each folder, although the DICOM tags differ")
        box.layout().addWidget(self.samePatient)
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
            if entries and not Path(state.library).is_relative_to(self._module.engine.sampleFolder):
                remembered("Library", state.library)
        for row, entry in enumerate(entries):
            tick = qt.Qt.Unchecked if entry.id in state.excluded else qt.Qt.Checked
            quietly(ui.table, ui.table.item(row, 0).setCheckState, tick)
        ui.table.visible = bool(entries)
        ui.buildButton.enabled = ui.addButton.enabled = not self._module.engine.busy
        ui.trainButton.enabled = bool(entries) and not self._module.engine.busy
        ui.removeButton.enabled = bool(self._chosen()) and not self._module.engine.busy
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

    def turn(self) -> None:
        state = self._module.logic.state
        sample = self._module.engine.sampleFolder
        # Phantoms are no atlases for the next patient.
        isNew = not state.outputRoles() and state.get("label") != SAMPLE
        if isNew and (not state.library or Path(state.library).is_relative_to(sample)):
            state.library = remembered("Library")

    def _chosen(self) -> Entry | None:
        rows = self.ui.table.selectionModel().selectedRows()
        return self._entries[rows[0].row()] if rows else None

    def _show(self) -> None:
        if entry := self._chosen():
            with slicer.util.WaitCursor():
                showAtlas(*self._module.logic.openAtlas(entry.id))

    def _remove(self) -> None:
        if (entry := self._chosen()) and confirmed(f"Delete the atlas “{entry.id}” from the library, for good?"):
            ATLAS_VIEWS.clear()
            self._module.logic.removeFromLibrary(entry.id)

    def _build(self) -> None:
        cases = askFolder("The folder that has a subfolder for each patient")
        if cases and (library := askFolder("An empty folder for the new library", str(Path(cases).parent))):
            self._module.logic.buildLibrary(cases, library, self.samePatient.checked)
            self.samePatient.checked = False

    def _add(self) -> None:
        if name := qt.QInputDialog.getText(slicer.util.mainWindow(), "Add the inputs", "Name of the new atlas:"):
            self._module.logic.addToLibrary(name)
