"""Layouts of linked slice views, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import qt
import slicer

from SAPPseudoCTLib.scene.voxels import Node

_MOST_PANES = 6
_IN_A_ROW = 3
_LABEL_OPACITY = 0.35


@dataclass(frozen=True)
class Pane:
    title: str
    background: Node
    foreground: Node = None
    label: Node = None
    opacity: float = 1.0
    """Of the foreground."""
    outlined: bool = False
    """Whether the labels are."""


@dataclass(frozen=True)
class SideBySide:
    """The views have a view group to themselves, so they move together and leave the standard views alone."""

    tag: str
    group: int
    with3D: bool = False

    def register(self) -> None:
        """Register the layouts. Call it at start-up, so that saved scenes that use them can be restored."""
        if not slicer.app.layoutManager():
            return
        layouts = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
        for count in range(1, _MOST_PANES + 1):
            if not layouts.IsLayoutDescription(self._layoutId(count)):
                layouts.AddLayoutDescription(self._layoutId(count), self._description(count))

    def show(self, panes: Sequence[Pane]) -> None:
        """The views stay where they are if they already show that region."""
        manager = slicer.app.layoutManager()
        self.register()
        manager.setLayout(self._layoutId(len(panes)))
        widgets = [manager.sliceWidget(f"{self.tag}{n}") for n in range(len(panes))]
        threeD = [manager.viewWidget(slicer.mrmlScene.GetNodeByID(self.threeDViewId()))] if self.with3D else []
        for widget in widgets + threeD:
            # Equal widths, whatever the titles' lengths, keep the scale the same in all.
            widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)
        # The views have no size until the layout is worked out, and fitting the image needs it.
        slicer.app.sendPostedEvents()
        logics = [widget.sliceLogic() for widget in widgets]
        before = logics[0].GetBackgroundLayer().GetVolumeNode()
        for pane, logic in zip(panes, logics, strict=True):
            layers = logic.GetSliceCompositeNode()
            layers.SetBackgroundVolumeID(_id(pane.background))
            layers.SetForegroundVolumeID(_id(pane.foreground))
            layers.SetLabelVolumeID(_id(pane.label))
            layers.SetForegroundOpacity(pane.opacity)
            layers.SetLabelOpacity(1.0 if pane.outlined else _LABEL_OPACITY)
            logic.GetSliceNode().SetUseLabelOutline(pane.outlined)
            layers.SetLinkedControl(True)
            layers.SetHotLinkedControl(True)
            _updateLegends(layers)
            logic.GetSliceNode().SetLayoutLabel(pane.title)
        for number, bar in enumerate(widget.sliceController() for widget in widgets):
            # The position is the same in all, so the others' room goes to their titles.
            bar.sliceOffsetSlider().spinBoxVisible = number == 0
            bar.viewLabel().minimumWidth = qt.QFontMetrics(bar.font).horizontalAdvance(bar.viewLabel().text) + 8
        first = logics[0].GetSliceNode()
        if not before or not np.allclose(_bounds(before), _bounds(panes[0].background), atol=10):
            logics[0].FitSliceToBackground()
        for logic in logics[1:]:
            view, (width, height, _) = logic.GetSliceNode(), logic.GetSliceNode().GetDimensions()
            view.GetSliceToRAS().DeepCopy(first.GetSliceToRAS())
            view.SetXYZOrigin(*first.GetXYZOrigin())
            across, _, depth = first.GetFieldOfView()
            view.SetFieldOfView(across, across * height / width, depth)
            view.UpdateMatrices()

    def clear(self) -> None:
        """Empty the views, also those that the present layout does not show."""
        for n in range(_MOST_PANES):
            if layers := slicer.mrmlScene.GetSingletonNode(f"{self.tag}{n}", "vtkMRMLSliceCompositeNode"):
                layers.SetBackgroundVolumeID(None)
                layers.SetForegroundVolumeID(None)
                layers.SetLabelVolumeID(None)

    def sliceViewIds(self) -> list[str]:
        return [f"vtkMRMLSliceNode{self.tag}{n}" for n in range(_MOST_PANES)]

    def threeDViewId(self) -> str:
        return f"vtkMRMLViewNode{self.tag}"

    def _layoutId(self, count: int) -> int:
        return 100 * self.group + count

    def _description(self, count: int) -> str:
        group = f'<property name="viewgroup" action="default">{self.group}</property>'
        look = '<property name="orientation" action="default">Coronal</property>'
        look += '<property name="viewcolor" action="default">#b8c4d0</property>'
        views = [
            f'<view class="vtkMRMLSliceNode" singletontag="{self.tag}{n}">{look}{group}</view>' for n in range(count)
        ]
        if self.with3D:
            label = '<property name="viewlabel" action="default">3D</property>'
            views.append(f'<view class="vtkMRMLViewNode" singletontag="{self.tag}">{label}{group}</view>')
        across = len(views) if len(views) <= _IN_A_ROW else -(-len(views) // 2)
        # Linked views must be equally wide, so only the 3D view may fill a gap.
        spans = [1] * count + [1 + -len(views) % across] * self.with3D
        items = "".join(
            f'<item row="{n // across}" column="{n % across}" colspan="{span}">{view}</item>'
            for n, (view, span) in enumerate(zip(views, spans, strict=True))
        )
        return f'<layout type="grid">{items}</layout>'


RESULT_VIEWS, ATLAS_VIEWS = SideBySide("SAP", 71), SideBySide("Atlas", 73)


def showStandard(background: Node, label: Node = None, fit: bool = False, bringUp: bool = True) -> None:
    """One volume in the red, yellow and green views. `bringUp` changes a layout that has none of them."""
    manager = slicer.app.layoutManager()
    views = list(filter(None, map(manager.sliceWidget, ("Red", "Yellow", "Green"))))
    if bringUp and not any(view.visible for view in views):
        manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        slicer.app.sendPostedEvents()
    for view in filter(None, map(manager.sliceWidget, ("Red", "Yellow", "Green"))):
        logic = view.sliceLogic()
        logic.GetSliceCompositeNode().SetForegroundVolumeID(None)
        logic.GetSliceCompositeNode().SetLabelOpacity(_LABEL_OPACITY)
        logic.GetSliceCompositeNode().SetBackgroundVolumeID(_id(background))
        logic.GetSliceCompositeNode().SetLabelVolumeID(_id(label))
        _updateLegends(logic.GetSliceCompositeNode())
        if fit:
            logic.FitSliceToBackground()


def faceFront(viewId: str) -> None:
    """Fill a 3D view with what it shows, seen from the front."""
    node = slicer.mrmlScene.GetNodeByID(viewId)
    node.SetBoxVisible(False)
    node.SetAxisLabelsVisible(False)
    view = slicer.app.layoutManager().viewWidget(node).threeDView()
    view.rotateToViewAxis(3)
    view.resetFocalPoint()
    view.resetCamera(False, True, True)


def jumpTo(ras: Sequence[float]) -> None:
    """Bring every slice view to a point, and mark it with the crosshair."""
    slicer.modules.markups.logic().JumpSlicesToLocation(*ras, False, -1)
    crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
    crosshair.SetCrosshairRAS(*ras)
    crosshair.SetCrosshairMode(crosshair.ShowSmallBasic)


def _updateLegends(layers: Node) -> None:
    """Slicer updates a view's colour legends only if its layers change during a user interaction."""
    layers.SetInteractionFlags(layers.BackgroundVolumeFlag)
    layers.Modified()
    layers.SetInteractionFlags(0)


def _id(node: Node) -> str | None:
    return node.GetID() if node else None


def _bounds(volume: Node) -> list[float]:
    bounds = [0.0] * 6
    volume.GetRASBounds(bounds)
    return bounds
