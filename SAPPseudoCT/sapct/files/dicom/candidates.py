"""The volumes that a path offers, and how they are related: twins, channels of one station, stations of one scan."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from sapct.files.dicom.channels import echo_ms, is_marked, named_channel, protocol, timed_channel
from sapct.files.dicom.series import Stack, grouped, is_copy, span
from sapct.files.dicom.slices import Slice
from sapct.files.stations import WIDEST_GAP_MM, Span, are_staggered

_EXAMINATION = ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID")
_SAME_REGION_MM = 1.0
_COVERED = 0.8  # the share of a volume's length that another must show to replace it


@dataclass(frozen=True, eq=False)
class Candidate:
    stack: Stack
    channel: str | None
    """The Dixon channel, by its label or its echo time."""
    is_named: bool
    """Whether the path is one of its files."""

    @property
    def first(self) -> Slice:
        return self.stack[0]

    @cached_property
    def span(self) -> Span:
        return span(self.stack)

    @cached_property
    def axis(self) -> int:
        """The patient's axis that the slices are stacked along."""
        return int(np.abs(self.first.normal).argmax())

    @cached_property
    def examination(self) -> Hashable:
        return tuple(str(self.first.get(keyword)) for keyword in _EXAMINATION)

    @cached_property
    def scan(self) -> Hashable:
        """What the stations of one scan share."""
        contrast = (str(self.first.get(keyword)) for keyword in ("Modality", "ScanningSequence", "ContrastBolusAgent"))
        return self.examination, *contrast, self.axis

    @cached_property
    def flaws(self) -> tuple[bool, ...]:
        """Lossy, without distortion correction, without intensity normalisation: the lowest version is the best."""
        lossy = self.first.get("LossyImageCompression") == "01"
        return lossy, is_marked(self.first, "ND", "ORIG"), not is_marked(self.first, "NORM")

    @cached_property
    def order(self) -> tuple[int, str]:
        return int(self.first.get("SeriesNumber", 0)), str(self.first.get("AcquisitionTime", ""))

    def __str__(self) -> str:
        echo = f", TE {echo_ms(self.first):g} ms" if echo_ms(self.first) else ""
        title = f'{self.first.get("Modality", "series")} "{self.first.get("SeriesDescription", "")}"'
        return f"{title} ({len(self.stack)} slices{echo}, such as {self.first.path})"


def candidates_of(stacks: list[Stack], path: Path) -> list[Candidate]:
    firsts = [stack[0] for stack in stacks if stack[0].get("Modality", "MR") == "MR"]
    return [
        Candidate(
            stack,
            named_channel(stack[0]) or timed_channel(stack[0], firsts) if stack[0] in firsts else None,
            any(item.path == path for item in stack),
        )
        for stack in stacks
    ]


def of_channel(candidates: Sequence[Candidate], channel: str) -> list[Candidate]:
    # An echo time counts only where nothing is labelled as the channel.
    return preferring([c for c in candidates if c.channel == channel], lambda c: bool(named_channel(c.first)))


def preferring(candidates: list[Candidate], *tests: Callable[[Candidate], bool]) -> list[Candidate]:
    """Those that pass each test in turn; a test that none passes is left out."""
    for test in tests:
        candidates = [c for c in candidates if test(c)] or candidates
    return candidates


def without_twins(candidates: list[Candidate]) -> list[Candidate]:
    """Leave out copies, reformats, later echoes of a channel, and versions that lack a correction."""
    kept = [c for c in candidates if not any(_replaces(other, c) for other in candidates if other is not c)]
    return [c for n, c in enumerate(kept) if not any(_is_copy(earlier, c) for earlier in kept[:n])]


def one_volume(candidates: list[Candidate]) -> list[Candidate]:
    """The candidates, if they are one volume or the stations of one; else none. The scanner's own join is preferred."""
    candidates = without_twins(candidates)
    if _have_one_echo(candidates) and len({c.examination for c in candidates}) == 1:
        candidates = preferring(candidates, lambda c: is_marked(c.first, "COMPOSED"))
    if len(candidates) < 2:
        return candidates
    is_one_scan = len({c.scan for c in candidates}) == 1 and _have_one_echo(candidates)
    is_mr = candidates[0].first.get("Modality") == "MR"
    return candidates if is_one_scan and is_mr and are_staggered([c.span for c in candidates]) else []


def counterpart(station: Candidate, channel: str, candidates: list[Candidate]) -> Candidate | None:
    """The volume of another Dixon channel that was acquired with this one."""
    here = [c for c in candidates if c.axis == station.axis and np.allclose(c.span, station.span, 0, _SAME_REGION_MM)]
    return _matching(station, here, of_channel(here, channel))


def other_stations(station: Candidate, candidates: list[Candidate]) -> list[Candidate | None]:
    """The other stations of the same scan and channel, with None for a region whose repeats cannot be told apart."""
    alike = [c for c in candidates if c.channel == station.channel and c.scan == station.scan]
    alike = [c for c in alike if _have_one_echo([station, c]) and _is_derived(c) == _is_derived(station)]
    regions = [[station]]
    for one in sorted(alike, key=lambda c: _family(c) != _family(station)):
        region = next((r for r in regions if not are_staggered([r[0].span, one.span])), None)
        if region is None:
            regions.append([one])
        elif one is not station:
            region.append(one)
    # A volume of another name is a station only if it adjoins the others.
    joined, rest = regions[:1], regions[1:]
    while found := [r for r in rest if _family(r[0]) == _family(station) or any(_adjoin(r[0], j[0]) for j in joined)]:
        joined, rest = joined + found, [r for r in rest if r not in found]
    return [_matching(station, regions[0], region) for region in joined[1:]]


def _matching(one: Candidate, beside: list[Candidate], others: list[Candidate]) -> Candidate | None:
    """Which of `others` goes with `one`. If the scan was repeated, the repeats of `one` are among `beside`."""
    tests: list[Callable[[Candidate], bool]] = [
        lambda c: c.scan == one.scan,
        lambda c: c.examination == one.examination,
        lambda c: c.first.get("SeriesInstanceUID") == one.first.get("SeriesInstanceUID"),
        lambda c: _family(c) == _family(one),
        lambda c: protocol(c.first) == protocol(one.first),
        lambda c: c.flaws == one.flaws,
        lambda c: c.first.path.parent == one.first.path.parent,
    ]
    others = sorted(without_twins(preferring(others, *tests)), key=lambda c: c.order)
    if len(others) < 2 or len(grouped(others, lambda c: c.order)) < len(others):
        return others[0] if len(others) == 1 else None
    repeats = preferring([c for c in beside if c.channel == one.channel], *tests[:2], *tests[3:])
    if len(repeats) == len(others):
        return others[sum(c.order < one.order for c in repeats)]
    return min(others, key=lambda c: abs(c.order[0] - one.order[0]))


def _replaces(better: Candidate, worse: Candidate) -> bool:
    (start, end), (low, high) = worse.span, better.span
    if better.examination != worse.examination or (_is_reformat(worse) and not _have_one_echo([better, worse])):
        return False
    if min(end, high) - max(start, low) < _COVERED * (end - start):
        return _is_reformat_of(worse, better)
    if _is_reformat(better) != _is_reformat(worse):
        return _is_reformat(worse)
    if protocol(better.first) != protocol(worse.first) or (better.channel, better.scan) != (worse.channel, worse.scan):
        return False
    echoes = [round(echo_ms(c.first), 1) for c in (better, worse)]
    return (better.flaws, echoes[0]) < (worse.flaws, echoes[1]) and (echoes[0] == echoes[1] or bool(worse.channel))


def _is_reformat_of(one: Candidate, source: Candidate) -> bool:
    """A coronal or sagittal reformat's square field of view can reach far beyond the axial slices that it shows."""
    is_within = one.span[0] <= source.span[0] and source.span[1] <= one.span[1] and one.axis != source.axis == 2
    return is_within and _is_reformat(one) and not _is_reformat(source)


def _is_reformat(candidate: Candidate) -> bool:
    # An MPRAGE is often described as "mpr" too.
    return "DERIVED" in candidate.first.image_type and is_marked(candidate.first, "MPR", "REFORMATTED", "CSA MPR")


def _is_derived(candidate: Candidate) -> bool:
    return _is_reformat(candidate) or is_marked(candidate.first, "COMPOSED")


def _is_copy(one: Candidate, other: Candidate) -> bool:
    if (one.scan, one.channel, len(one.stack)) != (other.scan, other.channel, len(other.stack)):
        return False
    ordered = (sorted(c.stack, key=lambda item: float(item.position @ item.normal)) for c in (one, other))
    return echo_ms(one.first) == echo_ms(other.first) and all(map(is_copy, *ordered))


def _have_one_echo(candidates: list[Candidate]) -> bool:
    times = [time for c in candidates if (time := echo_ms(c.first))]
    return not times or max(times) - min(times) < 0.5


def _family(candidate: Candidate) -> str:
    """The protocol without its numbers, which often count the stations."""
    return re.sub(r"\d", "", protocol(candidate.first))


def _adjoin(one: Candidate, other: Candidate) -> bool:
    return max(one.span[0], other.span[0]) - min(one.span[1], other.span[1]) <= 2 * WIDEST_GAP_MM
