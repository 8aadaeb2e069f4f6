"""Sorting DICOM slices into volumes, and choosing those that are meant."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np

from sapct.errors import InputError
from sapct.files.dicom.channels import echo_ms, image_type, is_uncorrected, named_channel, shows_anatomy, timed_channel
from sapct.files.dicom.slices import Slice
from sapct.files.stations import Span, are_staggered

Stack = list[Slice]

_FEWEST_STATION_SLICES = 4
_ONE_SCAN = ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "ScanningSequence", "ContrastBolusAgent")


def stacks_of(slices: list[Slice]) -> list[Stack]:
    """One stack for each series, plane, echo and station. Copies of a file count once; lone slices are left out."""
    series: dict[str, list[Stack]] = defaultdict(list)
    for item in {(s.get("SOPInstanceUID", s.path), s.frame, *s.position): s for s in slices}.values():
        stacks, plane = series[item.get("SeriesInstanceUID")], item.plane
        stack = next((s for s in stacks if np.allclose(s[0].plane, plane, atol=1e-3)), None)
        if stack is None:
            stacks.append([item])
        else:
            stack.append(item)
    echoes = [echo for stacks in series.values() for stack in stacks for echo in _echoes(stack) if len(echo) > 1]
    return [station for echo in echoes for station in _stations(echo)]


def choose(stacks: list[Stack], path: Path, modality: str | None, channel: str | None) -> list[Stack]:
    """The only volume of the modality or, among several, the only one of the Dixon channel: a stack a station."""
    fitting = [s for s in stacks if modality is None or s[0].get("Modality", modality) == modality]
    if not fitting:
        raise InputError(f"{path} holds no {modality} series, only {_listed(stacks)}")
    fitting = [s for s in fitting if shows_anatomy(s[0])] or fitting
    if modality == "PT":
        fitting = [s for s in fitting if is_uncorrected(s[0]) == (channel == "uncorrected")] or fitting
        channel = None
    candidates = fitting
    if channel is not None:
        candidates = of_channel(fitting, channel) or [s for s in fitting if named_channel(s[0]) is None]
        if not candidates:
            raise InputError(f"{path} holds no {channel.replace('_', '-')} image by its tags, only {_listed(fitting)}")
    labelled = channel is not None and of_channel(fitting, channel)
    if (labelled or len(candidates) == len(fitting)) and (volume := one_volume(candidates)):
        return volume
    raise InputError(f"{path} holds several volumes: {_listed(fitting)}. Name one file of the volume that is meant")


def of_channel(stacks: list[Stack], channel: str) -> list[Stack]:
    # Water and fat images inherit an echo time, so it counts only where nothing is labelled as the channel.
    stacks = [s for s in stacks if s[0].get("Modality", "MR") == "MR" and shows_anatomy(s[0])]
    firsts = [s[0] for s in stacks]
    named = [s for s in stacks if named_channel(s[0]) == channel]
    return named or [s for s in stacks if named_channel(s[0]) is None and timed_channel(s[0], firsts) == channel]


def one_volume(stacks: list[Stack]) -> list[Stack]:
    """The stacks, if they are one volume or the stations of one; else none. The scanner's own join is preferred."""
    stacks = [s for s in stacks if "COMPOSED" in image_type(s[0])] or stacks
    if len(stacks) < 2:
        return stacks
    scans = {(*(str(s[0].get(keyword)) for keyword in _ONE_SCAN), round(echo_ms(s[0]))) for s in stacks}
    is_one = len(scans) == 1 and stacks[0][0].get("Modality") == "MR" and are_staggered([span(s) for s in stacks])
    return stacks if is_one else []


def span(stack: Stack) -> Span:
    first = stack[0]
    rises = np.array(first.get("ImageOrientationPatient"), float)[[2, 5]]
    rises *= np.array(first.get("PixelSpacing"), float)[::-1] * (first.get("Columns"), first.get("Rows"))
    heights = [item.position[2] for item in stack]
    return min(heights) + rises.clip(None, 0).sum(), max(heights) + rises.clip(0, None).sum()


def _echoes(stack: Stack) -> list[Stack]:
    # Echo times and image types may drift within one volume, so they divide it only where positions repeat.
    if len({tuple(s.position.round(2)) for s in stack}) == len(stack):
        return [stack]
    return _grouped(stack, lambda item: (round(echo_ms(item), 1), image_type(item)))


def _stations(stack: Stack) -> list[Stack]:
    """Split an MR series into its stations, so that the slices of overlapping stations are not interleaved."""
    if stack[0].get("Modality") != "MR":
        return [stack]
    by_number = _grouped(stack, lambda item: (item.get("StackID"), item.get("AcquisitionNumber")))
    for parts in (by_number, _runs(stack)):
        if len(parts) > 1 and min(map(len, parts)) >= _FEWEST_STATION_SLICES and one_volume(parts):
            return parts
    return [stack]


def _runs(stack: Stack) -> list[Stack]:
    """Sort the slices by instance number, and split them wherever the step between slices changes direction."""
    runs: list[Stack] = []
    for item in sorted(stack, key=lambda item: (int(item.get("InstanceNumber", 0)), item.frame)):
        goes_on = bool(runs)
        if runs and len(runs[-1]) > 1:
            usual, step = runs[-1][1].position - runs[-1][0].position, item.position - runs[-1][-1].position
            goes_on = usual @ step > 0.95 * np.linalg.norm(usual) * np.linalg.norm(step)
        if goes_on:
            runs[-1].append(item)
        else:
            runs.append([item])
    return runs


def _grouped(stack: Stack, key: Callable[[Slice], Hashable]) -> list[Stack]:
    groups: dict[Hashable, Stack] = defaultdict(list)
    for item in stack:
        groups[key(item)].append(item)
    return list(groups.values())


def _listed(stacks: list[Stack]) -> str:
    def described(stack: Stack) -> str:
        first = stack[0]
        echo = f", TE {echo_ms(first):g} ms" if echo_ms(first) else ""
        title = f'{first.get("Modality", "series")} "{first.get("SeriesDescription", "")}"'
        return f"{title} ({len(stack)} slices{echo}, such as {first.path.name})"

    return "; ".join(map(described, stacks))
