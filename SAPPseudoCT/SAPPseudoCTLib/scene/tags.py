"""Whose image a volume is, and a CT's tube voltage. The files that the engine is given have no room for either."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import slicer

from sapct.files.origin import IDENTITY, result_tags
from SAPPseudoCTLib.scene.voxels import Node

_KEPT = "SAPPseudoCT.tags"
_TAGS = {
    "patient_id": "0010,0020",
    "patient_name": "0010,0010",
    "birth_date": "0010,0030",
    "study_uid": "0020,000d",
    "study_date": "0008,0020",
    "frame_of_reference_uid": "0020,0052",
    "modality": "0008,0060",
    "kvp": "0018,0060",
}
_FRAME = "00200052"


def tagsOf(node: Node) -> dict[str, Any]:
    """The fields of the engine's `Header`, for a result or a volume that was loaded from DICOM."""
    tags = json.loads(node.GetAttribute(_KEPT) or "{}") or _inDatabase(node)
    # The user has registered an input that is under a transform, so it has left its own frame.
    if node.GetParentTransformNode() and "study_uid" in tags:
        tags["study_uid"] = tags["frame_of_reference_uid"] = ""
    if node.GetParentTransformNode() and tags.get("study"):
        tags["study"] = json.dumps({tag: value for tag, value in json.loads(tags["study"]).items() if tag != _FRAME})
    return tags


def databaseFile(node: Node) -> str:
    """A file of a volume that Slicer's DICOM module loaded; empty for any other."""
    instances, database = (
        (node.GetAttribute("DICOM.instanceUIDs") or "").split(),
        getattr(slicer, "dicomDatabase", None),
    )
    return (instances and database and database.fileForInstance(instances[0])) or ""


def _inDatabase(node: Node) -> dict[str, Any]:
    if not (file := databaseFile(node)):
        return {}
    instance = node.GetAttribute("DICOM.instanceUIDs").split()[0]
    tags = {name: slicer.dicomDatabase.instanceValue(instance, tag).strip() for name, tag in _TAGS.items()}
    study = _study(Path(file), instance) if Path(file).is_file() else ""
    return tags | {"kvp": float(tags["kvp"].replace(",", ".") or 0) or None, "study": study}


@lru_cache
def _study(file: Path, _instance: str) -> str:
    """The panels ask at every refresh. Another instance may come to lie under the same name."""
    from sapct.files.dicom.study_tags import study_json  # pydicom is slow to import

    return study_json(file)


def anonymous(tags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in tags.items() if name not in (*IDENTITY, "marks", "study")}


def keepTags(node: Node, tags: Mapping[str, Any]) -> None:
    """They stay with the volume in a saved scene."""
    node.SetAttribute(_KEPT, json.dumps(tags))


def markResult(node: Node, record: Mapping[str, Any], study: str | None = None) -> None:
    """Keep with a run's image what its `run.json` says of it, and the patient and study of its MR."""
    study = json.loads(node.GetAttribute(_KEPT) or "{}").get("study", "") if study is None else study
    keepTags(node, result_tags(record) | {"study": study})
