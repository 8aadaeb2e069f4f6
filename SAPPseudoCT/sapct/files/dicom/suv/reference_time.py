"""The time that a series is decay-corrected to, where Decay Correction is START. There is one for all its slices."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from statistics import median

from sapct.files.dicom.private import GE_SCAN_TIME, SIEMENS_DECAY_TIME
from sapct.files.dicom.suv.tags import DAY_S, Tags, seconds

_SAME_MOMENT_S = 5  # scanners stamp the series and its first frame a moment apart
_SAME_DECAY = 0.01  # times between which the tracer decays by less than this are one time


def scan_start(series: Sequence[Tags]) -> datetime:
    first = series[0]
    stated = [
        tags.parsed(text, "the maker's private scan time")
        for tags in series
        if (text := tags.private(SIEMENS_DECAY_TIME) or tags.private(GE_SCAN_TIME))
    ]
    if stated:
        if agreed := _agreed(stated, first):
            return agreed
        raise first.refusal("the maker's private scan time differs between its slices, so they are not one series")

    frames = [acquired(tags) for tags in series]
    earliest = min(frames, key=lambda frame: _by_clock(frames[0], frame))
    stamp = first.moment("SeriesTime", "SeriesDate") if first.text("SeriesTime") else None
    if stamp and abs(_by_clock(stamp, earliest)) <= _SAME_MOMENT_S:
        return stamp
    earlier = stamp if stamp and seconds(stamp, earliest) > 0 else None
    # GE counts the reference time to the start of a frame, and so does any scanner whose first is 0.
    to_start = first.made_by("GE") or any(_reference_ms(tags) == 0 for tags in series if _is_timed(tags, True))
    if earlier and not all(_is_timed(tags, to_start) for tags in series):
        return earlier
    starts = [
        frame + (timedelta() if to_start else mean_delay(tags)) - timedelta(milliseconds=_reference_ms(tags))
        for tags, frame in zip(series, frames, strict=True)
    ]
    if start := _agreed(starts, first):
        if stamp and abs(_by_clock(stamp, start)) <= _SAME_MOMENT_S:
            return stamp
        first.note("The series time is not the start of the scan, which was worked out from the frames' times.")
        return start
    # Philips, for one, gives every bed the acquisition time of the first.
    taken = "the series time" if earlier else "the earliest acquisition time"
    first.note(f"The beds' times do not lead back to one start of the scan, so {taken} was taken.")
    return earlier or earliest


def acquired(tags: Tags) -> datetime:
    if tags.text("AcquisitionDateTime") and not tags.text("AcquisitionTime"):
        return tags.moment("AcquisitionDateTime")
    return tags.moment("AcquisitionTime", "AcquisitionDate" if tags.text("AcquisitionDate") else "SeriesDate")


def mean_delay(tags: Tags, duration_keyword: str = "ActualFrameDuration") -> timedelta:
    """The time from a frame's start until the decaying activity equals its mean over the frame."""
    rate = math.log(2) / tags.number("RadionuclideHalfLife")
    decays = rate * tags.number(duration_keyword) / 1000
    return timedelta(seconds=math.log(decays / -math.expm1(-decays)) / rate)


def _is_timed(tags: Tags, to_start: bool) -> bool:
    return bool(tags.text("FrameReferenceTime") and (to_start or tags.text("ActualFrameDuration")))


def _reference_ms(tags: Tags) -> float:
    return tags.number("FrameReferenceTime", zero=True)


def _agreed(moments: Sequence[datetime], tags: Tags) -> datetime | None:
    """The median of times that are one but for rounding; None if they are not."""
    offsets = [_by_clock(moments[0], moment) for moment in moments]
    if (max(offsets) - min(offsets)) * math.log(2) / tags.number("RadionuclideHalfLife") > _SAME_DECAY:
        return None
    return moments[0] + timedelta(seconds=median(offsets))


def _by_clock(start: datetime, end: datetime) -> float:
    """Seconds from `start` to `end`, within half a day: anonymisers may change one of the two dates."""
    return (seconds(start, end) + DAY_S / 2) % DAY_S - DAY_S / 2
