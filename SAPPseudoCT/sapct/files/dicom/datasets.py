"""DICOM files as scanners and archives really write them: also without a preamble, and with decimal commas."""

import struct
from pathlib import Path

import pydicom
from pydicom import Dataset
from pydicom.datadict import DicomDictionary
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.misc import is_dicom
from pydicom.uid import ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

DAMAGE = (
    *(AttributeError, BytesLengthException, EOFError, InvalidDicomError, NotImplementedError),
    *(OSError, TypeError, ValueError, struct.error),
)
"""What pydicom may raise on a damaged file."""

# Without a preamble a file begins with group 0002 or 0008, which soon gives the UID of its class.
_FIRST_GROUPS, _UID_ROOT = (b"\2\0", b"\x08\0", b"\0\x08"), b"1.2.840.10008."


def looks_like_dicom(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(1024)
    return (start.startswith(_FIRST_GROUPS) and _UID_ROOT in start) or is_dicom(path)


def read_dataset(path: Path, *, pixels: bool = False) -> Dataset:
    file = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if not file.file_meta.get("TransferSyntaxUID"):
        is_implicit, is_little = file.original_encoding
        explicit = ExplicitVRLittleEndian if is_little else ExplicitVRBigEndian
        file.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if is_implicit else explicit
    _mend_commas(file)
    return file


def _mend_commas(dataset: Dataset) -> None:
    """Turn the commas in decimal strings into points or, between numbers that have points, into separators."""
    for element in list(dataset.values()):
        raw = element.value if isinstance(element, RawDataElement) else None
        if raw is None and element.VR != "SQ":
            continue
        if raw is not None and b"," not in raw:
            continue  # parsing every element would take most of the time
        vr = element.VR or DicomDictionary.get(element.tag, ("",))[0]
        if vr == "SQ":
            for item in dataset[element.tag].value or ():
                _mend_commas(item)
        elif vr == "DS" and raw and isinstance(element, RawDataElement):
            is_separator = b"." in raw and b"\\" not in raw
            dataset[element.tag] = element._replace(value=raw.replace(b",", b"\\" if is_separator else b"."))
