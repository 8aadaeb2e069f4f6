"""Decay correction of the injected dose to the time that a slice's values refer to."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from sapct.files.dicom.suv.reference_time import acquired, mean_delay, scan_start
from sapct.files.dicom.suv.tags import DAY_S, Tags, named, seconds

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
            moment = self._scan_start if mode == "START" else acquired(tags) + mean_delay(tags)
        return dose * 0.5 ** (_uptake_s(tags, moment) / tags.number("RadionuclideHalfLife"))

    @cached_property
    def _scan_start(self) -> datetime:
        return scan_start(self._series)


def _enhanced_moment(tags: Tags) -> datetime:
    if tags.choice("DecayCorrected", "YES", "NO") == "YES":
        return tags.moment("DecayCorrectionDateTime")
    if tags.text("FrameReferenceDateTime"):
        return tags.moment("FrameReferenceDateTime")
    return tags.moment("FrameAcquisitionDateTime") + mean_delay(tags, "FrameAcquisitionDuration")


def _uptake_s(tags: Tags, moment: datetime) -> float:
    half_life = tags.number("RadionuclideHalfLife")
    keyword = dated = "RadiopharmaceuticalStartDateTime"
    if tags.text(dated):
        uptake = seconds(tags.moment(dated), moment)
        if _EARLIEST_START_S <= uptake < 2 * half_life:
            return uptake
    else:
        keyword = "RadiopharmaceuticalStartTime"
        uptake = seconds(tags.moment(keyword, "SeriesDate"), moment)
    if half_life >= _LONG_LIVED_S:
        fault = f"is {uptake / DAY_S:.1f} days before the scan" if keyword == dated else "is missing"
        raise tags.refusal(f"{named(dated)} {fault}, and with this half-life the day of injection cannot be guessed")
    by_clock = (uptake - _EARLIEST_START_S) % DAY_S + _EARLIEST_START_S
    if abs(by_clock) > _MOST_HALF_LIVES * half_life:
        raise tags.refusal(f"{named(keyword)} is {abs(by_clock) / half_life:.0f} half-lives from the scan")
    if keyword == dated and abs(by_clock - uptake) > 1:
        tags.note(f"The date in {named(dated)} does not fit the scan, so only its time of day was used.")
    return by_clock
