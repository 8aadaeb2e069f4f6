"""Images between nodes and files. Files are in world coordinates: parent transforms are applied on the way out."""

from __future__ import annotations

import hashlib
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

Node = Any
"""A MRML node. VTK's wrappers carry no types."""

_SHEAR_TOLERANCE = 1e-5
_LATTICE = np.array(list(itertools.product(np.linspace(0, 1, 9), repeat=3)))


@dataclass(frozen=True, eq=False)
class Voxels:
    array: np.ndarray
    """Indexed [k, j, i]."""
    ijkToRas: np.ndarray
    parent: Node = None
    """The parent transform node, which maps the node's RAS to world coordinates."""

    @classmethod
    def read(cls, path: Path | str) -> Voxels:
        """Read a file without adding a node, so that the scene never refers to a temporary file."""
        if not Path(path).is_file():
            raise FileNotFoundError(f"{path} is missing")
        volume = slicer.vtkMRMLScalarVolumeNode()
        if not _storage(path).ReadData(volume):
            raise OSError(f"{path} cannot be read as an image")
        return cls.ofVolume(volume)

    @classmethod
    def ofVolume(cls, volume: Node) -> Voxels:
        matrix = vtk.vtkMatrix4x4()
        volume.GetIJKToRASMatrix(matrix)
        array = slicer.util.arrayFromVolume(volume)
        return cls(array, slicer.util.arrayFromVTKMatrix(matrix), volume.GetParentTransformNode())

    def image(self) -> vtk.vtkImageData:
        image = vtk.vtkImageData()
        image.SetDimensions(self.array.shape[::-1])
        image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(self.array.ravel(), deep=True))
        return image

    def isOn(self, other: Voxels) -> bool:
        return self.array.shape == other.array.shape and np.allclose(self.ijkToRas, other.ijkToRas, rtol=0, atol=1e-3)

    def trimmed(self) -> Voxels:
        """All that is not 0, with one empty voxel around it."""
        inside = self.array != 0
        if not inside.any():
            return Voxels(np.zeros((2, 2, 2), self.array.dtype), np.eye(4))
        spans = [np.flatnonzero(inside.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        shift = np.eye(4)
        shift[:3, 3] = [span[0] - 1 for span in reversed(spans)]
        cropped = self.array[tuple(slice(span[0], span[-1] + 1) for span in spans)]
        return Voxels(np.pad(cropped, 1), self.ijkToRas @ shift, self.parent)

    def toWorld(self) -> np.ndarray:
        """From indices to the world. Of a parent transform that warps, nothing is applied."""
        linear = vtk.vtkTransform()
        isLinear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(toWorld(self.parent), linear)
        return slicer.util.arrayFromVTKMatrix(linear.GetMatrix()) @ self.ijkToRas if isLinear else self.ijkToRas

    def intoVolume(self, volume: Node, inPlace: bool = False) -> None:
        """`inPlace` leaves the volume under its transform."""
        with slicer.util.NodeModify(volume):
            if not inPlace:
                volume.SetAndObserveTransformNodeID(None)
            volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(self.ijkToRas))
            volume.SetAndObserveImageData(self.image())

    def write(self, path: Path) -> None:
        if not _storage(path).WriteData(self.inWorld()):
            raise OSError(f"{path} cannot be written")

    def stamp(self) -> str:
        """A hash of the values and of where they lie in the world. Saving and loading a scene leaves it the same."""
        points, moved = vtk.vtkPoints(), vtk.vtkPoints()
        points.SetData(numpy_support.numpy_to_vtk(self.ras(_LATTICE * self.array.shape), deep=True))
        moved.SetDataTypeToDouble()
        toWorld(self.parent).TransformPoints(points, moved)
        digest = hashlib.sha256(np.ascontiguousarray(self.array).data)
        digest.update(str((self.array.shape, coarse(numpy_support.vtk_to_numpy(moved.GetData())))).encode())
        return digest.hexdigest()[:16]

    def ras(self, indices: Any) -> np.ndarray:
        """The positions of array indices [k, j, i], before the parent transform."""
        return np.asarray(indices, float)[..., ::-1] @ self.ijkToRas[:3, :3].T + self.ijkToRas[:3, 3]

    def inWorld(self) -> Node:
        """A volume outside the scene. It is resampled only if a warp or a shear leaves no other way."""
        volume, transform, linear = slicer.vtkMRMLScalarVolumeNode(), toWorld(self.parent), vtk.vtkTransform()
        isLinear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear)
        placed = self.toWorld()
        spacing = np.linalg.norm(placed[:3, :3], axis=0)
        left, stretch, right = np.linalg.svd(placed[:3, :3] / spacing)
        if isLinear and np.ptp(stretch) < _SHEAR_TOLERANCE:
            Voxels(self.array, placed).intoVolume(volume)
            return volume
        square = placed.copy()
        square[:3, :3] = left @ right * spacing
        Voxels(self.array, square).intoVolume(volume)
        transform.PreMultiply()
        transform.Concatenate(slicer.util.vtkMatrixFromArray(self.ijkToRas @ np.linalg.inv(square)))
        volume.ApplyNonLinearTransform(transform)
        return volume


def _storage(path: Path | str) -> Node:
    storage = slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetFileName(str(path))
    storage.SetSingleFile(True)
    storage.SetUseCompression(False)
    storage.SetForceRightHandedIJKCoordinateSystem(False)
    return storage


def arrayOf(image: vtk.vtkImageData) -> np.ndarray:
    return numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])


def toWorld(parent: Node) -> vtk.vtkGeneralTransform:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(parent, None, transform)
    return transform


def coarse(millimetres: Any) -> list[int]:
    """Quantise to 0.01 mm. The offset keeps round values off the bin edges, where rounding errors would flip them."""
    return np.floor(np.ravel(millimetres) * 100 + 1 / np.pi).astype(int).tolist()


def flipped(point: Any) -> list[float]:
    """RAS to LPS, or LPS to RAS."""
    return [-point[0], -point[1], point[2]]
