"""AtlasBoneCompare for scripts. Whatever needs the engine returns a `Job` at once; `wait()` on it to block."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from AtlasBoneCompareLib.scene.bias import takeAnatomy, takeBias
from AtlasBoneCompareLib.scene.state import State
from AtlasBoneCompareLib.scene.study import REVIEW
from AtlasBoneCompareLib.scene.tables import metricsTable
from sapct.errors import InputError
from sapct.library.manifest import image_path
from sapct.report.study.tables import TABLES
from sapct.synthesis.methods import METHODS
from SAPPseudoCTLib.job import Job
from SAPPseudoCTLib.requests import Requests
from SAPPseudoCTLib.scene.outbox import Outbox
from SAPPseudoCTLib.scene.voxels import Node, Voxels


class Logic:
    engine: Requests
    getParameterNode: Callable[[], Node]

    @property
    def state(self) -> State:
        """The library, methods, settings and results folder. `state.study()` has the results and the verdicts."""
        return State(self.getParameterNode())

    def useSampleLibrary(self) -> Job:
        return self.engine.makeSample().then(
            lambda: setattr(self.state, "library", self.engine.sampleFolder / "library")
        )

    def check(self) -> None:
        """Raise unless the library, the methods and the packages that a study needs are there."""
        state = self.state
        state.manifest()
        if not state.methods:
            raise InputError("Tick at least one method.")
        self.engine.requireRegistration(state.settings, [METHODS[name] for name in state.methods])

    def compare(self, overwrite: bool = False) -> Job:
        """Run the study into the results folder. An interrupted one goes on where it stopped."""
        state = self.state
        self.check()
        arguments = [state.library, f"--out={self._folder()}", self.engine.settingsOption(state.settings)]
        arguments += [f"--methods={name}" for name in state.methods] + [f"--cases={state.patient}"] * bool(
            state.patient
        )
        arguments += ["--no-curve"] * (not state.curves) + ["--overwrite"] * overwrite
        return self.engine.command("Compare", "compare", *arguments).then(self._takeStudy)

    def validate(self, cases: Path | str, rivals: Mapping[str, str] | None = None, overwrite: bool = False) -> Job:
        """Score the library on patients who are not in it. `rivals` names other programs' files in their folders."""
        state = self.state
        self.check()
        arguments = [Path(cases).absolute(), f"--library={state.library}", f"--out={self._folder()}"]
        arguments += [f"--methods={name}" for name in state.methods] + ["--overwrite"] * overwrite
        arguments += [f"--rival={_fileName(name)}={file}" for name, file in (rivals or {}).items()]
        settings = self.engine.settingsOption(state.settings)
        return self.engine.command("Validate", "validate", *arguments, settings).then(self._takeStudy)

    def table(self) -> Node:
        """The table of the chosen group of measures, brought up to date."""
        return metricsTable(self.state, TABLES[self.state.get("group", 0)])

    def simulatePetBias(self, case: str, vois: Node = None) -> Job:
        """Reconstruct the PET that the library has of this patient with each method's pseudo-CT."""
        state, study = self.state, self.state.study()
        entry = next((entry for entry in state.manifest().atlases if entry.id == case), None)
        if case not in study.cases:
            raise InputError(f"The study has no result for {case}.")
        if not entry or "pet" not in entry.images:
            raise InputError(f"The library has no PET of {case}.")
        pseudoCts = {method: study.image(case, "pseudo_ct", method) for method in study.methods}
        arguments = [f"--pseudo-ct={method}={path}" for method, path in pseudoCts.items() if path]
        arguments += [f"--{name}={study.image(case, name)}" for name in ("ct", "mask")] + ["--as-it-lies"]
        arguments.append(f"--activity={image_path(Path(state.library), entry, 'pet')}")
        job = self._petBias("simulate", case, arguments, self.engine.outbox(), vois)
        return job.then(lambda: takeAnatomy(state, Voxels.read(study.folder / study.cases[case]["images"]["ct"])))

    def measurePetBias(
        self, ct: Node, reference: Node, pets: Mapping[str, Node], vois: Node = None, samePatient: bool = False
    ) -> Job:
        """Measure the bias of `pets`, each reconstructed with a method's μ-map, against the CT-corrected PET."""
        if not (ct and reference and pets):
            raise InputError("Choose the real CT, the PET that was corrected with it, and a PET to test.")
        outbox = self.engine.outbox()
        arguments = [f"--ct={outbox.file('ct', ct)}", f"--reference={outbox.file('reference', reference)}"]
        for number, (name, pet) in enumerate(pets.items()):
            arguments.append(f"--pet={_fileName(name)}={outbox.file(f'pet{number}', pet)}")
        arguments += ["--same-patient"] * samePatient
        anatomy = outbox.file("ct", ct)
        job = self._petBias("measure", reference.GetName(), arguments, outbox, vois)
        return job.then(lambda: takeAnatomy(self.state, Voxels.read(anatomy)))

    def _petBias(self, mode: str, subject: str, arguments: list[str], outbox: Outbox, vois: Node) -> Job:
        if vois:
            arguments.append(f"--vois={outbox.regions(vois)}")
        # Numbered, so that no earlier result is ever replaced.
        parent = self._folder() / "pet-bias"
        folders = (parent / f"{_fileName(subject)}-{number}" for number in range(1, 10**6))
        folder = next(folder for folder in folders if not folder.exists())
        arguments += [f"--out={folder}", self.engine.settingsOption(self.state.settings)]
        job = self.engine.command("PET bias", "pet-bias", mode, *arguments, names=outbox.names)
        return job.then(lambda: takeBias(self.state, folder, subject))

    def _folder(self) -> Path:
        if not self.state.folder:
            raise InputError("Choose a results folder.")
        return Path(self.state.folder)

    def _takeStudy(self) -> None:
        if (self._folder() / REVIEW).exists():
            self.state.study().writeReviewTable()
        self.table()


def _fileName(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "unnamed"
