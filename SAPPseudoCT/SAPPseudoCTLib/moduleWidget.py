"""What the two modules' widgets share: following the scene and the engine, and running what the user asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import qt
import slicer
import vtk
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from sapct.errors import InputError
from SAPPseudoCTLib.dialogs import confirmed, loadPanel, quietly
from SAPPseudoCTLib.engine import sharedEngine
from SAPPseudoCTLib.interpreter import packagesFolder
from SAPPseudoCTLib.job import EngineError, Job, NotInstalledError
from SAPPseudoCTLib.packages import DEFAULT, Packages
from SAPPseudoCTLib.panels.progress import ProgressPanel
from SAPPseudoCTLib.scene.voxels import Node
from SAPPseudoCTLib.wrapping import Wrapping

_CHANGES = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkMRMLMarkupsNode.PointModifiedEvent,
)


class Panel(Protocol):
    def refresh(self) -> None:
        """Show what the parameter node holds."""


class ModuleWidget(ScriptedLoadableModuleWidget, VTKObservationMixin):
    logic: Any

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        VTKObservationMixin.__init__(self)
        self.engine = sharedEngine()
        self.panels: list[Panel] = []
        # Many changes come at once; one refresh follows them all.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.refresh)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.ui = loadPanel(Path(self.resourcePath(f"UI/{self.moduleName}.ui")), self.parent)
        self.progress = ProgressPanel(self.ui.progressBox, self.engine)
        self.panels.append(self.progress)
        self._wrapping = Wrapping(self.ui.progressBox.parentWidget())
        self.engine.listeners.append(self.refreshSoon)
        scene = slicer.mrmlScene
        for event in (scene.EndCloseEvent, scene.EndImportEvent, scene.EndBatchProcessEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self.refreshSoon)
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._deselect)

    def cleanup(self) -> None:
        self._timer.stop()
        self.engine.listeners.remove(self.refreshSoon)
        self.removeObservers()

    def enter(self) -> None:
        self.refreshSoon()

    def watched(self) -> list[Node]:
        """The nodes whose content the panels depend on."""
        return []

    def update(self) -> None:
        """Refresh the widgets that are in no panel."""

    def refreshSoon(self, *_: object) -> None:
        if self.parent.isEntered:
            self._timer.start(0)

    def refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self.removeObservers(self._onChange)
        self.update()
        for node in set(filter(None, (self.logic.getParameterNode(), self.logic.state.node, *self.watched()))):
            for event in _CHANGES:
                self.addObserver(node, event, self._onChange)
        for panel in self.panels:
            panel.refresh()
        self._wrapping.fitSoon()

    def attempt(self, action: Callable[[], object]) -> None:
        """Run a user's action. Errors are shown in the panel; missing packages are offered for download."""
        self.progress.say("")
        before = self.engine.job
        try:
            action()
        except NotInstalledError as error:
            self._offer(error.packages, action)
        except (InputError, EngineError, OSError) as error:
            self.progress.say(str(error))
        if self.engine.job and self.engine.job is not before:
            self.engine.job.owner = self.progress
        self.refreshSoon()

    def thenShow(self, job: Job, show: Callable[[Any], object]) -> None:
        """Call `show` with the state when the job has succeeded, unless it is another patient's turn by then."""
        patient = self.logic.state.node
        job.then(lambda: show(self.logic.state) if self.logic.state.node == patient else None)

    def mayBorrow(self, node: Node) -> bool:
        """Ask before another patient's node is used for this one."""
        owner, own = self.logic.state.owner(node), self.logic.state.name
        return not owner or confirmed(f"“{node.GetName()}” belongs to {owner.name}. Use it for {own} too?")

    def start(self, action: Callable[[], object]) -> None:
        """Like `attempt`, for an action that needs the engine: offer to install its packages first."""
        if self.engine.installed:
            self.attempt(action)
        else:
            self._offer(DEFAULT, action)

    def _offer(self, packages: Packages, action: Callable[[], object]) -> None:
        """Ask whether to download the packages, and run `action` once they are installed."""
        if confirmed(
            f"{packages.user} needs Python packages from PyPI, about {packages.size} once unpacked. They go into\n\n"
            f"{packagesFolder(packages)}\n\nand Slicer's own packages are not changed. Download them now?"
        ):
            self.attempt(lambda: self.engine.install(packages.name).then(lambda: self.attempt(action)))
        else:
            self.progress.say(f"{packages.user} cannot run until its packages are downloaded.")

    def onClick(self, button: qt.QAbstractButton, action: Callable[[], object], needsEngine: bool = False) -> None:
        button.connect("clicked()", lambda: self.start(action) if needsEngine else self.attempt(action))

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _deselect(self, _scene: object, _event: str, node: Node) -> None:
        """A selector whose node is deleted would move on to a neighbour, as if the user had chosen that."""
        for selector in self.parent.findChildren(slicer.qMRMLNodeComboBox):
            if selector.noneEnabled and selector.currentNode() == node:
                quietly(selector, selector.setCurrentNode, None)

    def _onChange(self, *_: object) -> None:
        self.refreshSoon()
