"""How the patient lay in the scanner."""

from collections.abc import Iterator

from pydicom import Dataset

from sapct.files.dicom.slices import Slice

# DICOM PS3.16, CID 21 and CID 20: each code in SNOMED CT, in the older SNOMED RT, and as its meaning.
_ENTRIES = {"HF": {"102540008", "F-10470", "headfirst"}, "FF": {"102541007", "F-10480", "feet-first"}}
_ROTATIONS = {
    "S": {"40199007", "F-10340", "supine"},
    "P": {"1240000", "F-10310", "prone"},
    "DR": {"102535000", "F-10317", "right lateral decubitus"},
    "DL": {"102536004", "F-10319", "left lateral decubitus"},
}


def patient_position(item: Slice) -> str:
    """Patient Position, such as HFS, also from the code sequences that a PET has instead; empty if neither says."""
    if position := item.get("PatientPosition"):
        return str(position).strip().upper()
    words = set(_codes(item.sources[-1]))
    entry, rotation = ([key for key, codes in table.items() if codes & words] for table in (_ENTRIES, _ROTATIONS))
    return (*entry, "HF")[0] + (*rotation, "S")[0] if entry or rotation else ""


def _codes(dataset: Dataset) -> Iterator[str]:
    for name in ("Orientation", "OrientationModifier", "GantryRelationship"):
        for code in dataset.get(f"Patient{name}CodeSequence") or ():
            yield from (str(code.get("CodeValue")), str(code.get("CodeMeaning")).lower(), *_codes(code))
