"""Writing the pseudo-CT and the μ-map for other software."""

import qt
import slicer

from SAPPseudoCTLib.dialogs import UI, askFolder, confirmed, loadPanel
from SAPPseudoCTLib.moduleWidget import ModuleWidget

_CT, _FILE, _TEMPLATE = range(3)
_KINDS = {
    _CT: (
        "Pseudo-CT as DICOM",
        "Optional: the MR's DICOM files, for the patient, the study and the frame of reference.",
    ),
    _FILE: ("μ-map as NIfTI, NRRD or STIR Interfile", ""),
    _TEMPLATE: ("μ-map as the scanner's DICOM", "The scanner's own μ-map series of this patient, as the template."),
}
_REJECTED = "This result failed its checks:\n\n{}\n\nExport it all the same, marked as rejected?"
_FILTERS = "NIfTI (*.nii.gz *.nii);;NRRD (*.nrrd);;STIR Interfile (*.hv)"


class ExportPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self.ui, self._module = loadPanel(UI / "SAPPseudoCTExport.ui", parent), module
        self.ui.kind.addItems([title for title, _ in _KINDS.values()])
        self.ui.kind.connect("currentIndexChanged(int)", module.refreshSoon)
        self._folderIsFor: object = None
        module.onClick(self.ui.exportButton, self._export, needsEngine=True)

    def refresh(self) -> None:
        ui, kind, state = self.ui, self.ui.kind.currentIndex, self._module.logic.state
        if (state.input("mr"), kind) != self._folderIsFor:
            # One patient's DICOM files must not lend their name to the next patient's export.
            self._folderIsFor, ui.dicom.currentPath = (state.input("mr"), kind), ""
        ui.dicomRow.visible, ui.gridRow.visible, ui.mumapRows.visible = kind != _FILE, kind == _FILE, kind != _CT
        ui.dicom.toolTip = _KINDS[kind][1]
        ui.exportButton.enabled = bool(state.output("pseudo_ct")) and not self._module.engine.busy

    def _export(self) -> None:
        ui, logic, kind = self.ui, self._module.logic, self.ui.kind.currentIndex
        rejected = logic.verdict().get("overall") == "fail"
        if rejected and not confirmed(_REJECTED.format("\n".join(logic.verdict()["reasons"]))):
            return
        options = {"smoothMm": ui.smoothing.value, "hardware": ui.hardware.currentNode(), "allowRejected": rejected}
        if kind == _FILE:
            if path := qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), "Export", "mumap.nii.gz", _FILTERS):
                logic.exportMumap(path, pet=ui.pet.currentNode(), overwrite=True, **options)
        elif kind == _TEMPLATE and not ui.dicom.currentPath:
            self._module.progress.say("Choose the DICOM folder of the scanner's own μ-map of this patient.")
        elif folder := askFolder("An empty folder for the DICOM files"):
            if kind == _CT:
                logic.exportCt(folder, ui.dicom.currentPath, rejected)
            else:
                logic.exportMumap(folder, template=ui.dicom.currentPath, **options)
