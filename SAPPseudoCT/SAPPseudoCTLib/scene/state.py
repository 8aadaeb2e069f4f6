"""SAPPseudoCT's inputs, and whether each stage's result still follows from them."""

from functools import cache
from pathlib import Path
from typing import Literal

import slicer

from sapct.channels import CHANNELS
from sapct.errors import InputError
from sapct.library.manifest import Entry, image_path, model_path
from sapct.pipeline.graph import LAST_STAGE, STAGES, Dependencies
from sapct.synthesis.methods import Method, default_method, method_named
from SAPPseudoCTLib.scene.parameters import Parameters
from SAPPseudoCTLib.scene.stamps import stampOf
from SAPPseudoCTLib.scene.voxels import Node, coarse, flipped

INPUTS = tuple(CHANNELS)
MASKS = {"body": "body_mask", "lungs": "lung_mask"}
"""The steps whose mask can be corrected, and what the engine calls a corrected one."""
SCORE = "score"
_PROOF = {"body": "body", "lungs": "lungs", LAST_STAGE: "bone", SCORE: "difference"}

Status = Literal["not run", "stale", "done"]


class State(Parameters):
    def input(self, role: str) -> Node:
        return self.node.GetNodeReference(role)

    def setInput(self, role: str, volume: Node) -> None:
        """Set an input. A new MR starts a new patient: other inputs are cleared, and old results are kept apart."""
        if role not in INPUTS:
            raise InputError(f"{role!r} is not one of {', '.join(INPUTS)}")
        with slicer.util.NodeModify(self.node):
            self.node.SetNodeReferenceID(role, volume.GetID() if volume else None)
            if role == "mr" and volume and volume != self.node.GetNodeReference("patient"):
                self.node.SetNodeReferenceID("patient", volume.GetID())
                for other in INPUTS[1:] if self.get("hadPatient") else ():
                    self.node.SetNodeReferenceID(other, None)
                self.set("hadPatient", True)
                self.releaseOutputs()
                for name in ("done", "found", "facts", "samePatient"):
                    self.set(name, None)

    @property
    def method(self) -> Method:
        default = default_method(library=bool(self.library), earlier_ct=bool(self.input("earlier_ct")))
        return method_named(self.get("method", default))

    @method.setter
    def method(self, name: str) -> None:
        self.set("method", method_named(name).name)

    @property
    def samePatient(self) -> bool:
        """Whether the inputs are one person's although their DICOM tags differ. A new MR takes it back."""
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
        return statuses

    def folderName(self) -> str:
        return f"Pseudo-CT of {self.input('mr').GetName()}" if self.input("mr") else "Pseudo-CT"
