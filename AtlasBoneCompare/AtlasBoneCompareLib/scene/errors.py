"""A distance-error map's values on the bone's surface."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from SAPPseudoCTLib.scene.voxels import Voxels

ERROR_ARRAY = "Distance error"


def errorSurface(bone: Voxels, errors: Voxels) -> vtk.vtkPolyData:
    """The surface of `bone` in RAS, with the error of the bone voxel under each point. Both are on one grid."""
    contour = vtk.vtkFlyingEdges3D()
    # The margin closes bones that leave the image.
    contour.SetInputData(Voxels(np.pad(bone.array > 0, 1).astype(np.float32), bone.ijkToRas).image())
    contour.SetValue(0, 0.5)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    surface = contour.GetOutput()
    if not surface.GetNumberOfPoints():
        return surface
    # Each point lies halfway between a bone voxel and one outside, where the map is 0.
    points, padded = numpy_support.vtk_to_numpy(surface.GetPoints().GetData())[:, ::-1], np.pad(errors.array, 1)
    sides = [padded[tuple(side(points).astype(int).T)] for side in (np.floor, np.ceil)]
    values = numpy_support.numpy_to_vtk(np.maximum(*sides), deep=True)
    values.SetName(ERROR_ARRAY)
    surface.GetPointData().SetScalars(values)

    toRas = vtk.vtkTransform()
    toRas.SetMatrix(slicer.util.vtkMatrixFromArray(bone.ijkToRas))
    toRas.Translate(-1, -1, -1)
    placed, smooth, normals = vtk.vtkTransformFilter(), vtk.vtkWindowedSincPolyDataFilter(), vtk.vtkPolyDataNormals()
    placed.SetInputData(surface)
    placed.SetTransform(toRas)
    smooth.SetInputConnection(placed.GetOutputPort())
    smooth.NormalizeCoordinatesOn()
    normals.SetInputConnection(smooth.GetOutputPort())
    normals.SplittingOff()
    normals.ConsistencyOn()
    normals.SetFlipNormals(bool(np.linalg.det(bone.ijkToRas) < 0))
    normals.Update()
    return normals.GetOutput()
