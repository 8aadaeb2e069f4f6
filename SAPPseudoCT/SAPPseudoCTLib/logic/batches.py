"""Many patients: running a batch, and reviewing its patients one after another."""

from pathlib import Path

from sapct.files.origin import image_folder
from sapct.pipeline.graph import LAST_STAGE, STAGES
from sapct.settings import Settings
from sapct.synthesis.methods import check_library
from SAPPseudoCTLib.job import Event, Job
from SAPPseudoCTLib.logic.base import needed
from SAPPseudoCTLib.logic.exports import Exports
from SAPPseudoCTLib.scene.batch import REVIEWED, Batch
from SAPPseudoCTLib.scene.corrections import Corrections
from SAPPseudoCTLib.scene.loading import takeInputs
from SAPPseudoCTLib.scene.parameters import Parameters
from SAPPseudoCTLib.scene.results import takeStep
from SAPPseudoCTLib.scene.state import State
from SAPPseudoCTLib.scene.voxels import Voxels


class Batches(Exports):
    @property
    def batchFolders(self) -> tuple[str, str]:
        """The patients, and the folder of their results."""
        patients, out = Parameters(self.getParameterNode()).get("batch", ["", ""])
        return patients, out

    @batchFolders.setter
    def batchFolders(self, folders: tuple[Path | str, Path | str]) -> None:
        Parameters(self.getParameterNode()).set("batch", [one and str(Path(one).absolute()) for one in folders])

    def batch(self) -> Batch:
        return Batch(Path(needed(self.batchFolders[1], "Choose the batch's results folder.")))

    def runBatch(self) -> Job:
        """Run every patient with the present library, method and settings. An interrupted batch goes on."""
        state, (patients, out) = self.state, self.batchFolders
        needed(patients and out, "Choose the patients' folder, and one for the results.")
        check_library(state.method, given=bool(state.library))
        self.engine.requireRegistration(state.settings, [state.method])
        options = [f"--out={out}", f"--method={state.method.name}", self.engine.settingsOption(state.settings)]
        options += [f"--library={state.library}"] * bool(state.library and state.method.needs)
        return self.engine.command("Batch", "batch", patients, *options)

    def batchPatient(self, state: State | None = None) -> str | None:
        """The patient's name in the present batch, if they were opened from it."""
        origin = (state or self.state).get("batched", {})
        return origin["id"] if origin.get("folder") == self.batchFolders[1] else None

    def openFromBatch(self, name: str) -> Job | None:
        """Make one of its patients current, with their results. There is no job if they are in the scene already."""
        if loaded := next((one for one in self.state.patients() if self.batchPatient(one) == name), None):
            loaded.activate()
            return None
        batch, before = self.batch(), self.state.pinned()
        patients = needed(self.batchFolders[0], "Choose the patients' folder that the batch was run on.")
        job = self.engine.submit(
            "Open the patient", "open", result=str(batch.result(name)), patients=patients, name=name
        )

        def take(event: Event) -> None:
            if event["step"] == "load":
                takeInputs(self.state, event, name)
            else:
                self._takeBatched(batch, name, event)

        job.onStep = take
        return job.then(lambda: before.remove() if self._isFiled(before) else None)

    def saveReview(self) -> Job:
        """Write a batch patient's results as they now stand into `reviewed` in their folder."""
        state, batch = self.state.pinned(), self.batch()
        name, filed = needed(self.batchPatient(), "This patient is not of the batch."), self._filing(state)
        job = self.saveResults(batch.result(name) / REVIEWED, overwrite=True).then(batch.writeReviewTable)
        return job.then(lambda: state.update("batched", "filed", filed))

    def _takeBatched(self, batch: Batch, name: str, event: Event) -> None:
        state, record, reviewed = self.state, event["record"], batch.reviewed(name)
        state.method, state.settings = record["method"], Settings().changed(record["settings"])
        takeStep(state, event, "")
        state.set("done", {step: key for step, key in state.signatures().items() if step in STAGES})
        state.set("batched", {"folder": str(batch.folder), "id": name, "mark": {"batch_run": record["fingerprint"]}})
        if reviewed and reviewed["fingerprint"] != record["fingerprint"]:
            state.set("notes", [f"This is the batch's own result. Another was reviewed, and is in “{REVIEWED}”."])
            reviewed = {}
        labels = image_folder(batch.result(name) / REVIEWED, reviewed) / "corrections.nii.gz"
        if reviewed and labels.is_file():
            self.corrections.load(Voxels.read(labels))
        state.review = reviewed.get("review", {})
        state.update("batched", "filed", self._filing(state))

    def _filing(self, state: State) -> list[object]:
        return [state.resultStamp(), state.review]

    def _isFiled(self, state: State) -> bool:
        """Whether the batch's folder has all of this patient, who would only fill the memory."""
        Corrections(state).absorbEdits()
        return state.get("batched", {}).get("filed") == self._filing(state) and state.statuses()[LAST_STAGE] == "done"
