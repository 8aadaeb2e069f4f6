"""What both modules keep in their parameter node, and so in a saved scene."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.library.manifest import Manifest, read_manifest
from sapct.settings import Settings
from SAPPseudoCTLib.scene.voxels import Node

FOLDER_UID = "SAPPseudoCT"
_OUTPUT, _SCRATCH = "output.", "SAPPseudoCT.scratch"


class Parameters:
    def __init__(self, node: Node) -> None:
        self._node, self.scene = node, node.GetScene()

    @property
    def node(self) -> Node:
        return self._node

    def get(self, name: str, default: Any = None) -> Any:
        text = self.node.GetParameter(name)
        return json.loads(text) if text else default

    def set(self, name: str, value: Any) -> None:
        self.node.SetParameter(name, "" if value is None else json.dumps(value))

    @property
    def settings(self) -> Settings:
        return Settings().changed(self.get("settings", {}))

    @settings.setter
    def settings(self, settings: Settings) -> None:
        values = {name: settings.value(name) for name, spec in settings.specs().items()}
        self.set("settings", {name: value for name, value in values.items() if value != Settings().value(name)})

    def change(self, values: Mapping[str, Any]) -> None:
        """Change settings by their full names, such as `selection.window_mm`."""
        self.settings = self.settings.changed(values)

    @property
    def library(self) -> str:
        return self.get("library", "")

    @library.setter
    def library(self, folder: Path | str) -> None:
        self.set("library", folder and str(Path(folder).absolute()))

    def manifest(self) -> Manifest:
        if not self.library:
            raise InputError("Choose an atlas library, or build one.")
        return read_manifest(Path(self.library))

    def output(self, role: str) -> Node:
        return self.node.GetNodeReference(_OUTPUT + role)

    def outputRoles(self) -> list[str]:
        roles = (self.node.GetNthNodeReferenceRole(n) for n in range(self.node.GetNumberOfNodeReferenceRoles()))
        names = [role.removeprefix(_OUTPUT) for role in roles if role.startswith(_OUTPUT)]
        return [name for name in names if self.output(name)]

    def ensureOutput(self, role: str, className: str, name: str) -> Node:
        """The node of this role, made in the module's folder if there is none."""
        if not self.output(role):
            node = self.scene.CreateNodeByClass(className)
            node.UnRegister(None)
            node.SetName(self.nodeName(name))
            node.SetHideFromEditors(False)
            self.scene.AddNode(node)
            self.node.SetNodeReferenceID(_OUTPUT + role, node.GetID())
            tree = self.scene.GetSubjectHierarchyNode()
            folder = self._folder()
            tree.CreateItem(folder, node)
            tree.SetItemParent(tree.GetItemByDataNode(node), folder)
        return self.output(role)

    def removeOutput(self, role: str) -> None:
        if node := self.output(role):
            self.scene.RemoveNode(node)

    def releaseOutput(self, role: str) -> None:
        """Leave an output in the scene as an ordinary node, which no run replaces."""
        self.output(role).SetName(self.scene.GenerateUniqueName(f"Edited {self.output(role).GetName()}"))
        self.node.RemoveNodeReferenceIDs(_OUTPUT + role)

    def nodeName(self, title: str) -> str:
        return title

    def parentItem(self) -> int:
        """Where the outputs' folder goes in the Data module."""
        return self.scene.GetSubjectHierarchyNode().GetSceneItemID()

    def folderName(self) -> str:
        return self.node.GetName()

    def _folder(self) -> int:
        # Item IDs change when a scene is loaded; UIDs do not.
        tree, uid = self.scene.GetSubjectHierarchyNode(), self.get("folder") or uuid.uuid4().hex
        parent, folder = self.parentItem(), tree.GetItemByUID(FOLDER_UID, uid)
        if not folder:
            folder = tree.CreateFolderItem(parent, self.folderName())
            tree.SetItemUID(folder, FOLDER_UID, uid)
            self.set("folder", uid)
        return folder


def scratch(scene: Node, className: str, name: str) -> Node:
    """The node of this name that is not saved with the scene; it is made if there is none."""
    nodes = scene.GetNodesByClass(className)
    nodes.UnRegister(None)
    if not (node := next((one for one in nodes if one.GetAttribute(_SCRATCH) == name), None)):
        node = scene.CreateNodeByClass(className)
        node.UnRegister(None)
        node.SetName(name)
        # The Data module logs errors about a segmentation that it may not list.
        node.SetHideFromEditors(not node.IsA("vtkMRMLSegmentationNode"))
        node.SetSaveWithScene(False)
        node.SetAttribute(_SCRATCH, name)
        scene.AddNode(node)
        if node.IsA("vtkMRMLDisplayableNode"):
            node.CreateDefaultDisplayNodes()
            node.GetDisplayNode().SetSaveWithScene(False)
    return node
