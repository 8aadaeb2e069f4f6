"""Painting in the slice views, with Segment Editor's own effects. Each stroke is handed on and then forgotten."""

from collections.abc import Callable

import qt
import slicer

from SAPPseudoCTLib.scene.parameters import scratch
from SAPPseudoCTLib.scene.segments import SEGMENT, maskOf
from SAPPseudoCTLib.scene.voxels import Node, Voxels


class Brush:
    def __init__(self, onStroke: Callable[[Voxels], object]) -> None:
        self._onStroke, self._stroke, self._observer = onStroke, None, 0
        self.editor = slicer.qMRMLSegmentEditorWidget()
        self.editor.setUndoEnabled(False)
        self.editor.setAutoShowSourceVolumeNode(False)
        self.editor.setMRMLScene(slicer.mrmlScene)
        # The effect is still at work on the segment when that says it has changed.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._take)

    @property
    def isActive(self) -> bool:
        return bool(self._stroke and self._stroke.GetScene() and self.editor.activeEffect())

    def start(self, grid: Node) -> None:
        """Paint on the voxels of this volume."""
        self.stop()
        stroke = self._stroke = scratch(slicer.mrmlScene, "vtkMRMLSegmentationNode", "Stroke")
        stroke.SetReferenceImageGeometryParameterFromVolumeNode(grid)
        stroke.GetSegmentation().AddEmptySegment(SEGMENT, "Stroke")
        # The views go on drawing a segment that was cleared. A hidden one would make the editor ask a question.
        stroke.GetDisplayNode().SetOpacity(0)
        self.editor.setMRMLSegmentEditorNode(scratch(slicer.mrmlScene, "vtkMRMLSegmentEditorNode", "Brush"))
        self.editor.setSegmentationNode(stroke)
        self.editor.setSourceVolumeNode(grid)
        self.editor.setCurrentSegmentID(SEGMENT)
        changed = slicer.vtkSegmentation.SourceRepresentationModified
        self._observer = stroke.AddObserver(changed, lambda *_: self._timer.start(0))

    def shape(self, effect: str, diameterMm: float, isSphere: bool) -> None:
        """`effect` is "Paint" or "Draw"."""
        self.editor.setActiveEffectByName(effect)
        values = {"BrushDiameterIsRelative": 0, "BrushAbsoluteDiameter": diameterMm, "BrushSphere": int(isSphere)}
        for name, value in values.items():
            self.editor.activeEffect().setCommonParameter(name, value)

    def stop(self) -> None:
        if stroke := self._stroke:
            self._take()
            self._stroke = None
            stroke.RemoveObserver(self._observer)
            self.editor.setActiveEffect(None)
            self.editor.removeViewObservations()
            self.editor.setSegmentationNode(None)
            if stroke.GetScene():
                slicer.mrmlScene.RemoveNode(stroke)

    def _take(self) -> None:
        if self._stroke and self._stroke.GetScene() and (mask := maskOf(self._stroke)).array.any():
            self._stroke.GetSegmentation().ClearSegment(SEGMENT)
            self._onStroke(mask)
