"""Each patient's state is a parameter node of its own. The module's node only says whose turn it is."""

import uuid

import slicer

from SAPPseudoCTLib.scene.parameters import FOLDER_UID, Parameters
from SAPPseudoCTLib.scene.tags import tagsOf
from SAPPseudoCTLib.scene.voxels import Node

_CURRENT, _TAG = "current", "SAPPseudoCT.patient"
_INHERITED = ("library", "method", "settings")
"""What belongs to the site. A new patient starts with a copy."""
_OF_THE_MODULE = ("batch",)
_OVERLAYS = ("vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode")


class Patient(Parameters):
    """Before there is a patient, the module's own node stands in."""

    @property
    def tag(self) -> str:
        """Random, so that no two patients' nodes share a file name, even in scenes that are saved to one folder."""
        return self.node.GetAttribute(_TAG) or ""

    @property
    def name(self) -> str:
        return f"{self.get('label')} ({self.tag})" if self.tag else ""

    def input(self, role: str) -> Node:
        return self.node.GetNodeReference(role)

    def nodeName(self, title: str) -> str:
        return f"{title} of {self.name}" if self.tag else title

    def folderName(self) -> str:
        return self.nodeName("Results")

    def parentItem(self) -> int:
        """Their subject: that of the MR if it has one, or else a new one. Their loose inputs are moved into it."""
        tree = self.scene.GetSubjectHierarchyNode()
        root, subject = tree.GetSceneItemID(), tree.GetItemByUID(FOLDER_UID, f"subject-{self.tag}")
        if not self.tag:
            return root
        level = slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMLevelPatient()
        if not subject and (mr := self.input("mr")) and (item := tree.GetItemByDataNode(mr)):
            subject = tree.GetItemAncestorAtLevel(item, level)
        if not subject:
            subject = tree.CreateSubjectItem(root, self.name)
            tree.SetItemUID(subject, FOLDER_UID, f"subject-{self.tag}")
        inputs = [tree.GetItemByDataNode(node) or tree.CreateItem(root, node) for node in self.volumes()]
        for item in (*inputs, tree.GetItemByUID(FOLDER_UID, self.get("folder", "-"))):
            if item and tree.GetItemParent(item) == root:
                tree.SetItemParent(item, subject)
        return subject

    def volumes(self) -> list[Node]:
        """Their inputs."""
        return [node for role, node in _references(self.node).items() if "." not in role]

    def remove(self) -> None:
        """Take the patient and all their nodes out of the scene."""
        tree = self.scene.GetSubjectHierarchyNode()
        shared = {
            node for one in everyone(self.node) if one.node != self.node for node in _references(one.node).values()
        }
        own = {*self.volumes(), *map(self.output, self.outputRoles())} - shared
        # A view may still draw a label map, and needs its colours.
        for node in sorted(own, key=lambda node: node.IsA("vtkMRMLColorNode")):
            self.scene.RemoveNode(node)
        for uid in (self.get("folder", "-"), f"subject-{self.tag}"):
            if (item := tree.GetItemByUID(FOLDER_UID, uid)) and not tree.GetNumberOfItemChildren(item):
                tree.RemoveItem(item)
        self.scene.RemoveNode(self.node)


def current(module: Node) -> Node:
    return module.GetNodeReference(_CURRENT) or module


def everyone(module: Node) -> list[Patient]:
    nodes = module.GetScene().GetNodesByClass("vtkMRMLScriptedModuleNode")
    nodes.UnRegister(None)
    return [Patient(node) for node in nodes if node.GetAttribute(_TAG)]


def choose(module: Node, mr: Node) -> None:
    """Turn to the patient whose MR this is, or begin a new one; with None, to nobody."""
    known = everyone(module)
    if chosen := next((one.node for one in known if mr and one.input("mr") == mr), None):
        activate(module, chosen)
        return
    before = current(module)
    new = _begun(module, mr) if mr else module
    if mr and not known:
        _move(module, new)
        new.SetNodeReferenceID("mr", mr.GetID())
    else:
        for name in _INHERITED:
            new.SetParameter(name, before.GetParameter(name))
    activate(module, new)


def activate(module: Node, node: Node) -> None:
    module.SetNodeReferenceID(_CURRENT, None if node == module else node.GetID())
    for patient in everyone(module):
        # Nothing of a patient whose nodes were all deleted may stay in a saved scene.
        if patient.node != node and not _references(patient.node):
            module.GetScene().RemoveNode(patient.node)
    showOwnOverlays(module)


def showOwnOverlays(module: Node) -> None:
    """Hide the masks and seeds of the other patients, and show the current one's as they were left."""
    for patient in everyone(module):
        roles = (role for role in patient.outputRoles() if any(map(patient.output(role).IsA, _OVERLAYS)))
        displays = {role: display for role in roles if (display := patient.output(role).GetDisplayNode())}
        hidden = {role for role, display in displays.items() if display.GetVisibility()} | {*patient.get("hidden", [])}
        isCurrent = patient.node == current(module)
        for role in hidden & displays.keys():
            displays[role].SetVisibility(isCurrent)
        patient.set("hidden", None if isCurrent else sorted(hidden))


def migrate(module: Node) -> None:
    """Open a scene of release 0.1.0, which kept the last patient in the module's node and named all results alike."""
    if not module.GetParameter("hadPatient"):
        return
    mr, tree = module.GetNodeReference("patient"), module.GetScene().GetSubjectHierarchyNode()
    module.RemoveNodeReferenceIDs("patient")
    module.UnsetParameter("hadPatient")
    patient = Patient(_begun(module, mr))
    _move(module, patient.node)
    patient.node.SetNodeReferenceID("mr", mr and mr.GetID())
    folders: list[int] = []
    tree.GetItemChildren(tree.GetSceneItemID(), folders, True)
    for folder in folders:
        if (uid := tree.GetItemUID(folder, FOLDER_UID)) and tree.GetItemName(folder).startswith("Pseudo-CT"):
            whose = tree.GetItemName(folder).removeprefix("Pseudo-CT of ") + f" ({uid[:4]})"
            items: list[int] = []
            tree.GetItemChildren(folder, items)
            for node in filter(None, map(tree.GetItemDataNode, items)):
                title = node.GetName().replace("μ", "Mu")
                node.SetName(patient.nodeName(title) if uid == patient.get("folder") else f"{title} of {whose}")
    patient.parentItem()
    activate(module, patient.node)


def _begun(module: Node, mr: Node) -> Node:
    taken, tags = {one.tag for one in everyone(module)}, iter(lambda: uuid.uuid4().hex[:4], None)
    node = module.GetScene().AddNewNodeByClass("vtkMRMLScriptedModuleNode", "SAPPseudoCT patient")
    node.SetAttribute(_TAG, next(tag for tag in tags if tag not in taken))
    node.SetNodeReferenceID("mr", mr and mr.GetID())
    Patient(node).set("label", tagsOf(mr).get("patient_id") or mr.GetName() if mr else "patient")
    return node


def _move(module: Node, node: Node) -> None:
    for name in set(module.GetParameterNames()) - set(_OF_THE_MODULE):
        node.SetParameter(name, module.GetParameter(name))
        module.UnsetParameter(name)
    for role, other in _references(module).items():
        node.SetNodeReferenceID(role, other.GetID())
        module.RemoveNodeReferenceIDs(role)


def _references(node: Node) -> dict[str, Node]:
    roles = [node.GetNthNodeReferenceRole(n) for n in range(node.GetNumberOfNodeReferenceRoles())]
    return {role: other for role in roles if role != _CURRENT and (other := node.GetNodeReference(role))}
