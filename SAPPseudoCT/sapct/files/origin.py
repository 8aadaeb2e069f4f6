"""The header of an image file that has no tags of its own: a run's result, or a volume that Slicer hands over.

This module needs only the standard library.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sapct.header import STANDARD_KVP, Header

RUN_RECORD = "run.json"
REJECTED = "rejected"
"""The folder, among a run's results, for the images of a run that failed."""
RESULT_MR = "preprocessed/mr.nii.gz"
"""What a run keeps of the MR, so that a reference CT can be aligned to it later."""
RESULT_DIXON = "preprocessed/dixon_ct.nii.gz"
"""The pseudo-CT of the method `dixon`, which stands in for a scanner's μ-map that was not kept."""
RESULT_IMAGES = ("pseudo_ct", "mumap", "bone", "body", "lungs", "asm", "uncertainty", "sources", "corrections")
IDENTITY = ("patient_id", "patient_name", "birth_date", "study_uid", "study_date", "frame_of_reference_uid")
OF_A_VOLUME = (*IDENTITY, "modality", "kvp", "patient_position")
"""The fields of `Header` that a volume keeps in Slicer."""


def tags_file(image: Path) -> Path:
    """Where Slicer puts the fields of a volume's `Header`, as JSON."""
    return image.with_name(f"{image.name}.header.json")


def result_tags(record: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Header` for the images of the run with this `run.json`."""
    kvp = record["settings"]["attenuation"]["kvp"]
    is_unknown = record.get("atlases_of_unknown_kvp", True) or not record.get("earlier_ct", {"kvp": kvp})["kvp"]
    is_guess = kvp == STANDARD_KVP and is_unknown
    tags = {"marks": record.get("patient", {}).get("marks", {}), "kvp": None if is_guess else float(kvp)}
    return tags | ({"rejected": True} if has_failed(record) else {})


def has_failed(record: Mapping[str, Any]) -> bool:
    """Whether a run's verdict is fail, or its reviewer rejected it. The records of version 0.1.0 have neither."""
    return record.get("verdict", {}).get("overall") == "fail" or record.get("review", {}).get("decision") == "rejected"


def image_folder(out: Path, record: Mapping[str, Any]) -> Path:
    """Where a run's images are. Those of a failed run lie apart, so that no script takes them for a result."""
    return out / REJECTED if has_failed(record) else out


def header_beside(image: Path) -> Header | None:
    if tags_file(image).is_file():
        return _header(json.loads(tags_file(image).read_bytes()))
    image = image.resolve()
    if image.name.removesuffix(".nii.gz") in RESULT_IMAGES:
        for folder in image.parents[: 2 if image.parent.name == REJECTED else 1]:
            with suppress(OSError, ValueError, KeyError, TypeError):  # no record, or another program's
                return _header(result_tags(json.loads((folder / RUN_RECORD).read_bytes())), folder)
    return None


def _header(tags: Mapping[str, Any], results: Path | None = None) -> Header:
    fields = {**tags, "marks": tuple(tags.get("marks", {}).items())}
    return Header(**fields, results=results)
