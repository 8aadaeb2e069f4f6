"""The engine's results as nodes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from sapct.pipeline.graph import LAST_STAGE
from SAPPseudoCTLib.scene.corrections import Corrections
from SAPPseudoCTLib.scene.display import LOOKS, Look, addLegend, nameLabels, putVolume
from SAPPseudoCTLib.scene.patients import showOwnOverlays
from SAPPseudoCTLib.scene.segments import inStandardViews, putMask
from SAPPseudoCTLib.scene.stamps import stampOf
from SAPPseudoCTLib.scene.state import FOLLOWERS, MASKS, SCORE, State
from SAPPseudoCTLib.scene.tags import markResult, tagsOf
from SAPPseudoCTLib.scene.voxels import Node, Voxels

_LABEL_MAPS = {"asm": ("Atlas selection", "Atlas"), "sources": ("Sources", "Source")}
_OF_ONE_RUN = ("draft", "pseudo_ct", "mumap", "uncertainty", "sources", "difference", "corrected_pet")
_FACTS = ("volume_ml", "record", "scores", "change")


def takeStep(state: State, event: Mapping[str, Any], signature: str) -> None:
    """Load a finished stage's images, and record `signature` as the key that they were computed for."""
    step, images = event["step"], event["images"]
    with slicer.util.NodeModify(state.node):
        if images.keys() & FOLLOWERS:
            # They may have been edited while the engine worked.
            Corrections(state).absorbEdits()
            for role in state.reshaped():
                state.releaseOutput(role)
        for role, path in images.items():
            if role == "asm":
                _putLabels(state, role, Voxels.read(path), event["atlases"])
            elif role == "sources":
                _putLabels(state, role, Voxels.read(path), list(event["record"]["earlier_ct"]["sources"]))
            elif role in MASKS:
                if not state.correction(role):
                    state.update("found", role, stampOf(putMask(state, role, Voxels.read(path))))
            elif role != "bone":
                putVolume(state, role, Voxels.read(path), LOOKS.get(role, Look(role)))
        state.update("facts", step, {name: event[name] for name in _FACTS if name in event})
        if step == LAST_STAGE:
            _takeRun(state, event)
        state.update("done", step, signature)
    showOwnOverlays(state.module)


def _takeRun(state: State, event: Mapping[str, Any]) -> None:
    images, mr = event["images"], state.input("mr")
    # What another method or another run left behind must not pass for this one's.
    for role in set(_OF_ONE_RUN) - set(images):
        state.removeOutput(role)
    bone = Voxels.read(images["bone"])
    putMask(state, "bone", bone)
    for role in {"pseudo_ct", "mumap"} & set(images):
        markResult(state.output(role), event["record"], tagsOf(mr).get("study", "") if mr else "")
    state.update("facts", SCORE, {})
    putReport(state, Path(event["report"]), {})
    state.update("found", "result", state.resultStamp())
    result = Voxels.ofVolume(state.output("pseudo_ct")) if "pseudo_ct" in images else bone
    Corrections(state).rebase(result, Voxels.ofVolume(mr).toWorld() if mr else np.eye(4))
    state.output("bone").CreateClosedSurfaceRepresentation()


def putReport(state: State, file: Path, review: Mapping[str, str], stamp: str = "") -> None:
    """`stamp` is that of the result that it shows; by default the present one."""
    report = state.ensureOutput("report", "vtkMRMLTextNode", "Report")
    report.SetText(file.read_text(encoding="utf-8"), slicer.vtkMRMLTextNode().GetEncoding())
    state.set("reported", [stamp or state.resultStamp(), review])


def ensureSeeds(state: State) -> Node:
    if not state.output("seeds"):
        seeds = state.ensureOutput("seeds", "vtkMRMLMarkupsFiducialNode", "Lung seeds")
        seeds.SetControlPointLabelFormat("Seed %d")
        seeds.CreateDefaultDisplayNodes()
        inStandardViews(seeds.GetDisplayNode())
    return state.output("seeds")


def _putLabels(state: State, role: str, labels: Voxels, names: Sequence[str]) -> None:
    title, kind = _LABEL_MAPS[role]
    table = state.ensureOutput(f"{kind.lower()}_names", "vtkMRMLColorTableNode", f"{kind} names")
    nameLabels(table, names)
    volume = state.ensureOutput(role, "vtkMRMLLabelMapVolumeNode", title)
    labels.intoVolume(volume)
    volume.CreateDefaultDisplayNodes()
    volume.GetDisplayNode().SetAndObserveColorNodeID(table.GetID())
    legend = addLegend(volume, kind)
    legend.SetUseColorNamesForLabels(True)
    legend.SetLabelFormat("%s")
    legend.SetSize(0.25, min(0.025 * (len(names) + 1), 0.8))
    legend.SetPosition(0.97, 0.94)
