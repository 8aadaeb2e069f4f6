"""One patient: loading them, the stages, and masks from elsewhere."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sapct.channels import OF_A_PATIENT
from sapct.errors import InputError
from sapct.files.cases.folders import find_case
from sapct.findings import seed_name
from sapct.pipeline.graph import LAST_STAGE, STAGES, stages_until
from sapct.synthesis.methods import check_library
from SAPPseudoCTLib.job import Event, Job
from SAPPseudoCTLib.logic.base import Base, needed
from SAPPseudoCTLib.scene.loading import takeInputs
from SAPPseudoCTLib.scene.results import ensureSeeds, takeStep
from SAPPseudoCTLib.scene.segments import putMask, visibleSegments
from SAPPseudoCTLib.scene.state import MASKS, SCORE
from SAPPseudoCTLib.scene.tags import databaseFile
from SAPPseudoCTLib.scene.voxels import Node, Voxels

SAMPLE = "Phantom"
"""What the sample patient is called."""


class Runs(Base):
    def loadPatient(self, source: Path | str | Iterable[Path | str]) -> Job:
        """Begin a patient from their folder, or from the files of a DICOM study. Every channel is filled in."""
        if isinstance(source, Path | str):
            if not Path(source).is_dir():
                raise InputError(f"{source} is no folder.")
            label, job = (
                Path(source).name,
                self.engine.submit("Load the patient", "load", folder=str(Path(source).absolute())),
            )
        else:
            label, job = "patient", self.engine.submit("Load the patient", "load", files=list(map(str, source)))
        job.onStep = lambda event: takeInputs(self.state, event, label)
        return job

    def loadPetInSuv(self, volume: Node) -> Job:
        """Read a PET of the DICOM database again, in SUV, and make that the patient's PET."""
        state = self.state.pinned()
        job = self.engine.submit("Convert the PET to SUV", "load_pet", file=databaseFile(volume))
        job.onStep = lambda event: takeInputs(state, event)
        return job.then(lambda: state.input("pet").SetAndObserveTransformNodeID(volume.GetTransformNodeID()))

    def loadSampleData(self) -> Job:
        """A simulated patient and a library of five others. They are made on first use; nothing is downloaded."""

        def take() -> None:
            takeInputs(self.state, {"images": find_case(self.engine.sampleFolder / "patient").files}, SAMPLE)
            self.state.library = self.engine.sampleFolder / "library"

        return self.engine.makeSample().then(take)

    def generate(self, until: str = LAST_STAGE) -> Job:
        """Run the stages up to `until`. Those whose inputs and settings are unchanged are not computed again."""
        state, outbox = self.state, self._outbox()
        request: dict[str, Any] = {"inputs": self._files(outbox, (*OF_A_PATIENT, "bone_mask")), "seeds": state.seeds()}
        if "register" in stages_until(until) and state.method.needs:
            check_library(state.method, given=bool(state.library))
            self.engine.requireRegistration(state.settings, [state.method])
            exclude = [entry.id for entry in state.manifest().atlases if entry.id in state.excluded]
            request |= {"library": state.library, "exclude": exclude}
        known = [step for step, status in state.statuses().items() if status == "done" and not state.isOfBatch]
        # The engine knows a seed by its position in LPS, which Slicer does not show.
        seeds = {seed_name(at): f"“{label}”" for label, at in state.labelledSeeds()}
        job = self.engine.submit(
            "Generate" if until == LAST_STAGE else STAGES[until].title,
            "advance",
            outbox.names | seeds | {"lung_seeds: ": ""},
            until=until,
            method=state.method.name,
            settings=state.settings.as_dict(),
            known=known,
            **request,
        )
        return self._loading(job)

    def score(self) -> Job:
        """Align the reference CT to the MR, and measure the pseudo-CT against it."""
        state, outbox = self.state, self._outbox()
        files = {
            "ct": outbox.file("ct", needed(state.input("ct"), "Choose the reference CT.")),
            "pseudo_ct": outbox.file("pseudo_ct", self.pseudoCt()),
        }
        request = {"inputs": self._files(outbox, OF_A_PATIENT), "settings": state.settings.as_dict(), **files}
        return self._loading(self.engine.submit("Compare with the CT", SCORE, outbox.names, **request))

    def findings(self) -> list[dict[str, Any]]:
        """The last run's findings, each with its kind, message, and position in LPS or None."""
        return self.state.record().get("findings", [])

    def seeds(self) -> Node:
        """The markups node whose points choose the lungs."""
        return ensureSeeds(self.state)

    def useSegmentation(self, segmentation: Node, mask: str) -> None:
        """Take its visible segments as the "body", "lungs" or "bone" mask of the next run."""
        state = self.state
        mr = Voxels.ofVolume(needed(state.input("mr"), "Choose the in-phase MR."))
        grid = Voxels.ofVolume(state.output("uncorrected")) if state.output("uncorrected") else mr
        union = visibleSegments(segmentation, Voxels(grid.array, grid.toWorld()))
        node = putMask(state, mask if mask in MASKS else "bone_mask", union)
        if mask not in MASKS:
            node.GetDisplayNode().SetVisibility(False)
            state.setInput("bone_mask", node)

    def discardCorrection(self, step: str) -> None:
        """Discard the user's "body", "lungs" or "bone" mask, so that the engine finds it again."""
        self.state.removeOutput(step if step in MASKS else "bone_mask")

    def _loading(self, job: Job) -> Job:
        """Load the job's results as they arrive. Stage keys are taken now, so edits during the job make them stale."""
        state = self.state.pinned()
        signatures = state.signatures()

        def take(event: Event) -> None:
            if state.node.GetScene():
                takeStep(state, event, signatures[event["step"]])

        job.onStep = take
        return job
