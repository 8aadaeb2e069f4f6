"""The content hash of a node, computed again only when VTK says that something changed."""

import vtk

from SAPPseudoCTLib.scene.segments import labelmapOf, maskOf
from SAPPseudoCTLib.scene.voxels import Node, Voxels

_known: dict[tuple[object, ...], str] = {}


def voxelsOf(node: Node) -> Voxels:
    return maskOf(node) if node.IsA("vtkMRMLSegmentationNode") else Voxels.ofVolume(node)


def modifiedAt(node: Node) -> tuple[object, ...] | None:
    """It changes whenever the voxels or their grid do. None if the node is missing or empty."""
    matrix = vtk.vtkMatrix4x4()
    if node and node.IsA("vtkMRMLVolumeNode"):
        image = node.GetImageData()
        node.GetIJKToRASMatrix(matrix)
    else:
        image = labelmapOf(node)
    return None if image is None else (node.GetID(), image.GetMTime(), tuple(matrix.GetData()))


def stampOf(node: Node) -> str:
    """The content hash of a volume or a mask; empty if the node is missing or empty."""
    if not (modified := modifiedAt(node)):
        return ""
    parent = node.GetParentTransformNode()
    key = modified, (parent.GetID(), parent.GetMTime(), parent.GetTransformToWorldMTime()) if parent else None
    if key not in _known:
        _known[key] = voxelsOf(node).stamp()
    return _known[key]
