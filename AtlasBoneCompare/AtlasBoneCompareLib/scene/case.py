"""One patient of a study as nodes. Only one is in the scene at a time, and an image is read when it is first shown."""

from collections.abc import Sequence
from dataclasses import replace

import slicer

from AtlasBoneCompareLib.scene.errors import ERROR_ARRAY, errorSurface
from AtlasBoneCompareLib.scene.state import State
from SAPPseudoCTLib.scene.display import CT, Look, addLegend, putVolume
from SAPPseudoCTLib.scene.segments import setMask
from SAPPseudoCTLib.scene.voxels import Node, Voxels

_OF_CASE = "case."
_ERRORS = Look("distance error", (0, 10), ("mm", "mm"), "vtkMRMLColorTableNodeFileColdToHotRainbow.txt", "mm")
_LOOKS = {
    "mr": Look("MR"),
    "ct": CT,
    "pseudo_ct": replace(CT, name="pseudo-CT"),
    "bone": Look("bone", (0, 1.2)),
    "distance_error": _ERRORS,
}


class CaseNodes:
    def __init__(self, state: State, case: str, method: str) -> None:
        self.state, self.study, self.case, self.method = state, state.study(), case, method
        self.study.result(case, method)
        shown = state.shown()
        if not shown or shown[0] != case:
            for role in state.outputRoles():
                if role.startswith(_OF_CASE):
                    state.removeOutput(role)
        state.set("shown", [self.study.record["fingerprint"], case, method])

    def volume(self, name: str, method: str = "") -> Node:
        """None if the method has no such image."""
        role, path = f"{_OF_CASE}{method}.{name}", self.study.image(self.case, name, method)
        if path and not self.state.output(role):
            look = _LOOKS[name]
            title = " ".join(filter(None, (self.case, method, look.name)))
            volume = putVolume(self.state, role, Voxels.read(path), replace(look, name=title))
            if look is _ERRORS:
                # Where there is no error, the image beneath shows.
                volume.GetDisplayNode().SetThreshold(0.01, 1e6)
                volume.GetDisplayNode().SetApplyThreshold(True)
                volume.GetDisplayNode().SetInterpolate(False)
        return self.state.output(role)

    def prediction(self, method: str) -> Node:
        return self.volume("pseudo_ct", method) or self.volume("bone", method)

    def outline(self, viewIds: Sequence[str]) -> Node:
        """The real bone."""
        role = _OF_CASE + "outline"
        if not self.state.output(role):
            node = self.state.ensureOutput(role, "vtkMRMLSegmentationNode", f"{self.case} real bone")
            node.CreateDefaultDisplayNodes()
            setMask(node, self._bone(), "Real bone", (1.0, 0.35, 0.75))
            node.GetDisplayNode().SetVisibility2DFill(False)
            for view in viewIds:
                node.GetDisplayNode().AddViewNodeID(view)
        return self.state.output(role)

    def surface(self, viewId: str) -> Node:
        """The real bone in 3D, coloured by the chosen method's error; None if that method found no bone."""
        role, errors = _OF_CASE + "surface", self.volume("distance_error", self.method)
        name = f"{self.case} {self.method} error on the bone"
        if self.state.output(role) and self.state.output(role).GetName() != name:
            self.state.removeOutput(role)
        if errors and not self.state.output(role):
            model = self.state.ensureOutput(role, "vtkMRMLModelNode", name)
            model.SetAndObservePolyData(errorSurface(self._bone(), Voxels.ofVolume(errors)))
            model.CreateDefaultDisplayNodes()
            display = model.GetDisplayNode()
            display.AddViewNodeID(viewId)
            display.SetActiveScalarName(ERROR_ARRAY)
            display.SetAndObserveColorNodeID(_ERRORS.colours)
            display.SetScalarRangeFlag(slicer.vtkMRMLDisplayNode.UseManualScalarRange)
            display.SetScalarRange(_ERRORS.window)
            display.SetScalarVisibility(True)
            addLegend(model, "mm").AddViewNodeID(viewId)
        return self.state.output(role)

    def _bone(self) -> Voxels:
        return Voxels.read(self.study.folder / self.study.cases[self.case]["images"]["bone"])
