"""Nodes as files for the engine."""

import hashlib
import json
from pathlib import Path

import slicer

from sapct.channels import MASKS
from sapct.errors import InputError
from sapct.files.origin import tags_file
from sapct.storage.atomic import replacing
from SAPPseudoCTLib.scene.stamps import stampOf, voxelsOf
from SAPPseudoCTLib.scene.state import INPUTS
from SAPPseudoCTLib.scene.tags import anonymous, tagsOf
from SAPPseudoCTLib.scene.voxels import Node, toWorld


class Outbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "inputs"
        self.folder.mkdir(exist_ok=True)
        self.names: dict[str, str] = {}
        """The node's name for each file."""
        self.samePatient = False
        """Whether, of the inputs, only the MR says whose it is, so that the engine has no other tags to compare."""

    def file(self, role: str, node: Node) -> str:
        """Write a node to a file, unless it is unchanged since the last call, and return the path."""
        stamp = stampOf(node)
        if not stamp:
            raise InputError(f"“{node.GetName()}” holds no image.")
        if node.IsA("vtkMRMLVolumeNode") and node.GetImageData().GetNumberOfScalarComponents() > 1:
            raise InputError(f"“{node.GetName()}” has several values in each voxel; one is needed.")
        # NIfTI rounds the geometry as the file that the volume came from did, which undoes Slicer's own rounding.
        tags = anonymous(tagsOf(node)) if self.samePatient and role in (*INPUTS[1:], *MASKS) else tagsOf(node)
        text = json.dumps(tags).encode()
        path = self.folder / f"{role}-{stamp}-{hashlib.sha256(text).hexdigest()[:8]}.nii"
        if not path.exists():
            for older in self.folder.glob(f"{role}-{'?' * len(stamp)}-*"):
                older.unlink()
            if tags:
                tags_file(path).write_bytes(text)
            with replacing(path) as temporary:
                voxelsOf(node).write(temporary)
        self.names[str(path)] = f"“{node.GetName()}”"
        return str(path)

    def regions(self, node: Node) -> str:
        """A label map, or a segmentation with its segments' names."""
        if node.IsA("vtkMRMLVolumeNode"):
            return self.file("regions", node)
        copy, storage = slicer.vtkMRMLSegmentationNode(), slicer.vtkMRMLSegmentationStorageNode()
        copy.GetSegmentation().DeepCopy(node.GetSegmentation())
        if node.GetParentTransformNode():
            copy.ApplyTransform(toWorld(node.GetParentTransformNode()))
        path = self.folder / "regions.seg.nrrd"
        storage.SetFileName(str(path))
        if not storage.WriteData(copy):
            raise InputError(f"“{node.GetName()}” cannot be written as a label map.")
        self.names[str(path)] = f"“{node.GetName()}”"
        return str(path)
