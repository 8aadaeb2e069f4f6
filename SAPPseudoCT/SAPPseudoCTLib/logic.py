"""SAPPseudoCT for scripts. Whatever needs the engine returns a `Job` at once; `wait()` on it to block."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from sapct.channels import CHANNELS, OF_A_CASE, OF_A_PATIENT, Content
from sapct.errors import InputError
from sapct.files.cases.folders import find_case
from sapct.findings import seed_name
from sapct.pipeline.graph import LAST_STAGE, STAGES, stages_until
from sapct.synthesis.methods import check_library
from sapct.version import __version__
from SAPPseudoCTLib.engine import sharedEngine
from SAPPseudoCTLib.interpreter import dataFolder
from SAPPseudoCTLib.job import Job
from SAPPseudoCTLib.scene.display import CT, Look, style
from SAPPseudoCTLib.scene.outbox import Outbox
from SAPPseudoCTLib.scene.results import ensureSeeds, takeStep
from SAPPseudoCTLib.scene.state import MASKS, SCORE, State
from SAPPseudoCTLib.scene.voxels import Node, Voxels

_SAMPLE_WINDOWS = {
    Content.SUV: Look("", (0, 6), colours="vtkMRMLColorTableNodeInvertedGrey"),
    Content.CT: CT,
}


def sampleFolder() -> Path:
    return dataFolder() / f"sample-{__version__}"


def makeSample() -> Job:
    return sharedEngine().submit("Make the sample data", "demo", out=str(sampleFolder()))


class SAPPseudoCTLogic(ScriptedLoadableModuleLogic):
    def __init__(self) -> None:
        super().__init__()
        self.engine = sharedEngine()

    @property
    def state(self) -> State:
        """The inputs, library, method, settings and output nodes."""
        return State(self.getParameterNode())

    def generate(self, until: str = LAST_STAGE) -> Job:
        """Run the stages up to `until`. Those whose inputs and settings are unchanged are not computed again."""
        state, outbox = self.state, self._outbox()
        request: dict[str, Any] = {"inputs": self._patientFiles(outbox), "seeds": state.seeds()}
        if "register" in stages_until(until) and state.method.needs:
            check_library(state.method, given=bool(state.library))
            self.engine.requireRegistration(state.settings, [state.method])
            exclude = [entry.id for entry in state.manifest().atlases if entry.id in state.excluded]
            request |= {"library": state.library, "exclude": exclude}
        known = [step for step, status in state.statuses().items() if status == "done"]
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
            "ct": outbox.file("ct", _needed(state.input("ct"), "Choose the reference CT.")),
            "pseudo_ct": outbox.file("pseudo_ct", self.pseudoCt()),
        }
        request = {"inputs": self._patientFiles(outbox), "settings": state.settings.as_dict(), **files}
        return self._loading(self.engine.submit("Compare with the CT", SCORE, outbox.names, **request))

    def pseudoCt(self) -> Node:
        return _needed(self.state.output("pseudo_ct"), "Generate a pseudo-CT first.")

    def findings(self) -> list[dict[str, Any]]:
        """The last run's findings, each with its kind, message, and position in LPS or None."""
        return self.state.facts(LAST_STAGE).get("record", {}).get("findings", [])

    def verdict(self) -> dict[str, Any]:
        """The last run's verdict, as in `run.json`; empty if there is none. A failed run's images are not exported."""
        return self.state.facts(LAST_STAGE).get("record", {}).get("verdict", {})

    def seeds(self) -> Node:
        """The markups node whose points choose the lungs."""
        return ensureSeeds(self.state)

    def discardCorrection(self, step: str) -> None:
        """Discard manual edits of the "body" or "lungs" mask, so that the engine segments it again."""
        self.state.removeOutput(step)

    def reportFile(self) -> Path:
        """The last run's report, as a temporary file."""
        path = self.engine.folder / "report.html"
        path.write_text(_needed(self.state.output("report"), "Generate first.").GetText(), encoding="utf-8")
        return path

    def exportCt(self, folder: Path | str, dicomMr: Path | str = "", allowRejected: bool = False) -> Job:
        """A DICOM CT series in a new or empty folder, with the patient and study of the MR's DICOM files if given."""
        outbox = self._outbox()
        arguments = [outbox.file("pseudo_ct", self.pseudoCt()), Path(folder).absolute(), *_option("mr", dicomMr)]
        arguments += self._rejectedOption(allowRejected)
        return self.engine.command("Export the pseudo-CT", "export", "ct", *arguments, names=outbox.names)

    def exportMumap(
        self,
        out: Path | str,
        pet: Node = None,
        template: Path | str = "",
        smoothMm: float = 0.0,
        hardware: Node = None,
        overwrite: bool = False,
        allowRejected: bool = False,
    ) -> Job:
        """Write the μ-map as a file, on the grid of `pet` if given, or as DICOM like the scanner's `template`."""
        outbox, mumap = self._outbox(), _needed(self.state.output("mumap"), "Generate a μ-map first.")
        if Path(out).suffix.lower() == ".hv" and not pet:
            raise InputError("For Interfile, choose the PET's grid: STIR has to know where the scanner's axis lies.")
        arguments = [outbox.file("mumap", mumap), Path(out).absolute(), f"--smooth={smoothMm}"]
        arguments += _option("template", template) + ["--overwrite"] * overwrite + self._rejectedOption(allowRejected)
        for name, volume in {"pet": pet, "hardware": hardware}.items():
            arguments += _option(name, outbox.file(name, volume) if volume else "")
        return self.engine.command("Export the μ-map", "export", "mumap", *arguments, names=outbox.names)

    def buildLibrary(self, cases: Path | str, library: Path | str, samePatient: bool = False) -> Job:
        """Build a library from `cases`, which has a folder with `mr` and `ct` for each patient."""
        folders = Path(cases).absolute(), Path(library).absolute()
        settings = self.engine.settingsOption(self.state.settings)
        options = [settings, *["--same-patient"] * samePatient]
        job = self.engine.command("Build the library", "library", "build", *folders, *options)
        return job.then(lambda: setattr(self.state, "library", library))

    def trainLibrary(self) -> Job:
        """Train the library's network anew, with the setting `learning.effort`."""
        state = self.state
        state.manifest()
        if not (effort := state.settings.learning.effort):
            raise InputError("Set the effort above 0 first, under “Settings of a new library”.")
        return self.engine.command("Train the network", "library", "train", state.library, f"--effort={effort}")

    def addToLibrary(self, name: str) -> Job:
        """Make an atlas of the inputs, even of a CT without an MR. An empty or new folder becomes a library."""
        state, outbox = self.state, self._outbox()
        if not state.library or not name.strip():
            raise InputError("Choose the library's folder, and give the atlas a name.")
        _needed(state.input("ct"), "Choose the patient's CT as the reference CT.")
        files = self._files(outbox, OF_A_CASE) if state.input("mr") else {"ct": outbox.file("ct", state.input("ct"))}
        request = {"library": state.library, "inputs": files, "name": name.strip()}
        return self.engine.submit("Add the atlas", "add", outbox.names, settings=state.settings.as_dict(), **request)

    def loadSampleData(self) -> Job:
        """A simulated patient and a library of five others. They are made on first use; nothing is downloaded."""
        return makeSample().then(self._takeSample)

    def _rejectedOption(self, allowed: bool) -> list[str]:
        if self.verdict().get("overall") == "fail" and not allowed:
            raise InputError("This result failed its checks. To export it marked as rejected, pass allowRejected=True.")
        return ["--allow-rejected"] * allowed

    def _takeSample(self) -> None:
        state, case = self.state, find_case(sampleFolder() / "patient")
        for role in (role for role in CHANNELS if role in case.files):
            channel = CHANNELS[role]
            look = replace(_SAMPLE_WINDOWS.get(channel.content, Look("")), name=f"Phantom: {channel.title}")
            volume = state.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", state.scene.GenerateUniqueName(look.name))
            Voxels.read(case.files[role]).intoVolume(volume)
            style(volume, look)
            state.setInput(role, volume)
        state.library = sampleFolder() / "library"

    def _outbox(self) -> Outbox:
        outbox = self.engine.outbox()
        outbox.samePatient = self.state.samePatient
        return outbox

    def _files(self, outbox: Outbox, roles: Iterable[str]) -> dict[str, str]:
        state = self.state
        _needed(state.input("mr"), "Choose the in-phase MR.")
        return {role: outbox.file(role, state.input(role)) for role in roles if state.input(role)}

    def _patientFiles(self, outbox: Outbox) -> dict[str, str]:
        state, files = self.state, self._files(outbox, OF_A_PATIENT)
        masks = {role: outbox.file(role, state.output(step)) for step, role in MASKS.items() if state.correction(step)}
        return files | masks

    def _loading(self, job: Job) -> Job:
        """Load the job's results as they arrive. Stage keys are taken now, so edits during the job make them stale."""
        signatures, mr = self.state.signatures(), self.state.input("mr")

        def take(event: dict[str, Any]) -> None:
            if self.state.input("mr") == mr:
                with slicer.util.RenderBlocker():
                    takeStep(self.state, event, signatures[event["step"]])

        job.onStep = take
        return job


def _option(name: str, path: Path | str) -> list[str]:
    return [f"--{name}={Path(path).absolute()}"] if path else []


def _needed(node: Node, message: str) -> Node:
    if not node:
        raise InputError(message)
    return node
