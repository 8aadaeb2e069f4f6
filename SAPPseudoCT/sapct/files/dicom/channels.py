"""What a DICOM slice shows, from its tags: which Dixon channel, or what else."""

import math
import re
from collections.abc import Collection
from functools import lru_cache

from pydicom.uid import SecondaryCaptureImageStorage

from sapct.files.dicom.slices import Slice

# Fat precesses 3.4 ppm slower than water.
_FAT_SHIFT_HZ_PER_TESLA = 3.4 * 42.577
_CHANNEL_WORDS = {
    "in_phase": {"IN_PHASE", "INPHASE", "IP", "IN"},
    "out_phase": {"OUT_PHASE", "OUT_OF_PHASE", "OUTPHASE", "OPP_PHASE", "OP", "OPP", "OPPOSED", "OUT"},
    "water": {"WATER", "W"},
    "fat": {"FAT", "F"},
}
_CHANNEL_OF = {word: channel for channel, words in _CHANNEL_WORDS.items() for word in words}
_PAIRS = ({"in_phase", "out_phase"}, {"water", "fat"})
# What the scanner appends to a description, after the channel, for each further version of a series.
_VERSIONS = {"ND", "DIS2D", "DIS3D", "NORM", "ORIG", "COMPOSED", "COMP", "MPR", "TRA", "COR", "SAG"}
_NOT_A_CHANNEL_AFTER = {"T1", "T2", "PD", "PRE", "POST", "NO"}  # T1_W, post_op, no_fat
_MUMAP = "a μ-map"
# By the words of Image Type, and by the prefix or suffix of the description.
_MAPS = {
    "a phase image": ({"P", "PHASE", "PHASE MAP"}, {"PHA"}),
    "an imaginary image": ({"I", "IMAGINARY"}, set()),
    "a fat- or water-fraction map": ({"FF", "FAT_FRACTION", "FAT_FRAC", "WATER_FRACTION"}, {"FF", "WF", "FATFRAC"}),
    "a parameter map": ({"ADC", "B0", "T1 MAP", "T2 MAP", "T2_STAR MAP", "R2_STAR MAP"}, {"ADC", "R2*", "T2*MAP"}),
    "a projection": ({"MIP", "MAX_IP", "PROJECTION IMAGE", "PJN", "MOSAIC"}, {"MIP"}),
    _MUMAP: ({"UMAP", "MUMAP"}, {"UMAP", "MUMAP"}),
}
_ASIDES = {"LOCALIZER", "R", "REAL", "SCREEN SAVE"}
_UNCORRECTED = re.compile(r"(?<![A-Z])(NAC|NO[N]?[ _-]?AC|UNCORRECTED)(?![A-Z])")


def echo_ms(item: Slice) -> float:
    return float(item.get("EffectiveEchoTime", item.get("EchoTime", 0)))


def map_kind(item: Slice) -> str | None:
    """What the slice is, in words, if it can never serve as an anatomical image."""
    affixes = _affixes(_description(item))
    return next((kind for kind, (types, names) in _MAPS.items() if types & item.image_type or names & affixes), None)


def is_mumap(item: Slice) -> bool:
    return map_kind(item) == _MUMAP


def is_aside(item: Slice) -> bool:
    """Whether the slice is a localiser, a capture or a real part, which are read only if there is nothing else."""
    is_capture = str(item.get("SOPClassUID")).startswith(SecondaryCaptureImageStorage)
    return is_capture or not _ASIDES.isdisjoint(item.image_type)


def is_uncorrected(item: Slice) -> bool:
    """Whether a PET is marked as not corrected for attenuation; by its description only if no tag says."""
    if corrections := item.get("CorrectedImage"):
        return "ATTN" not in corrections
    if answer := item.get("AttenuationCorrected"):
        return answer == "NO"
    return bool(_UNCORRECTED.search(_description(item)))


def is_marked(item: Slice, *words: str) -> bool:
    """Whether Image Type or the description has one of these words, such as ND or COMPOSED."""
    return not item.image_type.union(_words(_description(item))).isdisjoint(words)


def protocol(item: Slice) -> str:
    """The description without its channel and version, which is the same for all that one scan gives."""
    return " ".join(word for word in _words(_description(item)) if word not in _VERSIONS and word not in _CHANNEL_OF)


def named_channel(item: Slice) -> str | None:
    """The Dixon channel from Image Type, else from Series Description (a suffix for Siemens, a prefix for GE)."""
    for words in (item.image_type, _affixes(_description(item))):
        if len(channels := {_CHANNEL_OF[word] for word in words if word in _CHANNEL_OF}) == 1:
            return channels.pop()
    return None


def timed_channel(item: Slice, others: Collection[Slice]) -> str | None:
    """In-phase or opposed-phase, from the fat–water phase angle at this echo of a multi-echo gradient-echo scan."""
    marks = [(keyword, item.get(keyword)) for keyword in ("SeriesInstanceUID", "SeriesDescription")]
    echoes = {round(echo_ms(other), 1) for other in others if any(mark and other.get(k) == mark for k, mark in marks)}
    tesla = float(item.get("MagneticFieldStrength", 0)) or float(item.get("ImagingFrequency", 0)) / 42.577
    tesla = tesla / 10_000 if tesla > 100 else tesla  # older GE scanners write gauss
    cycles = _FAT_SHIFT_HZ_PER_TESLA * tesla * echo_ms(item) / 1000
    # An ultrashort echo is in phase too, but has another contrast.
    if len(echoes) < 2 or cycles < 0.25 or "SE" in item.get("ScanningSequence", ""):
        return None
    alignment = math.cos(2 * math.pi * cycles)
    return "in_phase" if alignment > 0.5 else "out_phase" if alignment < -0.5 else None


def _description(item: Slice) -> str:
    return str(item.get("SeriesDescription", "")).upper()


@lru_cache(maxsize=256)
def _words(description: str) -> tuple[str, ...]:
    description = re.sub(r"(?<![A-Z])IN[ _-]PHASE", "INPHASE", description)
    description = re.sub(r"(?<![A-Z])(OUT|OPP|OPPOSED)([ _-]?OF)?[ _-]?PHASE", "OUTPHASE", description)
    return tuple(re.findall(r"[A-Z0-9*]+", description))


@lru_cache(maxsize=256)
def _affixes(description: str) -> frozenset[str]:
    """The words in the places where the makers say what a series shows: GE's `WATER: …`, and the last one."""
    prefixes = _words(description.partition(":")[0])[-1:] if ":" in description else ()
    words = [word for word in _words(description) if word not in _VERSIONS and not word.isdigit()]
    if not words or any(word in _CHANNEL_OF for word in prefixes):
        return frozenset(prefixes)
    *before, last = words
    names_both = {_CHANNEL_OF.get(word) for word in words[-3:]} - {None} in _PAIRS  # "in/out phase"
    is_other_word = len(last) < 4 and last in _CHANNEL_OF
    if is_other_word and _NOT_A_CHANNEL_AFTER.isdisjoint(before[-1:]):
        # By itself a W may mean "with contrast".
        is_other_word = last != "FAT" and not re.search(rf"_{last}(?![A-Z])|DIXON|FLEX|IDEAL|MRAC", description)
    return frozenset(prefixes if names_both or is_other_word else (*prefixes, last))
