"""The engine's results as nodes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import slicer

from sapct.pipeline.graph import LAST_STAGE
from SAPPseudoCTLib.scene.display import LOOKS, Look, addLegend, nameLabels, putVolume
from SAPPseudoCTLib.scene.segments import setMask
from SAPPseudoCTLib.scene.stamps import stampOf
from SAPPseudoCTLib.scene.state import MASKS, SCORE, State
from SAPPseudoCTLib.scene.tags import markResult
from SAPPseudoCTLib.scene.voxels import Node, Voxels

_SEGMENTS = {
    "body": ("Body", (0.3, 0.8, 0.4)),
    "lungs": ("Lungs", (0.2, 0.6, 1.0)),
    "bone": ("Bone", (0.95, 0.85, 0.6)),
}
_LABEL_MAPS = {"asm": ("Atlas selection", "Atlas"), "sources": ("Sources", "Source")}
_STANDARD_VIEWS = ("vtkMRMLSliceNodeRed", "vtkMRMLSliceNodeYellow", "vtkMRMLSliceNodeGreen", "vtkMRMLViewNode1")
_OF_ONE_RUN = ("draft", "pseudo_ct", "mumap", "uncertainty", "sources", "difference")


def takeStep(state: State, event: Mapping[str, Any], signature: str) -> None:
    """Load a finished stage's images, and record `signature` as the key that they were computed for."""
    step, images = event["step"], event["images"]
    with slicer.util.NodeModify(state.node):
        for role, path in images.items():
            if role == "asm":
                _putLabels(state, role, Voxels.read(path), event["atlases"])
            elif role == "sources":
                _putLabels(state, role, Voxels.read(path), list(event["record"]["earlier_ct"]["sources"]))
            elif role not in _SEGMENTS:
                putVolume(state, role, Voxels.read(path), LOOKS.get(role, Look(role)))
            elif role not in MASKS or not state.correction(role):
                _putMask(state, role, Voxels.read(path))
        if step == LAST_STAGE:
            # What another method or another run left behind must not pass for this one's.
            for role in set(_OF_ONE_RUN) - set(images):
                state.removeOutput(role)
            for role in {"pseudo_ct", "mumap"} & set(images) if "record" in event else ():
                markResult(state.output(role), event["record"])
            state.update("facts", SCORE, {})
            report = state.ensureOutput("report", "vtkMRMLTextNode", "Report")
            report.SetText(Path(event["report"]).read_text(encoding="utf-8"), slicer.vtkMRMLTextNode().GetEncoding())
        state.update("facts", step, {name: event[name] for name in ("volume_ml", "record", "scores") if name in event})
        state.update("done", step, signature)


def ensureSeeds(state: State) -> Node:
    if not state.output("seeds"):
        seeds = state.ensureOutput("seeds", "vtkMRMLMarkupsFiducialNode", "Lung seeds")
        seeds.SetControlPointLabelFormat("Seed %d")
        seeds.CreateDefaultDisplayNodes()
        _inStandardViews(seeds.GetDisplayNode())
    return state.output("seeds")


def _putMask(state: State, role: str, mask: Voxels) -> None:
    name, colour = _SEGMENTS[role]
    isNew = not state.output(role)
    node = state.ensureOutput(role, "vtkMRMLSegmentationNode", name)
    if isNew:
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetVisibility2DFill(role == "lungs")
        node.GetDisplayNode().SetOpacity2DFill(0.3)
        _inStandardViews(node.GetDisplayNode())
        # Surface nets with their own smoothing take a fraction of the default's time.
        node.GetSegmentation().SetConversionParameter("Conversion method", "1")
        node.GetSegmentation().SetConversionParameter("SurfaceNets smoothing", "1")
    setMask(node, mask, name, colour)
    if role in MASKS:
        state.update("found", role, stampOf(node))
    else:
        node.CreateClosedSurfaceRepresentation()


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


def _inStandardViews(display: Node) -> None:
    """Keep overlays out of the side-by-side layouts."""
    for view in _STANDARD_VIEWS:
        display.AddViewNodeID(view)
