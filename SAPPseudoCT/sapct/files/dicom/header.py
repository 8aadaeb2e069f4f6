"""From the tags of a volume's slices to its `Header`."""

from collections.abc import Sequence
from statistics import median
from typing import Any

from sapct.files.dicom.position import patient_position
from sapct.files.dicom.slices import Slice
from sapct.header import Header

_KEYWORDS = {
    "patient_id": "PatientID",
    "patient_name": "PatientName",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "study_uid": "StudyInstanceUID",
    "study_date": "StudyDate",
    "frame_of_reference_uid": "FrameOfReferenceUID",
    "modality": "Modality",
}


def header_of(stack: Sequence[Slice]) -> Header:
    texts: dict[str, Any] = {name: str(stack[0].get(keyword, "")).strip() for name, keyword in _KEYWORDS.items()}
    voltages = [kvp for item in stack if (kvp := float(item.get("KVP", 0))) > 0]
    files = tuple(sorted({item.path for item in stack}))
    return Header(
        **texts, kvp=median(voltages) if voltages else None, patient_position=patient_position(stack[0]), files=files
    )
