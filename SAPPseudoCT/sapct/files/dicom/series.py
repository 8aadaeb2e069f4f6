"""Sorting DICOM slices into stacks, each of one series, one plane, one kind of image and one station."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import pairwise

import numpy as np

from sapct.errors import InputError
from sapct.files.dicom.channels import echo_ms, is_aside, is_marked, is_uncorrected, map_kind, named_channel
from sapct.files.dicom.slices import Slice
from sapct.files.dicom.values import values_of
from sapct.files.stations import Span, are_staggered

Stack = list[Slice]

_FEWEST_STATION_SLICES = 4
_ECHO_DRIFT = 0.15  # the echo times of one volume's stations differ by less than this share
_REPEATS = ("SeriesDescription", "ConvolutionKernel", "EchoNumbers", "AcquisitionNumber", "TemporalPositionIdentifier")


def stacks_of(slices: list[Slice]) -> list[Stack]:
    """Of the copies of a slice the first counts. Lone slices are left out."""
    stacks = [stack for series in grouped(slices, series_of) for stack in _planes(series)]
    for split in (_kinds, _echoes, _stations, _repeats):
        stacks = [part for stack in stacks for part in split(stack)]
    return [stack for stack in stacks if len(stack) > 1]


def series_of(item: Slice) -> Hashable:
    return tuple(str(item.get(keyword)) for keyword in ("SeriesInstanceUID", "PatientID", "Modality"))


def is_same_plane(one: Slice, other: Slice) -> bool:
    return np.allclose(one.plane, other.plane, atol=1e-3)


def is_same_kind(one: Slice, other: Slice) -> bool:
    return _kind(one) == _kind(other) and _is_same_echo(echo_ms(one), echo_ms(other))


def is_copy(one: Slice, other: Slice) -> bool:
    """Whether two slices have the same values in the same place, whatever their UIDs."""
    try:
        is_in_place = _place(one) == _place(other) and is_same_plane(one, other)
        return is_in_place and np.array_equal(values_of(one), values_of(other))
    except InputError:
        return False  # it is reported if that series is the one to be read


def span(stack: Stack) -> Span:
    plane = stack[0].plane
    rises = plane[[2, 5]] * plane[[7, 6]] * plane[[9, 8]]
    heights = [item.position[2] for item in stack]
    return min(heights) + rises.clip(None, 0).sum(), max(heights) + rises.clip(0, None).sum()


def grouped[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _planes(series: Stack) -> list[Stack]:
    stacks: list[Stack] = []
    for item in series:
        if stack := next((s for s in stacks if is_same_plane(s[0], item)), None):
            stack.append(item)
        else:
            stacks.append([item])
    return stacks


def _kind(item: Slice) -> Hashable:
    shown = map_kind(item), is_aside(item), named_channel(item), is_marked(item, "ND")
    return shown, is_uncorrected(item), item.get("Units")


def _kinds(stack: Stack) -> list[Stack]:
    """Split by what the slices show, even where no two of them are in one place."""
    parts: list[Stack] = []
    for kind in grouped(stack, _kind):
        times = np.array(sorted(set(map(echo_ms, kind))))
        steps = times[1:][[not _is_same_echo(*pair) for pair in pairwise(times)]]
        parts += grouped(kind, lambda item, steps=steps: int((steps <= echo_ms(item)).sum()))  # type: ignore[misc]
    return parts


def _is_same_echo(one_ms: float, other_ms: float) -> bool:
    return abs(one_ms - other_ms) <= _ECHO_DRIFT * max(one_ms, other_ms)


def _echoes(stack: Stack) -> list[Stack]:
    # Echo times and image types may drift within one volume, so a small change divides it only where places repeat.
    if not _has_repeats(stack):
        return [stack]
    parts = grouped(stack, lambda item: (round(echo_ms(item), 1), item.image_type))
    # A slice that an archive has sent again may come with another Image Type.
    if len(parts) > 1 and len({round(echo_ms(item), 1) for item in stack}) == 1:
        parts = parts if _has_repeats(single := _without_copies(stack)) else [single]
    return parts


def _stations(stack: Stack) -> list[Stack]:
    """Split an MR series into its stations, so that the slices of overlapping stations are not interleaved."""
    files = grouped(stack, lambda item: (item.get("SOPInstanceUID", item.path), item.frame, _place(item)))
    stack = _without_copies([same[0] for same in files], "InstanceNumber", "AcquisitionNumber", "StackID")
    if stack[0].get("Modality") == "MR":
        by_number = grouped(stack, lambda item: (item.get("StackID"), item.get("AcquisitionNumber")))
        for parts in (by_number, _runs(stack)):
            is_long = len(parts) > 1 and min(map(len, parts)) >= _FEWEST_STATION_SLICES
            if is_long and are_staggered(list(map(span, parts))):
                return [_without_copies(part) for part in parts]
    return [_without_copies(stack)]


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


def _repeats(stack: Stack) -> list[Stack]:
    """Split a series that holds the whole volume several times, so that one of them can be chosen."""
    for keyword in _REPEATS if _has_repeats(stack) else ():
        parts = grouped(stack, lambda item, keyword=keyword: str(item.get(keyword)))  # type: ignore[misc]
        if len({frozenset(map(_place, part)) for part in parts}) == 1 and not any(map(_has_repeats, parts)):
            return parts
    return [stack]


def _without_copies(stack: Stack, *keywords: str) -> Stack:
    """One of the slices that share a place and these tags, if all that do so are copies of each other."""
    places = grouped(stack, lambda item: (_place(item), *map(item.get, keywords)))
    are_copies = all(is_copy(first, other) for first, *others in places for other in others)
    return [first for first, *_ in places] if are_copies else stack


def _has_repeats(stack: Stack) -> bool:
    return len(set(map(_place, stack))) < len(stack)


def _place(item: Slice) -> tuple[float, ...]:
    return tuple(item.position.round(2).tolist())
