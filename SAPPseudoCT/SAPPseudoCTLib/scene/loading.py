"""What the engine read from a patient's DICOM files, as that patient's inputs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sapct.channels import CHANNELS, Content
from SAPPseudoCTLib.scene.display import CT, PET, Look, style
from SAPPseudoCTLib.scene.stamps import stampOf
from SAPPseudoCTLib.scene.state import State
from SAPPseudoCTLib.scene.tags import keepTags
from SAPPseudoCTLib.scene.voxels import Voxels

_LOOKS = {Content.SUV: PET, Content.CT: CT}


def takeInputs(state: State, event: Mapping[str, Any], label: str = "") -> None:
    """With an MR they begin a new patient, who goes by their ID, or else by `label`."""
    images = event["images"]
    for role in (role for role in CHANNELS if role in images):
        channel, tags = CHANNELS[role], event.get("tags", {}).get(role, {})
        volume = state.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", label or channel.title)
        Voxels.read(images[role]).intoVolume(volume)
        style(volume, replace(_LOOKS.get(channel.content, Look("")), name=channel.title))
        if tags:
            keepTags(volume, tags)
        state.setInput(role, volume)
        volume.SetName(state.nodeName(channel.title))
    state.parentItem()
    for role, path in event.get("dicom", {}).items():
        state.setDicom(role, path)
    if "pet" in event.get("dicom", {}):
        state.update("found", "pet", stampOf(state.input("pet")))
    state.set("notes", [*state.get("notes", []), *event.get("notes", ())])
