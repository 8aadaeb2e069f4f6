"""Whose turn it is, loading a patient, and their images."""

from functools import partial

import qt
import slicer

from sapct.channels import CHANNELS
from sapct.errors import InputError
from SAPPseudoCTLib.dialogs import askFolder, nodeSelector, quietly
from SAPPseudoCTLib.form import Form
from SAPPseudoCTLib.moduleWidget import ModuleWidget
from SAPPseudoCTLib.scene.state import INPUTS, State
from SAPPseudoCTLib.scene.tags import databaseFile, tagsOf
from SAPPseudoCTLib.scene.voxels import Node


class InputsPanel:
    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self._module, self._patients = module, list[State]()
        form = self.ui = Form(parent)
        form.row(
            "Load patient:",
            folderButton=form.button("Folder…", "A patient's DICOM files, or images named mr, water, fat, pet and ct."),
            databaseButton=form.button("DICOM database…", "A study that Slicer's DICOM module has imported."),
        )
        form.row("Patient:", patient=form.choice((), "Each has inputs, seeds, corrections and results of their own."))
        form.row(f"{CHANNELS['mr'].title}:", mr=self._selector("mr"))
        form.row("", recognised=form.text())
        self.optionalBox = form.group("Optional images")
        optional = Form(self.optionalBox)
        for role in INPUTS[1:]:
            optional.row(f"{CHANNELS[role].title}:", **{role: self._selector(role)})
        optional.row("", samePatient=qt.QCheckBox("One person, although the DICOM tags differ"))
        vars(form).update({name: getattr(optional, name) for name in (*INPUTS[1:], "samePatient")})
        form.samePatient.toolTip = "For series that were pseudonymised apart."
        sample = "A simulated patient and a library of five others. They are computed on first use."
        form.row("", sampleButton=form.button("Load sample data", sample))
        form.databaseButton.visible = hasattr(slicer.modules, "dicom")
        form.samePatient.connect("toggled(bool)", lambda isSame: setattr(module.logic.state, "samePatient", isSame))
        form.patient.connect("activated(int)", lambda row: module.attempt(self._patients[row].activate))
        module.onClick(form.folderButton, self._fromFolder, needsEngine=True)
        module.onClick(form.databaseButton, self._fromDatabase, needsEngine=True)
        module.onClick(form.sampleButton, module.logic.loadSampleData, needsEngine=True)

    def refresh(self) -> None:
        state, ui = self._module.logic.state, self.ui
        for role in INPUTS:
            # It would report this as the user's choice, and a scene that is being loaded would lose its views.
            quietly(getattr(ui, role), getattr(ui, role).setCurrentNode, state.input(role))
        quietly(ui.samePatient, ui.samePatient.setChecked, state.samePatient)
        self._patients = state.patients()
        if (names := [one.name for one in self._patients]) != [ui.patient.itemText(n) for n in range(ui.patient.count)]:
            ui.patient.clear()
            ui.patient.addItems(names)
        ui.patient.currentIndex = names.index(state.name) if state.name in names else -1
        chosen = [CHANNELS[role].title for role in INPUTS[1:] if state.input(role)]
        self.optionalBox.title = f"Optional images ({len(chosen)} chosen)" if chosen else "Optional images"
        ui.recognised.text = " ".join([*_recognised(state, chosen), *state.get("notes", [])])
        ui.recognised.visible = bool(ui.recognised.text)
        ui.folderButton.enabled = ui.databaseButton.enabled = ui.sampleButton.enabled = not self._module.engine.busy

    def _selector(self, role: str) -> qt.QWidget:
        text = CHANNELS[role].help
        selector = nodeSelector("vtkMRMLScalarVolumeNode", f"{text[0].upper()}{text[1:]}.")
        # Only the user's own choice: a selector also changes by itself when its node leaves the scene.
        selector.connect(
            "nodeActivated(vtkMRMLNode*)", lambda node: self._module.attempt(partial(self._choose, role, node))
        )
        return selector

    def _choose(self, role: str, volume: Node) -> None:
        module = self._module
        if role != "mr" and volume and not module.mayBorrow(volume):
            return
        module.logic.state.setInput(role, volume)
        if role == "pet" and volume and databaseFile(volume) and tagsOf(volume).get("modality") == "PT":
            module.start(lambda: module.logic.loadPetInSuv(volume))

    def _fromFolder(self) -> None:
        if folder := askFolder("The patient's folder"):
            self._module.logic.loadPatient(folder)

    def _fromDatabase(self) -> None:
        database, studies = slicer.dicomDatabase, dict[str, list[str]]()
        for patient in database.patients() if database.isOpen else ():
            whose = " ".join(database.fieldForPatient(field, patient) for field in ("PatientID", "PatientsName"))
            for study in database.studiesForPatient(patient):
                series = database.seriesForStudy(study)
                if "MR" in (database.fieldForSeries("Modality", one) for one in series):
                    what = " ".join(database.fieldForStudy(field, study) for field in ("StudyDate", "StudyDescription"))
                    studies[f"{len(studies) + 1}. {whose}: {what}"] = series
        if not studies:
            raise InputError("Slicer's DICOM database has no study with an MR.")
        dialog = qt.QInputDialog(slicer.util.mainWindow())
        dialog.setWindowTitle("Load patient")
        dialog.setLabelText("Study:")
        dialog.setComboBoxItems(list(studies))
        if dialog.exec_():
            files = [file for one in studies[dialog.textValue()] for file in database.filesForSeries(one)]
            self._module.logic.loadPatient(files)


def _recognised(state: State, chosen: list[str]) -> list[str]:
    if not (mr := state.input("mr")) or not mr.GetImageData():
        return []
    tags, size = tagsOf(mr), " × ".join(map(str, mr.GetImageData().GetDimensions()))
    whose = ", ".join(filter(None, (tags.get(name, "") for name in ("patient_name", "patient_id", "study_date"))))
    also = [*chosen, *["the scanner's μ-map"] * bool(state.dicom("mumap"))]
    return [
        f"{whose.replace('^', ' ')}." * bool(whose),
        f"MR of {size} voxels{'; also ' * bool(also)}{', '.join(also)}.",
    ]
