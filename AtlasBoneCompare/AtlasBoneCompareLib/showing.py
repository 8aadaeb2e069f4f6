"""Putting a study on the screen."""

from collections.abc import Sequence

import slicer

from AtlasBoneCompareLib.scene.bias import anatomy, biasMaps
from AtlasBoneCompareLib.scene.case import CaseNodes
from AtlasBoneCompareLib.scene.state import State
from SAPPseudoCTLib.scene.voxels import Node
from SAPPseudoCTLib.views import Pane, SideBySide, faceFront

CASE_VIEWS = SideBySide("ABC", 72, with3D=True)
BIAS_VIEWS = SideBySide("Bias", 74)
_AT_ONCE = 3


def showCase(state: State, case: str, method: str) -> None:
    """Show the MR, the real CT, the chosen method with those next to it in the table, and the bone in 3D."""
    before, withErrors = state.shown(), state.get("errors", False)
    with slicer.util.WaitCursor(), slicer.util.RenderBlocker():
        nodes = CaseNodes(state, case, method)
        panes = [Pane("MR", nodes.volume("mr")), Pane("Real CT", nodes.volume("ct"))]
        for name in _page(nodes.study.methods, method):
            errors = nodes.volume("distance_error", name) if withErrors else None
            panes.append(Pane(f"▶ {name}" if name == method else name, nodes.prediction(name), errors))
        CASE_VIEWS.show(panes)
        nodes.outline(CASE_VIEWS.sliceViewIds())
        nodes.surface(CASE_VIEWS.threeDViewId())
    if not before or before[0] != case:
        faceFront(CASE_VIEWS.threeDViewId())


def showBias(state: State, method: str) -> None:
    maps = biasMaps(state)
    BIAS_VIEWS.show(
        [Pane(name, anatomy(state) or maps[name], maps[name], opacity=0.6) for name in _page(list(maps), method)]
    )


def showChart(chart: Node) -> None:
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpPlotView)
    slicer.modules.plots.logic().ShowChartInLayout(chart)


def _page(names: Sequence[str], name: str) -> Sequence[str]:
    start = min(names.index(name) // _AT_ONCE * _AT_ONCE, max(len(names) - _AT_ONCE, 0))
    return names[start : start + _AT_ONCE]
