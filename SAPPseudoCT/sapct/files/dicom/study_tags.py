"""The tags that say whose a series is and which study it is of. Only pydicom is needed, which Slicer has too."""

from pathlib import Path

from pydicom import Dataset

from sapct.files.dicom.datasets import read_dataset

# The standard wants the first of these present even if empty, and the others only with a value.
ALWAYS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientPosition", "PositionReferenceIndicator"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_IF_KNOWN = (
    *("IssuerOfPatientID", "PatientAge", "PatientSize", "PatientWeight", "StudyDescription", "BodyPartExamined"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence", "Laterality"),
    *("StudyInstanceUID", "FrameOfReferenceUID"),
)


def study_tags(source: Dataset) -> Dataset:
    tags = Dataset()
    for keyword in filter(source.get, (*ALWAYS, *_IF_KNOWN)):
        tags.add(source[keyword])
    return tags


def study_json(file: Path) -> str:
    """A file's tags, as `Header.study` keeps them."""
    return study_tags(read_dataset(file)).to_json(suppress_invalid_tags=True)
