"""Whose image a volume is, and a CT's tube voltage. The files that the engine is given have no room for either."""

import json
from collections.abc import Mapping
from typing import Any

import slicer

from sapct.files.origin import result_tags
from SAPPseudoCTLib.scene.voxels import Node

_OF_A_RESULT = "SAPPseudoCT.tags"
_IDENTITY = {
    "patient_id": "0010,0020",
    "patient_name": "0010,0010",
    "birth_date": "0010,0030",
    "study_uid": "0020,000d",
    "study_date": "0008,0020",
    "frame_of_reference_uid": "0020,0052",
}
_MODALITY, _KVP = "0008,0060", "0018,0060"


def tagsOf(node: Node) -> dict[str, Any]:
    """The fields of the engine's `Header`, for a result or a volume that was loaded from the DICOM database."""
    if stored := node.GetAttribute(_OF_A_RESULT):
        return json.loads(stored)
    instances, database = (
        (node.GetAttribute("DICOM.instanceUIDs") or "").split(),
        getattr(slicer, "dicomDatabase", None),
    )
    if not (instances and database and database.fileForInstance(instances[0])):
        return {}
    tags = {name: database.instanceValue(instances[0], tag).strip() for name, tag in _IDENTITY.items()}
    if node.GetParentTransformNode():  # the user has registered it, so it has left its own frame
        tags["study_uid"] = tags["frame_of_reference_uid"] = ""
    modality, kvp = (database.instanceValue(instances[0], tag).strip() for tag in (_MODALITY, _KVP))
    return tags | {"modality": modality, "kvp": float(kvp.replace(",", ".") or 0) or None}


def anonymous(tags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in tags.items() if name not in (*_IDENTITY, "marks")}


def markResult(node: Node, record: Mapping[str, Any]) -> None:
    """Keep with a run's image what its `run.json` says of it, also in a saved scene."""
    node.SetAttribute(_OF_A_RESULT, json.dumps(result_tags(record)))
