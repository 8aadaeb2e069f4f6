"""Writing the results for other software, and the corrected PET."""

from pathlib import Path

import qt
import slicer

from sapct.files.formats import image_extension
from SAPPseudoCTLib import showing
from SAPPseudoCTLib.dialogs import askFolder, confirmed, nodeSelector, quietly, showPath
from SAPPseudoCTLib.form import Form
from SAPPseudoCTLib.logic import Logic
from SAPPseudoCTLib.logic.base import needed
from SAPPseudoCTLib.moduleWidget import ModuleWidget

_CT, _TEMPLATE, _FOLDER = "Pseudo-CT as DICOM", "μ-map as the scanner's DICOM", "All results, with the report"
_FILES = {"μ-map as NIfTI": ".nii.gz", "μ-map as NRRD": ".nrrd", "μ-map as STIR Interfile": ".hv"}
_STALE = "This result is stale: an input, a mask or a setting has changed since it was made.\n\nUse it all the same?"
_REJECTED = "This result {}\n\nUse it all the same, marked as rejected?"
_NAMELESS = (
    "The MR was not loaded from DICOM, so this series would have no patient and no study. "
    "To give it those, choose the MR's DICOM folder.\n\nExport it without a name?"
)
_OWN_MUMAP = "The scanner's own μ-map of this patient: its folder, or one of its files."


def cleared(logic: Logic) -> dict[str, bool] | None:
    """Ask about a stale or rejected result. Returns what the user allows, or None if they decline."""
    if logic.isStale and not confirmed(_STALE):
        return None
    failed, review = logic.verdict().get("overall") == "fail", logic.state.review
    why = "\n\n".join(["failed its checks:", *logic.verdict()["reasons"]]) if failed else ""
    if logic.isRejected and not confirmed(_REJECTED.format(why or f"was rejected by {review['name']}.")):
        return None
    return {"allowStale": logic.isStale, "allowRejected": logic.isRejected}


class ExportPanel:
    """What is chosen here belongs to the patient, so none of it can reach the next one's files."""

    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self._module = module
        form = self.ui = Form(parent)
        volume = "vtkMRMLScalarVolumeNode"
        form.row("What:", kind=form.choice((_CT, *_FILES, _TEMPLATE, _FOLDER), "The image and its format."))
        form.row("MR's DICOM:", mr=form.path("For the patient and the study, if the MR was not loaded from DICOM."))
        form.row("Template:", mumap=form.path(_OWN_MUMAP))
        form.row("On the grid of:", pet=nodeSelector(volume, "With None the μ-map keeps its own grid."))
        form.row("Smoothing:", smoothing=form.number((0, 99), 0, "mm", decimals=1))
        form.row("Couch and coils:", hardware=nodeSelector(volume, "A μ-map of the hardware, in cm⁻¹, to add."))
        form.row("", exportButton=form.button("Export…", "Choose where to write it."))
        form.smoothing.toolTip = "The full width at half maximum of a Gaussian; 0 is none."
        form.smoothing.connect("valueChanged(double)", lambda mm: module.logic.state.set("smoothing", mm))
        form.kind.connect("currentIndexChanged(int)", module.refreshSoon)
        for role in ("mr", "mumap"):
            keepPath(getattr(form, role), role, module)
        for role in ("pet", "hardware"):
            choose = lambda node, role=role: module.attempt(lambda: self._choose(role, node))  # noqa: E731
            getattr(form, role).connect("nodeActivated(vtkMRMLNode*)", choose)
        module.onClick(form.exportButton, self._export, needsEngine=True)

    def refresh(self) -> None:
        ui, kind, state = self.ui, self.ui.kind.currentText, self._module.logic.state
        for role in ("mr", "mumap"):
            showPath(getattr(ui, role), state.dicom(role))
        for role in ("pet", "hardware"):
            quietly(getattr(ui, role), getattr(ui, role).setCurrentNode, state.forExport(role))
        isMumap = kind in (*_FILES, _TEMPLATE)
        ui.show(mr=kind == _CT, mumap=kind == _TEMPLATE, pet=kind in _FILES, smoothing=isMumap, hardware=isMumap)
        ui.exportButton.enabled = bool(state.output("bone")) and not self._module.engine.busy

    def turn(self) -> None:
        quietly(self.ui.smoothing, self.ui.smoothing.setValue, self._module.logic.state.get("smoothing", 0))

    def _choose(self, role: str, volume: object) -> None:
        if role == "hardware" or not volume or self._module.mayBorrow(volume):
            self._module.logic.state.setForExport(role, volume)

    def _export(self) -> None:
        logic, kind = self._module.logic, self.ui.kind.currentText
        state = logic.state
        if (allowed := cleared(logic)) is None:
            return
        options = {"smoothMm": self.ui.smoothing.value, "hardware": state.forExport("hardware"), **allowed}
        if kind in _FILES:
            if path := _askFile(_FILES[kind]):
                logic.exportMumap(path, pet=state.forExport("pet"), overwrite=True, **options)
        elif kind == _FOLDER:
            if folder := askFolder("An empty folder for the results"):
                logic.saveResults(folder)
        elif kind == _TEMPLATE:
            template = needed(state.dicom("mumap"), "Choose the scanner's own μ-map of this patient as the template.")
            if folder := askFolder("An empty folder for the DICOM files"):
                logic.exportMumap(folder, template=template, **options)
        elif (state.dicom("mr") or not logic.isNameless or confirmed(_NAMELESS)) and (
            folder := askFolder("An empty folder for the DICOM files")
        ):
            logic.exportCt(folder, state.dicom("mr"), **allowed)


class CorrectedPetPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self._module = module
        form = self.ui = Form(parent)
        form.row("PET's own μ-map:", mumap=form.path(f"{_OWN_MUMAP} Without it, one of fat and water stands in."))
        form.row("Time of flight:", tof=form.number((-1, 2000), -1, "ps"))
        form.tof.specialValueText, form.tof.toolTip = "by the DICOM tags", "The timing resolution; 0 for none."
        form.row(
            "",
            runButton=form.button("Correct the PET", "Show the PET that this μ-map would have made."),
            saveButton=form.button("Save as DICOM…", "Write it as a series of the PET's own study."),
        )
        form.row("", change=form.text())
        keepPath(form.mumap, "mumap", module)
        module.onClick(form.runButton, self._run, needsEngine=True)
        module.onClick(form.saveButton, lambda: self._run(toFolder=True), needsEngine=True)

    def refresh(self) -> None:
        state, ui = self._module.logic.state, self.ui
        showPath(ui.mumap, state.dicom("mumap"))
        ui.runButton.enabled = bool(state.output("mumap") and state.input("pet")) and not self._module.engine.busy
        ui.saveButton.enabled = ui.runButton.enabled and bool(state.dicom("pet"))
        change = state.facts("corrected_pet").get("change") if state.output("corrected_pet") else None
        ui.change.visible = bool(change)
        if change and self._module.logic.correctedPetIsStale:
            ui.change.text = "The corrected PET is stale: the PET or its own μ-map has changed since."
        elif change:
            rows = (row for row in change["rows"] if row["change_percent"] is not None)
            changes = ", ".join(f"{row['region'].replace('_', ' ')} {row['change_percent']:+z.1f} %" for row in rows)
            ui.change.text = " ".join([f"Mean uptake: {changes}.", *(one["message"] for one in change["findings"])])

    def turn(self) -> None:
        self.ui.tof.value = self.ui.tof.minimum

    def _run(self, toFolder: bool = False) -> None:
        logic, tof = self._module.logic, self.ui.tof.value
        if (allowed := cleared(logic)) is None:
            return
        options = {"tofPs": tof if tof >= 0 else None, **allowed}
        if not toFolder:
            self._module.thenShow(logic.correctPet(**options), showing.showCorrectedPet)
        elif folder := askFolder("An empty folder for the DICOM files"):
            job = logic.correctPet(folder, **options)
            job.then(lambda: job.notes.append(f"Wrote {folder}"))


def keepPath(editor: qt.QWidget, role: str, module: ModuleWidget) -> None:
    editor.connect("currentPathChanged(QString)", lambda path: module.logic.state.setDicom(role, path))


def _askFile(extension: str) -> str:
    """Without a filter, since Qt would put its suffix in place of the last part of `.nii.gz`."""
    path = qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), "Export the μ-map", f"mumap{extension}")
    if not path or image_extension(Path(path)) or path.lower().endswith(".hv"):
        return path
    isFree = not Path(path + extension).exists()
    return path + extension if isFree or confirmed(f"{path}{extension} exists. Replace it?") else ""
