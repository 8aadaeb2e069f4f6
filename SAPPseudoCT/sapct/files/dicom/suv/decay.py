"""Decay correction of the injected dose to the time that a slice's values refer to."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property

from sapct.files.dicom.suv.tags import Tags, named

_DAY_S = 86400
_LEAST_DOSE_BQ = 1e4
_EARLIEST_START_S = -3600  # a dynamic scan starts before the injection
_LONG_LIVED_S = 41400  # from this half-life on, a scan may be days after the injection
_MOST_HALF_LIVES = 10


class Decay:
    """Computes the decay-corrected dose for the slices of one PET series."""

    def __init__(self, series: Sequence[Tags]) -> None:
        self._series = series

    def dose_bq(self, tags: Tags) -> float:
        dose = tags.number("RadionuclideTotalDose")
        if dose < _LEAST_DOSE_BQ:
            tags.note(f"{named('RadionuclideTotalDose')} is {dose:g}, and was taken as MBq.")
            dose *= 1e6
        if tags.text("DecayCorrected"):
            moment = _enhanced_moment(tags)
        elif (mode := tags.choice("DecayCorrection", "START", "ADMIN", "NONE")) == "ADMIN":
            return dose
        else:
            moment = self._scan_start(tags) if mode == "START" else _acquired(tags) + _mean_delay(tags)
        return dose * 0.5 ** (_uptake_s(tags, moment) / tags.number("RadionuclideHalfLife"))

    def _scan_start(self, tags: Tags) -> datetime:
        if private := tags.private("Siemens", 0x22) or tags.private("GE", 0x0D):
            return tags.parsed(private, "the maker's private scan time")
        if self._series_lead_s == 0:
            return tags.moment("SeriesTime", "SeriesDate")
        from_ge = tags.made_by("GE")
        timed = tags.text("FrameReferenceTime") and (from_ge or tags.text("ActualFrameDuration"))
        if not timed and self._series_lead_s > 0:
            return tags.moment("SeriesTime", "SeriesDate")
        tags.note("The series time is not the start of the scan, which was worked out from the frames' times.")
        # GE counts the reference time to the start of a frame, the others to its mean activity.
        frame = _acquired(tags) + (timedelta() if from_ge else _mean_delay(tags))
        return frame - timedelta(milliseconds=tags.number("FrameReferenceTime", zero=True))

    @cached_property
    def _series_lead_s(self) -> float:
        """From the series time to the first acquisition; negative for a series that was made later, or has no time."""
        if not self._series[0].text("SeriesTime"):
            return -math.inf
        start = self._series[0].moment("SeriesTime", "SeriesDate")
        leads = [_seconds(start, _acquired(tags)) for tags in self._series]
        # Anonymisers may change one of the two dates, so the clock alone decides on equality.
        return 0 if any((lead + 1) % _DAY_S < 2 for lead in leads) else min(leads)


def _enhanced_moment(tags: Tags) -> datetime:
    if tags.choice("DecayCorrected", "YES", "NO") == "YES":
        return tags.moment("DecayCorrectionDateTime")
    if tags.text("FrameReferenceDateTime"):
        return tags.moment("FrameReferenceDateTime")
    return tags.moment("FrameAcquisitionDateTime") + _mean_delay(tags, "FrameAcquisitionDuration")


def _acquired(tags: Tags) -> datetime:
    if tags.text("AcquisitionDateTime") and not tags.text("AcquisitionTime"):
        return tags.moment("AcquisitionDateTime")
    return tags.moment("AcquisitionTime", "AcquisitionDate" if tags.text("AcquisitionDate") else "SeriesDate")


def _mean_delay(tags: Tags, duration_keyword: str = "ActualFrameDuration") -> timedelta:
    """The time from a frame's start until the decaying activity equals its mean over the frame."""
    rate = math.log(2) / tags.number("RadionuclideHalfLife")
    decays = rate * tags.number(duration_keyword) / 1000
    return timedelta(seconds=math.log(decays / -math.expm1(-decays)) / rate)


def _uptake_s(tags: Tags, moment: datetime) -> float:
    half_life = tags.number("RadionuclideHalfLife")
    keyword = dated = "RadiopharmaceuticalStartDateTime"
    if tags.text(dated):
        uptake = _seconds(tags.moment(dated), moment)
        if _EARLIEST_START_S <= uptake < 2 * half_life:
            return uptake
    else:
        keyword = "RadiopharmaceuticalStartTime"
        uptake = _seconds(tags.moment(keyword, "SeriesDate"), moment)
    if half_life >= _LONG_LIVED_S:
        fault = f"is {uptake / _DAY_S:.1f} days before the scan" if keyword == dated else "is missing"
        raise tags.refusal(f"{named(dated)} {fault}, and with this half-life the day of injection cannot be guessed")
    by_clock = (uptake - _EARLIEST_START_S) % _DAY_S + _EARLIEST_START_S
    if abs(by_clock) > _MOST_HALF_LIVES * half_life:
        raise tags.refusal(f"{named(keyword)} is {abs(by_clock) / half_life:.0f} half-lives from the scan")
    if keyword == dated and abs(by_clock - uptake) > 1:
        tags.note(f"The date in {named(dated)} does not fit the scan, so only its time of day was used.")
    return by_clock


def _seconds(start: datetime, end: datetime) -> float:
    """Seconds from `start` to `end`. If only one has a time zone, the other is assumed to share it."""
    if start.tzinfo is None or end.tzinfo is None:
        start, end = start.replace(tzinfo=None), end.replace(tzinfo=None)
    return (end - start).total_seconds()
