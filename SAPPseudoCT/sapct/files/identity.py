"""Whether images are of one patient, by their DICOM tags. This module needs only the standard library."""

import hashlib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping

from sapct.errors import InputError
from sapct.findings import Finding
from sapct.header import Header

Named = Mapping[str, Header | None]
"""Each image's header, by the name that a message gives the image."""

_OF_THE_PERSON = {"patient_id": "Patient IDs", "patient_name": "names", "birth_date": "birth dates"}
_STUDY, _FRAME = "study_uid", "frame_of_reference_uid"
# So few digits that many names, IDs and birth dates share each mark, and none can be worked out from it.
_DIGITS = {"patient_id": 4, "patient_name": 4, "birth_date": 2, _STUDY: 8, _FRAME: 8}
_OVERRIDE = "If they are one person's and {}, say so with --same-patient (in Slicer: One person)"


def check_person(headers: Named) -> None:
    """Raise `InputError` if two images, or two stations of one, differ in Patient ID, name or birth date."""
    for names, one, other in _pairs(headers):
        if unlike := [title for tag, title in _OF_THE_PERSON.items() if _agree(one, other, tag) is False]:
            advice = _OVERRIDE.format("were pseudonymised apart")
            raise InputError(f"{names} are of different patients: their {' and '.join(unlike)} differ. {advice}")


def check_examination(headers: Named) -> list[Finding]:
    """As `check_person`, for images that are used where they lie, and so must share a frame of reference."""
    check_person(headers)
    findings = []
    for names, one, other in _pairs(headers):
        frame, study = _agree(one, other, _FRAME), _agree(one, other, _STUDY)
        if frame is False or (frame is None and study is False):
            what = "studies" if frame is None else "frames of reference"
            advice = _OVERRIDE.format("in the same coordinates")
            raise InputError(f"{names} are not of one examination: their {what} differ. {advice}")
        if study is False:
            # A PET/MR examination that is ordered as two is filed as two studies.
            message = "The images share a frame of reference, but are of different studies. Are they of one visit?"
            findings = [Finding("other-study", message)]
    return findings


def share_id(one: Header | None, other: Header | None) -> bool:
    """Whether both have a Patient ID, and it is the same."""
    return bool(one and other and _agree(one, other, "patient_id"))


def marks_of(headers: Iterable[Header | None]) -> dict[str, str]:
    """Short hashes of the identifying tags, each from the first header that has it, for a result to keep."""
    return {tag: mark for header in reversed(list(headers)) if header for tag, mark in _marks(header).items()}


def _pairs(headers: Named) -> Iterable[tuple[str, Header, Header]]:
    parts = [(name, part) for name, header in headers.items() if header for part in header.parts or (header,)]
    for (name, one), (other_name, other) in itertools.combinations(parts, 2):
        yield f"the stations of {name}" if name == other_name else f"{name} and {other_name}", one, other


def _agree(one: Header, other: Header, tag: str) -> bool | None:
    """None if either lacks the tag."""
    by_mark = one.marks or other.marks
    first, second = (_marks(header).get(tag) if by_mark else _spelling(header, tag) for header in (one, other))
    return first == second if first and second else None


def _marks(header: Header) -> dict[str, str]:
    values = {tag: value for tag in _DIGITS if (value := _spelling(header, tag))}
    own = {tag: hashlib.sha256(value.encode()).hexdigest()[: _DIGITS[tag]] for tag, value in values.items()}
    return own | dict(header.marks)


def _spelling(header: Header, tag: str) -> str:
    """A tag's value without what differs between two scanners' worklists, such as case, accents and middle names."""
    value = getattr(header, tag).strip().casefold()
    if tag == "birth_date":
        return re.sub(r"\D", "", value)
    if tag != "patient_name":
        return value
    letters = "".join(c for c in unicodedata.normalize("NFKD", value) if not unicodedata.combining(c))
    family_and_given = " ".join(letters.strip("=").partition("=")[0].split("^")[:2])
    return " ".join(sorted(re.findall(r"[^\W_]+", family_and_given)))
