"""SAPPseudoCT's inputs, and whether each stage's result still follows from them."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

from sapct.channels import CHANNELS
from sapct.errors import InputError
from sapct.library.manifest import Entry, image_path, model_path
from sapct.pipeline.graph import LAST_STAGE, STAGES, Dependencies
from sapct.synthesis.methods import Method, default_method, method_named
from SAPPseudoCTLib.scene import patients
from SAPPseudoCTLib.scene.patients import Patient
from SAPPseudoCTLib.scene.stamps import stampOf
from SAPPseudoCTLib.scene.tags import tagsOf
from SAPPseudoCTLib.scene.voxels import Node, Voxels, coarse, flipped

INPUTS = tuple(CHANNELS)
MASKS = {"body": "body_mask", "lungs": "lung_mask"}
"""The steps whose mask can be corrected, and what the engine calls a corrected one."""
SCORE = "score"
FOLLOWERS = ("bone", "mumap", "pseudo_ct")
"""The results that follow the corrections."""
_PROOF = {"preprocess": "preprocessed", "body": "body", "lungs": "lungs", LAST_STAGE: "bone", SCORE: "difference"}

Status = Literal["not run", "stale", "done"]


class State(Patient):
    """The state of whichever patient is current; with `patient`, of that one for good."""

    def __init__(self, module: Node, patient: Node = None) -> None:
        super().__init__(module)
        self.module, self._patient = module, patient
        if not self.scene.IsBatchProcessing():
            patients.migrate(module)

    @property
    def node(self) -> Node:
        return self._patient or patients.current(self.module)

    def pinned(self) -> "State":
        """For work that ends later, when another patient may be current."""
        return State(self.module, self.node)

    def patients(self) -> list["State"]:
        return [State(self.module, one.node) for one in patients.everyone(self.module)]

    def activate(self) -> None:
        patients.activate(self.module, self.node)

    def setInput(self, role: str, volume: Node) -> None:
        """Set an input. Each MR is a patient, with inputs, seeds, corrections and results of their own."""
        if role not in (*INPUTS, "bone_mask"):
            raise InputError(f"{role!r} is not one of {', '.join(INPUTS)}")
        if role == "mr":
            patients.choose(self.module, volume)
        else:
            self._refer(role, volume)

    def forExport(self, role: str) -> Node:
        """The "pet" whose grid an exported μ-map takes, by default their own; or the "hardware" that is added."""
        isChosen = role in self.get("chosen", {})
        return self.input(f"export.{role}" if isChosen else role)

    def setForExport(self, role: str, volume: Node) -> None:
        self._refer(f"export.{role}", volume)
        self.update("chosen", role, True)

    def _refer(self, role: str, volume: Node) -> None:
        if volume and volume not in (self.input(role), *self.volumes()) and tagsOf(volume):
            self.samePatient = False
        self.node.SetNodeReferenceID(role, volume.GetID() if volume else None)

    def owner(self, volume: Node) -> "State | None":
        """Another patient who has results, and this volume among those or among their inputs."""
        others = (one for one in self.patients() if one.node != self.node and one.outputRoles())
        return next((one for one in others if volume in (*one.volumes(), *map(one.output, one.outputRoles()))), None)

    def dicom(self, role: str) -> str:
        """The DICOM files of the "mr", of the scanner's own "mumap", or of the "pet" while that is as it was loaded."""
        path = self.get("dicom", {}).get(role, "")
        if role == "pet" and not (
            stampOf(self.input(role)) == self.get("found", {}).get(role) and Path(path).is_file()
        ):
            return ""
        return path

    def setDicom(self, role: str, path: Path | str) -> None:
        path = path and str(Path(path).absolute())
        if path not in ("", self.dicom(role)):
            self.samePatient = False
        self.update("dicom", role, path)

    @property
    def method(self) -> Method:
        default = default_method(library=bool(self.library), earlier_ct=bool(self.input("earlier_ct")))
        return method_named(self.get("method", default))

    @method.setter
    def method(self, name: str) -> None:
        self.set("method", method_named(name).name)

    @property
    def samePatient(self) -> bool:
        """Whether the inputs are one person's although their DICOM tags differ. Choosing another takes it back."""
        return self.get("samePatient", False)

    @samePatient.setter
    def samePatient(self, isSame: bool) -> None:
        self.set("samePatient", isSame)

    @property
    def excluded(self) -> list[str]:
        """The atlases of this library that are not used."""
        return self.get("excluded", {}).get(self.library, [])

    @excluded.setter
    def excluded(self, atlasIds: list[str]) -> None:
        self.set("excluded", self.get("excluded", {}) | {self.library: sorted(atlasIds)})

    def atlases(self) -> list[Entry]:
        return [entry for entry in self.manifest().atlases if entry.id not in self.excluded]

    def seeds(self) -> list[list[float]]:
        """The placed lung seeds, in the world's LPS."""
        return [position for _, position in self.labelledSeeds()]

    def labelledSeeds(self) -> list[tuple[str, list[float]]]:
        node = self.output("seeds")
        return [
            (node.GetNthControlPointLabel(n), flipped(node.GetNthControlPointPositionWorld(n)))
            for n in range(node.GetNumberOfControlPoints() if node else 0)
            if node.GetNthControlPointPositionStatus(n) == node.PositionDefined
        ]

    def correction(self, step: str) -> str:
        """The content hash of this stage's mask if the user has edited it; otherwise empty."""
        stamp = stampOf(self.output(step))
        return "" if stamp == self.get("found", {}).get(step) else stamp

    def facts(self, step: str) -> dict:
        """The values that the engine last reported for a stage, such as a mask's volume."""
        return self.get("facts", {}).get(step, {})

    def update(self, name: str, step: str, value: object) -> None:
        self.set(name, self.get(name, {}) | {step: value})

    def signatures(self) -> dict[str, str]:
        """For each stage, a hash of all that its result depends on, by the engine's own graph."""
        inputs: dict[str, object] = {role: stampOf(self.input(role)) for role in INPUTS}
        inputs |= {role: self.correction(step) for step, role in MASKS.items()}
        # Seeds have no say over a corrected mask.
        inputs["lung_seeds"] = None if inputs["lung_mask"] else coarse(self.seeds())
        inputs["bone_mask"] = stampOf(self.input("bone_mask"))
        inputs["pseudo_ct"] = stampOf(self.output("pseudo_ct"))
        keys = Dependencies(self.settings, inputs, self.method, cache(self._atlasStamps), self._modelStamp()).keys(
            *STAGES, SCORE
        )
        return {step: keys[step] for step in (*STAGES, SCORE)}

    def _modelStamp(self) -> dict[str, object]:
        try:
            status = model_path(Path(self.library), self.method.name).stat()
            return {"learn": (status.st_size, status.st_mtime_ns)}
        except (InputError, OSError):
            return {}

    def _atlasStamps(self, images: tuple[str, ...]) -> list[object]:
        """Fingerprint the atlases by file size and modification time; hashing them would freeze the window."""
        try:
            library = Path(self.library)
            files = [
                (one.id, image_path(library, one, name)) for one in self.atlases() for name in images or one.images
            ]
            return [(name, (status := path.stat()).st_size, status.st_mtime_ns) for name, path in files]
        except (InputError, OSError):
            return []

    def statuses(self) -> dict[str, Status]:
        done, statuses = self.get("done", {}), dict[str, Status]()
        for step, signature in self.signatures().items():
            if not done.get(step) or (step in _PROOF and not self.output(_PROOF[step])):
                statuses[step] = "not run"
            else:
                statuses[step] = "done" if done[step] == signature else "stale"
        if statuses[LAST_STAGE] == "done" and self.reshaped():
            statuses[LAST_STAGE] = "stale"
        return statuses

    def reshaped(self) -> list[str]:
        """The results that were cropped, resampled or moved for good, which no correction can express."""
        if not (base := self.output("uncorrected")):
            return []
        nodes = {role: node for role in ("pseudo_ct", "mumap") if (node := self.output(role))}
        return [
            role
            for role, node in nodes.items()
            if not (node.GetImageData() and Voxels.ofVolume(node).isOn(Voxels.ofVolume(base)))
        ]

    def resultStamp(self) -> str:
        return stampOf(self.output("pseudo_ct") or self.output("bone"))

    def petSources(self) -> list[str]:
        """What a corrected PET follows from."""
        return [self.resultStamp(), stampOf(self.input("pet")), self.dicom("mumap")]

    @property
    def isOfBatch(self) -> bool:
        """Whether the result is still the batch's own, made with the batch's library rather than the chosen one."""
        return self.get("batched", {}).get("mark") == {"batch_run": self.record().get("fingerprint")}

    @property
    def review(self) -> dict[str, str]:
        """The decision, name, date and note; empty once the images are no longer those that were judged."""
        stamp, review = self.get("review", [None, {}])
        return review if stamp == self.resultStamp() else {}

    @review.setter
    def review(self, review: dict[str, str]) -> None:
        self.set("review", [self.resultStamp(), review])

    def record(self) -> dict[str, Any]:
        """The last run's `run.json`, with the review."""
        return self.facts(LAST_STAGE).get("record", {}) | ({"review": self.review} if self.review else {})
