"""What the parts of the logic share: the state, the engine, and the files that go to it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from SAPPseudoCTLib.requests import Requests
from SAPPseudoCTLib.scene.corrections import Corrections
from SAPPseudoCTLib.scene.outbox import Outbox
from SAPPseudoCTLib.scene.state import MASKS, State
from SAPPseudoCTLib.scene.voxels import Node

_OF_A_RESULT = ("preprocessed", "dixon_ct", "body", "lungs", "asm", "uncertainty", "sources", "corrections")


class Base:
    engine: Requests
    getParameterNode: Callable[[], Node]

    @property
    def state(self) -> State:
        """The current patient's inputs, library, method, settings and output nodes."""
        return State(self.getParameterNode())

    @property
    def corrections(self) -> Corrections:
        return Corrections(self.state)

    def pseudoCt(self) -> Node:
        return needed(self.state.output("pseudo_ct"), "Generate a pseudo-CT first.")

    def verdict(self) -> dict[str, Any]:
        """The last run's verdict, as in `run.json`; empty if there is none. A failed run's images are not exported."""
        return self.state.record().get("verdict", {})

    def _outbox(self) -> Outbox:
        outbox = self.engine.outbox()
        outbox.samePatient = self.state.samePatient
        self.corrections.absorbEdits()
        return outbox

    def _files(self, outbox: Outbox, roles: Iterable[str]) -> dict[str, str]:
        """These inputs, and the masks that the user has corrected."""
        state = self.state
        needed(state.input("mr"), "Choose the in-phase MR.")
        masks = {role: outbox.file(role, state.output(step)) for step, role in MASKS.items() if state.correction(step)}
        return {role: outbox.file(role, state.input(role)) for role in roles if state.input(role)} | masks

    def _result(self, outbox: Outbox) -> dict[str, Any]:
        """What the engine needs to write the results as they now stand."""
        state = self.state
        if "verdict" not in state.record() or not self.corrections.available:
            raise InputError("Press Generate first.")
        nodes = {role: state.output(role) for role in _OF_A_RESULT}
        nodes["pseudo_ct" if state.output("pseudo_ct") else "bone"] = state.output("uncorrected")
        needed(all(nodes[role] for role in (*MASKS, "asm")), "A part of the result was deleted; press Generate.")
        images = {role: outbox.file(f"result-{role}", node) for role, node in nodes.items() if node}
        return {"record": state.record() | state.get("batched", {}).get("mark", {}), "images": images}


def option(name: str, path: Path | str) -> list[str]:
    return [f"--{name}={Path(path).absolute()}"] if path else []


def needed(node: Node, message: str) -> Node:
    if not node:
        raise InputError(message)
    return node
