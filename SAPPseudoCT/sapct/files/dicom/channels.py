"""Which Dixon channel a DICOM volume is, from its tags."""

import math
import re
from collections.abc import Sequence

import numpy as np

from sapct.files.dicom.slices import Slice

# Fat precesses 3.4 ppm slower than water.
_FAT_SHIFT_HZ_PER_TESLA = 3.4 * 42.577
_CHANNEL_WORDS = {
    "in_phase": {"IN_PHASE", "INPHASE", "IP", "IN"},
    "out_phase": {"OUT_PHASE", "OUT_OF_PHASE", "OUTPHASE", "OPP_PHASE", "OP", "OPP", "OUT"},
    "water": {"WATER", "W"},
    "fat": {"FAT", "F"},
}
_NOT_ANATOMY = {"LOCALIZER", "P", "PHASE", "R", "REAL", "I", "IMAGINARY", "FF", "FAT_FRACTION"}


def echo_ms(item: Slice) -> float:
    return float(item.get("EffectiveEchoTime", item.get("EchoTime", 0)))


def image_type(item: Slice) -> tuple[str, ...]:
    values = np.atleast_1d(item.get("FrameType", item.get("ImageType", []))).tolist()
    return *values, item.get("ComplexImageComponent", "")


def shows_anatomy(item: Slice) -> bool:
    """Whether the slice is anatomical: not a localiser, a phase, real or imaginary image, or a fat-fraction map."""
    return _NOT_ANATOMY.isdisjoint(image_type(item))


def is_uncorrected(item: Slice) -> bool:
    """Whether a PET is marked as not corrected for attenuation."""
    return "ATTN" not in (item.get("CorrectedImage") or "ATTN") or item.get("AttenuationCorrected") == "NO"


def named_channel(item: Slice) -> str | None:
    """The Dixon channel from Image Type, else from Series Description (a suffix for Siemens, a prefix for GE)."""
    description = str(item.get("SeriesDescription", "")).upper()
    affixes = re.findall(r"^([A-Z]+):", description) + re.findall(r"_([A-Z]+)$", description)
    for words in (image_type(item), affixes):
        channels = [channel for channel, known in _CHANNEL_WORDS.items() if known.intersection(words)]
        if len(channels) == 1:
            return channels[0]
    return None


def timed_channel(item: Slice, others: Sequence[Slice]) -> str | None:
    """In-phase or opposed-phase, from the fat–water phase angle at this echo of a multi-echo gradient-echo scan."""
    marks = [(keyword, item.get(keyword)) for keyword in ("SeriesInstanceUID", "SeriesDescription")]
    echoes = {echo_ms(other) for other in others if any(mark and other.get(key) == mark for key, mark in marks)}
    tesla = float(item.get("MagneticFieldStrength", 0))
    if len(echoes) < 2 or not tesla or "SE" in item.get("ScanningSequence", ""):
        return None
    alignment = math.cos(2 * math.pi * _FAT_SHIFT_HZ_PER_TESLA * tesla * echo_ms(item) / 1000)
    return "in_phase" if alignment > 0.5 else "out_phase" if alignment < -0.5 else None
