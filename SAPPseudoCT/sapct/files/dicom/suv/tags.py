"""The tags that SUV depends on, with errors that name the tag."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from pydicom import Dataset
from pydicom.datadict import dictionary_description
from pydicom.tag import Tag
from pydicom.valuerep import DT

from sapct.errors import InputError
from sapct.files.dicom.private import PrivateTag, made_by
from sapct.files.dicom.slices import Slice
from sapct.files.tables import number

DAY_S = 86400
_NO_DATE = "19000101"


def named(keyword: str) -> str:
    return f"{dictionary_description(keyword)} {Tag(keyword)}"


def seconds(start: datetime, end: datetime) -> float:
    """Seconds from `start` to `end`. If only one has a time zone, the other is assumed to share it."""
    if start.tzinfo is None or end.tzinfo is None:
        start, end = start.replace(tzinfo=None), end.replace(tzinfo=None)
    return (end - start).total_seconds()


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
        return made_by(self.item.sources[-1], maker)

    def private(self, tag: PrivateTag) -> str:
        return str(self.item.private(tag) or "").strip(" \0")

    def private_factor(self, tag: PrivateTag) -> float | None:
        value = _number(self.private(tag))
        return value if value > 0 else None

    def _needed(self, keyword: str) -> str:
        if not (text := self.text(keyword)):
            raise self.refusal(f"{named(keyword)} is missing")
        return text


def _number(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := number(text)):
            return value
    return math.nan
