"""A mask as the one segment of a segmentation node. With a node each, painting one never erases another."""

import numpy as np
import slicer
import vtk

from sapct.errors import InputError
from SAPPseudoCTLib.scene.parameters import Parameters
from SAPPseudoCTLib.scene.placing import placed
from SAPPseudoCTLib.scene.voxels import Node, Voxels, arrayOf

SEGMENT = "mask"
_SEGMENTS = {
    "bone_mask": ("Given bone mask", (0.9, 0.4, 0.8)),
    "body": ("Body", (0.3, 0.8, 0.4)),
    "lungs": ("Lungs", (0.2, 0.6, 1.0)),
    "bone": ("Bone", (1.0, 0.65, 0.15)),
}
_STANDARD_VIEWS = ("vtkMRMLSliceNodeRed", "vtkMRMLSliceNodeYellow", "vtkMRMLSliceNodeGreen", "vtkMRMLViewNode1")
_LABELMAP = slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName()


def setMask(node: Node, mask: Voxels, name: str, colour: tuple[float, float, float]) -> None:
    labelmap = slicer.vtkOrientedImageData()
    labelmap.ShallowCopy(Voxels((mask.array > 0).view(np.uint8), mask.ijkToRas).image())
    labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(mask.ijkToRas))
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(colour)
    segment.AddRepresentation(_LABELMAP, labelmap)
    converter, segmentation = slicer.vtkSegmentationConverter, node.GetSegmentation()
    node.SetAndObserveTransformNodeID(None)
    if segmentation.GetSegment(SEGMENT):
        segmentation.RemoveSegment(SEGMENT)
    geometry = converter.SerializeImageGeometry(labelmap)
    segmentation.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)
    segmentation.AddSegment(segment, SEGMENT)


def labelmapOf(node: Node) -> slicer.vtkOrientedImageData | None:
    segment = node.GetSegmentation().GetSegment(SEGMENT) if node else None
    return segment.GetRepresentation(_LABELMAP) if segment else None


def maskOf(node: Node, segmentId: str = SEGMENT) -> Voxels:
    """The segment with one empty voxel around it, whatever extent Slicer happens to hold it in."""
    labelmap = node.GetBinaryLabelmapInternalRepresentation(segmentId)
    value = node.GetSegmentation().GetSegment(segmentId).GetLabelValue()
    inside = np.zeros((1, 1, 1), bool) if labelmap.IsEmpty() else arrayOf(labelmap) == value
    matrix, shift = vtk.vtkMatrix4x4(), np.eye(4)
    labelmap.GetImageToWorldMatrix(matrix)
    shift[:3, 3] = labelmap.GetExtent()[::2]
    ijkToRas = slicer.util.arrayFromVTKMatrix(matrix) @ shift
    return Voxels(inside.view(np.uint8), ijkToRas, node.GetParentTransformNode()).trimmed()


def visibleSegments(node: Node, grid: Voxels) -> Voxels:
    """The segments of any segmentation that are not hidden, as one mask on a grid in the world."""
    display, union = node.GetDisplayNode(), np.zeros(grid.array.shape, np.uint8)
    shown = [one for one in node.GetSegmentation().GetSegmentIDs() if not display or display.GetSegmentVisibility(one)]
    node.CreateBinaryLabelmapRepresentation()
    for segmentId in shown:
        box, values = placed(Voxels.ofVolume(maskOf(node, segmentId).inWorld()).trimmed(), grid)
        union[box] |= values > 0
    if not union.any():
        raise InputError(f"“{node.GetName()}” has no visible segment within the patient's images.")
    return Voxels(union, grid.ijkToRas)


def putMask(parameters: Parameters, role: str, mask: Voxels) -> Node:
    """A mask into its output node."""
    name, colour = _SEGMENTS[role]
    isNew = not parameters.output(role)
    node = parameters.ensureOutput(role, "vtkMRMLSegmentationNode", name)
    if isNew:
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetVisibility2DFill(role == "lungs")
        node.GetDisplayNode().SetOpacity2DFill(0.3)
        inStandardViews(node.GetDisplayNode())
        # Surface nets with their own smoothing take a fraction of the default's time.
        node.GetSegmentation().SetConversionParameter("Conversion method", "1")
        node.GetSegmentation().SetConversionParameter("SurfaceNets smoothing", "1")
    setMask(node, mask, name, colour)
    return node


def inStandardViews(display: Node) -> None:
    """Keep overlays out of the side-by-side layouts."""
    for view in _STANDARD_VIEWS:
        display.AddViewNodeID(view)
