"""A patient's MR from its files: the Dixon channels that are there, each stitched from its stations."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sapct.channels import Content, holding
from sapct.errors import InputError
from sapct.files.images import read_stations
from sapct.files.stations import Stations
from sapct.findings import Finding
from sapct.header import joined
from sapct.image import Image
from sapct.numerics.parallel import each

# What each channel is called among the volumes of a DICOM folder.
_CONTRASTS = {name: name for name in holding(Content.DIXON)} | {"mr": "in_phase"}
_SEPARATED = ("water", "fat")


def read_dixon(paths: Mapping[str, Sequence[Path]]) -> tuple[dict[str, Image], tuple[Finding, ...]]:
    """The images by channel, of which `mr` is always there, and what was done to them.

    A DICOM folder that is given as `mr` also yields the other channels in it, unless they are given apart.
    """
    if "mr" not in paths and not all(role in paths for role in _SEPARATED):
        raise InputError("the in-phase MR is needed, or both the water and the fat image; no other two give it")
    volumes: dict[str, list[Image]] = {}
    missing, files = [name for name in _CONTRASTS if name not in paths], [(r, p) for r in paths for p in paths[r]]

    def read(file: tuple[str, Path]) -> dict[str, list[Image]]:
        role, path = file
        return read_stations(path, _CONTRASTS[role], missing if role == "mr" else [], alone=len(paths[role]) > 1)

    for (role, _), channels in zip(files, each(read, files), strict=True):
        for channel, found in channels.items():
            volumes.setdefault(role if channel == _CONTRASTS[role] else channel, []).extend(found)
    names = {role: ", ".join(map(str, paths.get(role) or paths["mr"])) for role in volumes}
    stations = {role: Stations(images, names[role]) for role, images in volumes.items()}
    if "mr" not in stations:
        stations["mr"] = Stations(_sums(stations["water"], stations["fat"], names["fat"]), names["water"])

    # One gain for all channels of a station keeps its fat fraction, and is right even if water and fat are swapped.
    count, gains = len(stations["mr"].images), stations["mr"].gains()
    images = {
        role: one.stitched(gains if len(one.images) == count else one.gains(), blend=role not in _SEPARATED)
        for role, one in stations.items()
    }
    message = "Stations {} and {} of {}, from the feet, were stitched; the upper one was {:.2f} times as bright."
    return images, tuple(
        Finding("stations-stitched", message.format(n, n + 1, count, gains[n] / gains[n - 1]), joint)
        for n, joint in enumerate(stations["mr"].joints(), 1)
    )


def _sums(water: Stations, fat: Stations, name: str) -> list[Image]:
    if len(water.images) != len(fat.images):
        raise InputError(f"{name} has {len(fat.images)} stations, and the water image {len(water.images)}")
    pairs = zip(water.images, fat.images, strict=True)
    return [Image(w.array + f.resampled(w.grid).array, w.grid, joined((w.header, f.header))) for w, f in pairs]
