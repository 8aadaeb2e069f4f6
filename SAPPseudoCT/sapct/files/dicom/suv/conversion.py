"""A DICOM PET in body-weight SUV, by the rules of QIBA and the IBSI. docs/pet.md lists them."""

import math
from collections.abc import Callable

from sapct.errors import UncorrectedPetError
from sapct.files.dicom.channels import is_uncorrected
from sapct.files.dicom.private import PHILIPS_TO_ACTIVITY, PHILIPS_TO_SUV
from sapct.files.dicom.series import Stack
from sapct.files.dicom.slices import Slice
from sapct.files.dicom.suv.body import to_body_weight, weight_kg
from sapct.files.dicom.suv.decay import Decay
from sapct.files.dicom.suv.tags import Tags, named

_MASS_TYPES = ("BW", "LBM", "LBMJAMES128", "LBMJANMA", "IBW")
_ACTIVITY = "BQML"
_SAME_FACTOR = 0.02  # the scanner rounds its factor to six decimals, and may round its times to the minute
# Of Enhanced PET's unit codes, those that need the fewest other tags come first.
_CODES = {
    "g/ml{SUVbw}": "BW",
    "g/ml{SUVlbm}": "LBM",
    "g/ml{SUVlbm(James128)}": "LBMJAMES128",
    "g/ml{SUVlbmjames128}": "LBMJAMES128",
    "g/ml{SUVlbm(Janma)}": "LBMJANMA",
    "g/ml{SUVlbmjanma}": "LBMJANMA",
    "g/ml{SUVibw}": "IBW",
    "cm2/ml{SUVbsa}": "BSA",
    "Bq/ml": _ACTIVITY,
}


def suv_rescales(stack: Stack, note: Callable[[str], None]) -> dict[Slice, tuple[float, float]]:
    """The gain and offset from each slice's values to SUVbw. `note` is told of each assumption, perhaps many times."""
    series = [Tags(item, note) for item in stack]
    decay, rescales = Decay(series), {}
    for tags in series:
        _check_corrected(tags)
        quantity, gain, offset = _mapped_quantity(tags) or _quantity(tags)
        if quantity == _ACTIVITY:
            factor = 1000 * weight_kg(tags) / decay.dose_bq(tags)
            _check_against_scanner(tags, factor)
        else:
            factor = to_body_weight(tags, quantity)
        rescales[tags.item] = gain * factor, offset * factor
    return rescales


def _check_against_scanner(tags: Tags, factor: float) -> None:
    """Refuse a factor from Bq/ml to SUVbw that is not the one that a Philips scanner has recorded."""
    to_suv, to_activity = tags.private_factor(PHILIPS_TO_SUV), tags.private_factor(PHILIPS_TO_ACTIVITY)
    if not to_suv or tags.text("SUVType") not in ("", "BW"):
        return
    # Both start from the stored values. Without the second, an archive may have changed those and their slope.
    theirs = [to_suv / to_activity] if to_activity else [to_suv / float(tags.item.get("RescaleSlope") or 1), to_suv]
    if not any(math.isclose(factor, own, rel_tol=_SAME_FACTOR) for own in theirs):
        raise tags.refusal(
            f"its weight, dose and times give {factor / theirs[0]:.3f} times the SUV that the scanner's own factor "
            "(7053,1000) does. Correct them or, if they were corrected after the scan, delete that tag"
        )


def _check_corrected(tags: Tags) -> None:
    if is_uncorrected(tags.item):
        causes = {"CorrectedImage": "lacks ATTN", "AttenuationCorrected": "is NO", "SeriesDescription": "says NAC"}
        cause = next(f"{named(keyword)} {fault}" for keyword, fault in causes.items() if tags.item.get(keyword))
        raise UncorrectedPetError(*tags.refusal(f"{cause}, so it is not corrected for attenuation").args)


def _quantity(tags: Tags) -> tuple[str, float, float]:
    """Bq/ml or a type of SUV, with the gain and offset that turn the rescaled values into it."""
    keyword = "RescaleType" if tags.text("DecayCorrected") and not tags.text("Units") else "Units"
    units = tags.choice(keyword, "BQML", "GML", "CM2ML", "CNTS")
    if units != "GML":
        tags.number("RescaleSlope")
    if float(tags.item.get("RescaleIntercept", 0)):
        tags.note(f"{named('RescaleIntercept')} is not 0, as it should be in a PET; it was applied.")
    if units == "BQML":
        return _ACTIVITY, 1, 0
    if units == "CM2ML":
        return _suv_type(tags, "BSA"), 1, 0
    if units == "GML":
        return _suv_type(tags, *_MASS_TYPES), 1, 0
    to_suv, to_activity = tags.private_factor(PHILIPS_TO_SUV), tags.private_factor(PHILIPS_TO_ACTIVITY)
    # The factor to SUV is the second choice, since nothing else can check it.
    if to_activity and (not to_suv or (tags.text("PatientWeight") and tags.text("RadionuclideTotalDose"))):
        return _ACTIVITY, to_activity, 0
    if to_suv:
        return _suv_type(tags, "BW"), to_suv, 0
    raise tags.refusal(f"{named('Units')} is CNTS, and Philips' factors (7053,1000) and (7053,1009) are missing")


def _suv_type(tags: Tags, *known: str) -> str:
    return tags.choice("SUVType", *known) if tags.text("SUVType") else known[0]


def _mapped_quantity(tags: Tags) -> tuple[str, float, float] | None:
    """As `_quantity`, from the real-world value mappings of an Enhanced PET."""
    header = tags.item.sources[-1]
    frames = header.get("PerFrameFunctionalGroupsSequence")
    groups = [frames[tags.item.frame], *header.get("SharedFunctionalGroupsSequence", [])] if frames else []
    mappings = {
        str(unit.get("CodeValue") or unit.get("LongCodeValue")).lower(): mapping
        for group in reversed(groups)
        for mapping in group.get("RealWorldValueMappingSequence", [])
        for unit in mapping.get("MeasurementUnitsCodeSequence", [])
        if mapping.get("RealWorldValueSlope")
    }
    for code, quantity in _CODES.items():
        if mapping := mappings.get(code.lower()):
            # A mapping starts from the stored values, so the rescale has to be undone.
            gain = mapping.RealWorldValueSlope / (tags.number("RescaleSlope") if tags.text("RescaleSlope") else 1)
            intercept = float(tags.item.get("RescaleIntercept", 0))
            return quantity, gain, (mapping.get("RealWorldValueIntercept") or 0) - gain * intercept
    return None
