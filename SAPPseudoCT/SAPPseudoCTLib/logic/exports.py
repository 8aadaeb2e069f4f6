"""What leaves the scene: the report with its review, the images, and the corrected PET."""

from datetime import date
from pathlib import Path

from sapct.errors import InputError
from sapct.files.origin import has_failed
from sapct.pipeline.graph import LAST_STAGE
from SAPPseudoCTLib.job import Event, Job
from SAPPseudoCTLib.logic.base import Base, needed, option
from SAPPseudoCTLib.scene.results import putReport, takeStep
from SAPPseudoCTLib.scene.tags import markResult, tagsOf
from SAPPseudoCTLib.scene.voxels import Node

DECISIONS = ("accepted", "rejected")
_REPORT = "report.html"


class Exports(Base):
    def review(self, decision: str, name: str, note: str = "") -> None:
        """Record that the images as they are now were "accepted" or "rejected"; with "", take that back."""
        self.corrections.absorbEdits()
        needed(self.verdict(), "Press Generate first.")
        if decision and decision not in DECISIONS:
            raise InputError(f"A decision is 'accepted', 'rejected' or empty, not {decision!r}.")
        if decision and not name.strip():
            raise InputError("Type your name first.")
        review = {"decision": decision, "name": name.strip(), "date": date.today().isoformat(), "note": note.strip()}
        self.state.review = review if decision else {}

    @property
    def reportIsCurrent(self) -> bool:
        """Whether it has the corrections and the review. A result of release 0.1.0 keeps the report that it has."""
        state = self.state
        self.corrections.absorbEdits()
        return not self.verdict() or state.get("reported") == [state.resultStamp(), state.review]

    def saveResults(self, folder: Path | str = "", overwrite: bool = False) -> Job:
        """Write a folder as `sapct run` does, with the corrections and the review, and renew the scene's report."""
        state, outbox = self.state.pinned(), self._outbox()
        out, shown = Path(folder or self.engine.folder / "revised").absolute(), (state.review, state.resultStamp())
        request = self._result(outbox) | {"out": str(out), "overwrite": overwrite or not folder}
        job = self.engine.submit("Write the report", "revise", outbox.names, **request)
        return job.then(lambda: putReport(state, out / _REPORT, *shown))

    def reportFile(self) -> Path:
        """The report, as a temporary file. If it lacks a correction or the review, this waits for a new one."""
        if not self.reportIsCurrent:
            self.saveResults().wait()
        path = self.engine.folder / _REPORT
        path.write_text(needed(self.state.output("report"), "Generate first.").GetText(), encoding="utf-8")
        return path

    @property
    def isStale(self) -> bool:
        return self.state.statuses()[LAST_STAGE] != "done"

    @property
    def isRejected(self) -> bool:
        """By its checks, or by its reviewer."""
        self.corrections.absorbEdits()
        return has_failed(self.state.record())

    @property
    def isNameless(self) -> bool:
        """Whether the pseudo-CT's DICOM would have no patient."""
        return not tagsOf(self.pseudoCt()).get("study")

    def exportCt(
        self, folder: Path | str, dicomMr: Path | str = "", allowRejected: bool = False, allowStale: bool = False
    ) -> Job:
        """A DICOM CT series in a new or empty folder, with the patient and study of the MR, or of `dicomMr`."""
        outbox, rejected = self._outbox(), self._cleared(allowRejected, allowStale)
        arguments = [outbox.file("pseudo_ct", self.pseudoCt()), Path(folder).absolute(), *option("mr", dicomMr)]
        return self.engine.command("Export the pseudo-CT", "export", "ct", *arguments, *rejected, names=outbox.names)

    def exportMumap(
        self,
        out: Path | str,
        pet: Node = None,
        template: Path | str = "",
        smoothMm: float = 0.0,
        hardware: Node = None,
        overwrite: bool = False,
        allowRejected: bool = False,
        allowStale: bool = False,
    ) -> Job:
        """Write the μ-map as a file, on the grid of `pet` if given, or as DICOM like the scanner's `template`."""
        outbox, rejected = self._outbox(), self._cleared(allowRejected, allowStale)
        if Path(out).suffix.lower() == ".hv" and not pet:
            raise InputError("For Interfile, choose the PET's grid: STIR has to know where the scanner's axis lies.")
        arguments = [outbox.file("mumap", self.state.output("mumap")), Path(out).absolute(), f"--smooth={smoothMm}"]
        arguments += option("template", template) + ["--overwrite"] * overwrite + rejected
        arguments += ["--same-patient"] * self._isVouchedFor(pet, template)
        for name, volume in {"pet": pet, "hardware": hardware}.items():
            arguments += option(name, outbox.file(f"export-{name}", volume) if volume else "")
        return self.engine.command("Export the μ-map", "export", "mumap", *arguments, names=outbox.names)

    def correctPet(
        self,
        folder: Path | str = "",
        oldMumap: Path | str = "",
        tofPs: float | None = None,
        allowRejected: bool = False,
        allowStale: bool = False,
    ) -> Job:
        """The PET that this μ-map would have made: the output "corrected_pet" or, with `folder`, a DICOM series."""
        state, outbox = self.state.pinned(), self._outbox()
        self._cleared(allowRejected, allowStale)
        pet = needed(state.input("pet"), "Choose the patient's PET, under “Optional images”.")
        if folder and not state.dicom("pet"):
            raise InputError("A DICOM PET can be written only for a PET that “Load patient” read from DICOM.")
        oldMumap = str(Path(oldMumap).absolute()) if oldMumap else state.dicom("mumap")
        sources = state.petSources()
        request = self._result(outbox) | {
            "pet": state.dicom("pet") or outbox.file("pet", pet),
            "out": folder and str(Path(folder).absolute()),
            "old_mumap": oldMumap or None,
            "settings": state.settings.as_dict(),
        }
        options = {"tof": tofPs, "same_patient": self._isVouchedFor(pet, oldMumap), "allow_rejected": allowRejected}
        job = self.engine.submit("Correct the PET", "correct_pet", outbox.names, **request, **options)

        def take(event: Event) -> None:
            # A stroke meanwhile would make it the PET of another μ-map.
            if event["images"] and state.node.GetScene() and state.resultStamp() == sources[0]:
                takeStep(state, event, "")
                state.set("petSources", sources)

        job.onStep = take
        return job

    @property
    def correctedPetIsStale(self) -> bool:
        """Whether the PET, its own μ-map or the result has changed since."""
        return self.state.get("petSources") != self.state.petSources()

    def _isVouchedFor(self, pet: Node, mumap: Path | str) -> bool:
        """“One person” speaks only of the images that were chosen when it was ticked."""
        state = self.state
        isChosen = not mumap or str(Path(mumap).absolute()) == state.dicom("mumap")
        return state.samePatient and isChosen and pet in (None, state.input("pet"), state.forExport("pet"))

    def _cleared(self, allowRejected: bool, allowStale: bool) -> list[str]:
        """Raise unless the result may leave the scene. Returns the engine's option for a rejected one."""
        state = self.state
        needed(state.output("pseudo_ct") and state.output("mumap"), "Generate a pseudo-CT first.")
        if self.isStale and not allowStale:
            raise InputError("This result is stale. Generate it again, or pass allowStale=True.")
        if self.isRejected and not allowRejected:
            raise InputError(
                "This result failed its checks, or was rejected. To export it marked so, pass allowRejected=True."
            )
        for role in ("pseudo_ct", "mumap"):
            markResult(state.output(role), state.record())
        return ["--allow-rejected"] * allowRejected
