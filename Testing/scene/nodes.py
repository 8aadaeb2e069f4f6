"""Scenes, volumes and transforms for the tests."""

import numpy as np
import slicer
import vtk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from SAPPseudoCTLib.scene.voxels import Voxels

_LOGICS = ("vtkSlicerColorLogic", "vtkSlicerMarkupsLogic", "vtkSlicerSegmentationsModuleLogic")
PEAK = (9, 14, 7)


def new_scene():
    """The scene, and the logics that register its node classes and must be kept alive."""
    scene, application = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    logics = [getattr(slicer, name)() for name in _LOGICS]
    for logic in logics:
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
    return scene, [application, *logics]


def affine(degrees=(0, 0, 0), scale=(1, 1, 1), shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * scale
    matrix[:3, 3] = shift
    return matrix


OBLIQUE = affine((20, -35, 50), (2.0, 2.5, 3.0), (-40.375, 12.5, 99.0))
LEFT_HANDED = affine((0, 0, 10), (2.0, -2.0, 3.0), (5, 6, 7))


def blob(matrix=OBLIQUE):
    """One bright spot, off centre along every axis."""
    array = np.zeros((20, 24, 28), np.float32)
    array[PEAK] = 1e4
    return Voxels(ndimage.gaussian_filter(array, 1.5), matrix)


def ball(radius=5, matrix=OBLIQUE):
    offsets = np.indices((20, 24, 28)) - np.reshape(PEAK, (3, 1, 1, 1))
    return Voxels((np.linalg.norm(offsets, axis=0) <= radius).astype(np.uint8), matrix)


def add_volume(scene, voxels, name="MR"):
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    voxels.intoVolume(volume)
    return volume


def put_under(node, transform):
    """`transform` is a matrix or a VTK transform."""
    parent = node.GetScene().AddNewNodeByClass("vtkMRMLTransformNode")
    if isinstance(transform, np.ndarray):
        parent.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(transform))
    else:
        parent.SetAndObserveTransformToParent(transform)
    node.SetAndObserveTransformNodeID(parent.GetID())
    return parent


def bend(point, by):
    """A warp that moves `point` and leaves the far surroundings."""
    corners = [np.add(point, 200 * np.subtract(corner, 0.5)) for corner in np.ndindex(2, 2, 2)]
    warp, sources, targets = vtk.vtkThinPlateSplineTransform(), vtk.vtkPoints(), vtk.vtkPoints()
    for source, target in zip([*corners, point], [*corners, np.add(point, by)], strict=True):
        sources.InsertNextPoint(source)
        targets.InsertNextPoint(target)
    warp.SetBasisToR()
    warp.SetSourceLandmarks(sources)
    warp.SetTargetLandmarks(targets)
    return warp


def centre_ras(image):
    """Of one of the engine's images."""
    return np.multiply(image.grid.point(ndimage.center_of_mass(image.array)), (-1, -1, 1))


def reloaded(scene, folder):
    """The scene after saving it as a bundle and loading that into a new one."""
    assert scene.WriteToMRB(str(folder / "scene.mrb"))
    return from_bundle(folder / "scene.mrb", folder)


def from_bundle(path, folder):
    again, cache, files = new_scene(), slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(folder / "cache"))
    files.SetCacheManager(cache)
    again[0].SetDataIOManager(files)
    assert again[0].ReadFromMRB(str(path))
    return again
