"""The tags that SUV depends on, with errors that name the tag."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydicom import Dataset
from pydicom.datadict import dictionary_description
from pydicom.tag import Tag
from pydicom.valuerep import DT

from sapct.errors import InputError
from sapct.files.dicom.slices import Slice

_MAKERS = {
    "GE": (r"^GE\b|^GEMS|^GENERAL ELECTRIC", 0x0009, "GEMS_PETD_01"),
    "Siemens": (r"SIEMENS|^CPS\b|^CTI\b", 0x0071, "SIEMENS MED PT"),
    "Philips": (r"PHILIPS", 0x7053, "Philips PET Private Group"),
}
_NO_DATE = "19000101"


def named(keyword: str) -> str:
    return f"{dictionary_description(keyword)} {Tag(keyword)}"


class Tags:
    """The DICOM tags of one slice and its radiopharmaceutical. `note` is called with each assumption made."""

    def __init__(self, item: Slice, note: Callable[[str], None]) -> None:
        self.item, self.note = item, note
        self._tracers = item.get("RadiopharmaceuticalInformationSequence") or [Dataset()]

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.item.path} cannot be turned into SUV: {cause}")

    def text(self, keyword: str) -> str:
        value = self._tracers[0].get(keyword, self.item.get(keyword))
        return "" if value is None else str(value).strip()

    def choice(self, keyword: str, *known: str) -> str:
        value = self._needed(keyword).upper()
        if value not in known:
            raise self.refusal(f"{named(keyword)} is {value}, not one of {', '.join(known)}")
        return value

    def number(self, keyword: str, *, zero: bool = False) -> float:
        """A positive number or, with `zero`, one that is not negative."""
        text = self._needed(keyword)
        value = _number(text)
        if not (value > 0 or (zero and value == 0)):
            raise self.refusal(f"{named(keyword)} is {text}")
        return value

    def moment(self, keyword: str, date_keyword: str | None = None) -> datetime:
        """A DT value, or a TM value on the day that `date_keyword` gives, if any does."""
        day = "" if date_keyword is None else self.text(date_keyword) or _NO_DATE
        return self.parsed(day + self._needed(keyword), named(keyword))

    def parsed(self, text: str, name: str) -> datetime:
        # Files from before DICOM 3 have colons in their times. A value without minutes cannot date a decay.
        text = text.replace(":", "")
        if re.match(r"\d{12}", text):
            zone = "" if re.search("[+-]", text) else self.text("TimezoneOffsetFromUTC")
            with suppress(ValueError):
                return datetime.fromisoformat(DT(text + zone).isoformat())
        raise self.refusal(f"{name} holds no valid time")

    def made_by(self, maker: str) -> bool:
        return bool(re.search(_MAKERS[maker][0], self.text("Manufacturer").upper()))

    def private(self, maker: str, element: int) -> str:
        """An element of the maker's PET block; empty if there is none."""
        _, group, creator = _MAKERS[maker]
        header = self.item.sources[-1]
        tag: Any = (group, 0x1000 + element)
        if creator in header.private_creators(group):
            tag = header.private_block(group, creator).get_tag(element)
        elif (group, 0x0010) in header or not self.made_by(maker):
            # Anonymisers drop the block's owner but keep its elements; only then is the usual place to be trusted.
            return ""
        value = header[tag].value if tag in header else None
        return (value.decode("latin-1") if isinstance(value, bytes) else str(value or "")).strip(" \0")

    def private_factor(self, maker: str, element: int) -> float | None:
        value = _number(self.private(maker, element))
        return value if value > 0 else None

    def _needed(self, keyword: str) -> str:
        if not (text := self.text(keyword)):
            raise self.refusal(f"{named(keyword)} is missing")
        return text


def _number(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    return math.nan
