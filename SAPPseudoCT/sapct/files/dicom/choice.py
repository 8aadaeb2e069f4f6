"""Choosing the volume that is meant, among those in a folder or beside a file that was named."""

from collections.abc import Collection
from pathlib import Path

from sapct.errors import InputError
from sapct.files.dicom.candidates import Candidate, counterpart, of_channel, one_volume, other_stations, preferring
from sapct.files.dicom.channels import is_aside, is_mumap, is_uncorrected, map_kind, named_channel
from sapct.files.dicom.series import Stack, is_same_kind, is_same_plane, series_of

_SEPARATED = ("water", "fat")
_MOST_LISTED = 12
_SAME_PLACE_MM = 0.1


def choose(candidates: list[Candidate], path: Path, modality: str | None, *, uncorrected: bool = False) -> list[Stack]:
    """The only volume of the modality: a stack for each station. Of two PETs it is the corrected one, or the other."""
    offered = preferring(
        _offered(candidates, path, modality),
        lambda c: not map_kind(c.first) or (modality is None and is_mumap(c.first)),
        lambda c: not is_aside(c.first),
        lambda c: c.first.get("Modality") != "PT" or is_uncorrected(c.first) == uncorrected,
    )
    if not (volume := one_volume(offered)):
        raise _ambiguity(offered, path)
    return _whole(volume, candidates, path)


def choose_dixon(
    candidates: list[Candidate], path: Path, channel: str, also: Collection[str] = (), *, alone: bool = False
) -> dict[str, list[Stack]]:
    """The stations of an MR channel, and of those in `also` that were scanned with it.

    Water and fat stand in for the channel, if both are in `also`. A file stands for its whole scan or, with `alone`,
    for its own station.
    """
    offered = _offered(candidates, path, "MR")
    if all(map_kind(c.first) for c in offered):
        raise InputError(
            f"{path} is {map_kind(offered[0].first)} by its tags, not an anatomical MR: {_listed(offered)}"
        )
    offered = preferring([c for c in offered if not map_kind(c.first)], lambda c: not is_aside(c.first))
    usable = [c for c in candidates if c.first.get("Modality", "MR") == "MR" and not map_kind(c.first)]
    usable = [c for c in usable if c in offered or not is_aside(c.first)]
    stand_ins = _SEPARATED if set(also) >= set(_SEPARATED) else ()
    if offered[0].is_named:
        lead = [c for c in offered if c.channel and c.channel == offered[0].channel]
        lacking = [name for name in (channel, *stand_ins) if not of_channel(offered, name)]
        offered += filter(None, (counterpart(one, name, usable) for name in lacking for one in lead))

    name, volume = _leading(offered, path, channel, stand_ins)
    if len(volume) == 1 and not alone and any(c.is_named for c in offered):
        others = other_stations(volume[0], usable)
        if None in others:
            raise InputError(f"{path} belongs to a scan whose stations were repeated; name one file of each station")
        volume += filter(None, others)
    found = {name: volume}
    for other in also:
        stations = [counterpart(station, other, usable) for station in volume]
        if other != name and all(stations):
            found[other] = list(filter(None, stations))
    if channel not in found and not found.keys() >= set(_SEPARATED):
        raise InputError(f"{path} holds no in-phase image, and its water and fat do not match: {_listed(offered)}")
    return {name: _whole(stations, candidates, path) for name, stations in found.items()}


def _offered(candidates: list[Candidate], path: Path, modality: str | None) -> list[Candidate]:
    offered = preferring(candidates, lambda c: c.is_named)
    if fitting := [c for c in offered if modality is None or c.first.get("Modality", modality) == modality]:
        return fitting
    raise InputError(f"{path} holds no {modality} series, only {_listed(offered)}")


def _leading(offered: list[Candidate], path: Path, channel: str, pair: tuple[str, ...]) -> tuple[str, list[Candidate]]:
    """The volume that the others are matched to: the channel itself, else water, else an MR without a label."""
    name = (
        pair[0] if pair and not of_channel(offered, channel) and all(of_channel(offered, n) for n in pair) else channel
    )
    labelled = of_channel(offered, name)
    if not labelled and all(c.channel for c in offered):
        raise InputError(f"{path} holds no {channel.replace('_', '-')} image by its tags, only {_listed(offered)}")
    is_clear = labelled or not any(named_channel(c.first) for c in offered)
    if not (is_clear and (volume := one_volume(labelled or offered))):
        raise _ambiguity(labelled or offered, path)
    return name, volume


def _whole(volume: list[Candidate], candidates: list[Candidate], path: Path) -> list[Stack]:
    """The stacks, unless their series goes on with slices of another kind where theirs end."""
    for one in volume:
        first = one.first
        series = [c for c in candidates if series_of(c.first) == series_of(first) and is_same_plane(c.first, first)]
        heights = {c: [float(item.position @ first.normal) for item in c.stack] for c in series}
        own = [height for c in series if is_same_kind(c.first, first) for height in heights[c]]
        for other in series:
            beyond = max(min(own) - min(heights[other]), max(heights[other]) - max(own))
            if beyond > _SAME_PLACE_MM and not is_aside(other.first):
                raise InputError(
                    f"{path} lacks slices: {one} ends {beyond:.1f} mm before slices of another kind in its series, "
                    f"{other}; export the series again"
                )
    return [one.stack for one in volume]


def _ambiguity(offered: list[Candidate], path: Path) -> InputError:
    if all(c.is_named for c in offered):
        return InputError(f"{path} holds several volumes: {_listed(offered)}. Export the one that is meant by itself")
    return InputError(f"{path} holds several volumes: {_listed(offered)}. Name one file of the volume that is meant")


def _listed(candidates: list[Candidate]) -> str:
    more = len(candidates) - _MOST_LISTED
    return "; ".join(map(str, candidates[:_MOST_LISTED])) + (f"; and {more} more" if more > 0 else "")
