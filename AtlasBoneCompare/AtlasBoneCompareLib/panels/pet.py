"""What each method's μ-map does to a PET."""

from pathlib import Path

import qt
import slicer

from AtlasBoneCompareLib.panels.metrics import UI, prepareTable
from AtlasBoneCompareLib.scene.study import REPORT
from AtlasBoneCompareLib.showing import showBias
from sapct.errors import InputError
from SAPPseudoCTLib.dialogs import fixHeight, loadPanel, openInBrowser, rowHeight
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.panels.settingsForm import SettingsForm
from SAPPseudoCTLib.scene.voxels import Node

_MODES = ("Simulated, for the chosen patient", "My own reconstructions")


class PetPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self.ui, self._module, logic = loadPanel(UI / "AtlasBoneComparePet.ui", parent), module, module.logic
        self._form = SettingsForm(self.ui.simulatedRows, module)
        self._listed: list[tuple[Node, str]] = []
        self.ui.mode.addItems(_MODES)
        for selector in (self.ui.ct, self.ui.reference):
            selector.connect("currentNodeChanged(vtkMRMLNode*)", lambda _: self.ui.samePatient.setChecked(False))
        self.ui.mode.connect("currentIndexChanged(int)", module.refreshSoon)
        fixHeight(self.ui.pets, 5 * rowHeight(self.ui.pets))
        module.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, module.refreshSoon)
        prepareTable(self.ui.table, self._showRow)
        module.onClick(self.ui.runButton, self._run, needsEngine=True)
        module.onClick(self.ui.reportButton, lambda: openInBrowser(Path(logic.state.get("bias")["folder"], REPORT)))

    def refresh(self) -> None:
        state, ui, isMeasured = self._module.logic.state, self.ui, bool(self.ui.mode.currentIndex)
        ui.measuredRows.visible, ui.simulatedRows.visible = isMeasured, not isMeasured
        self._form.show(["simulation"])
        self._listVolumes()
        table = state.output("bias_table")
        if ui.table.mrmlTableNode() != table:
            ui.table.setMRMLTableNode(table)
        ui.table.visible = ui.note.visible = ui.reportButton.visible = bool(table)
        ui.note.text = state.get("bias", {}).get("note", "")
        ui.runButton.enabled = not self._module.engine.busy

    def _listVolumes(self) -> None:
        offered = map(self.ui.reference.nodeFromIndex, range(self.ui.reference.nodeCount()))
        volumes = [(node, node.GetName()) for node in offered]
        if volumes != self._listed:
            ticked = self._ticked()
            self._listed = volumes
            self.ui.pets.clear()
            for row, (node, name) in enumerate(volumes):
                self.ui.pets.addItem(name)
                self.ui.pets.item(row).setCheckState(qt.Qt.Checked if node in ticked else qt.Qt.Unchecked)

    def _ticked(self) -> list[Node]:
        rows = enumerate(self._listed)
        return [node for row, (node, _) in rows if self.ui.pets.item(row).checkState() == qt.Qt.Checked]

    def _run(self) -> None:
        logic, ui = self._module.logic, self.ui
        if ui.mode.currentIndex:
            pets = {node.GetName(): node for node in self._ticked()}
            if len(pets) < len(self._ticked()):
                raise InputError("Two of the PETs have the same name; rename one.")
            ct, reference, vois = (selector.currentNode() for selector in (ui.ct, ui.reference, ui.vois))
            job = logic.measurePetBias(ct, reference, pets, vois, ui.samePatient.checked)
        elif shown := logic.state.shown():
            job = logic.simulatePetBias(shown[0], ui.vois.currentNode())
        else:
            raise InputError("Click a patient in the table of metrics first.")
        # The notes stand beside the table.
        job.then(job.notes.clear).then(lambda: self._showRow(0))

    def _showRow(self, row: int) -> None:
        state = self._module.logic.state
        showBias(state, state.output("bias_table").GetCellText(row, 0))
