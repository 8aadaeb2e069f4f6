"""All the files that an image is read from, for hashing them and for keeping them from being overwritten."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sapct.files.formats import image_extension, other_half
from sapct.storage.hashes import file_hash

_DATA_KEY = re.compile(r"(?:ElementDataFile\s*=|data ?file:)\s*(.*\S)")
_NUMBERED = re.compile(r"(.*%\d*d\S*)\s+(\d+)\s+(\d+)\s+(-?\d+)(?:\s+\d)?")


def source_files(paths: Iterable[Path | str | None]) -> list[Path]:
    """These files, the image files in these folders, and the data files that their headers name.

    The files of a DICOM series are not found here, but in the `header` of the image that was read.
    """
    files: list[Path] = []
    for path in map(Path, filter(None, paths)):
        for file in sorted(filter(image_extension, path.glob("[!.]*"))) if path.is_dir() else [path]:
            with suppress(OSError, ValueError):
                files.append(file)
                files += _data_files(file)
    return [file for file in dict.fromkeys(files) if file.is_file()]


def files_under(paths: Iterable[Path]) -> list[Path]:
    """All files that these inputs may be read from. Unlike `source_files`, it has those of DICOM series."""
    paths = list(filter(Path.exists, paths))
    # One file of a series stands for its neighbours too.
    trees = [path if path.is_dir() else path.parent for path in paths if _is_series(path)]
    found = (file for tree in trees for file in tree.rglob("[!.]*") if file.is_file())
    return sorted({*source_files(paths), *found})


def _is_series(path: Path) -> bool:
    from sapct.files.dicom.datasets import looks_like_dicom  # pydicom is slow to import

    return path.is_dir() or (not image_extension(path) and looks_like_dicom(path))


def files_hash(files: Iterable[Path]) -> str:
    """The SHA-256 of one file; for several, that of their sorted hashes, one a line, so that names do not count."""
    hashes = sorted(map(file_hash, files))
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(f"{one}\n" for one in hashes).encode()).hexdigest()


def _data_files(path: Path) -> Iterator[Path]:
    if half := other_half(path):
        yield half
    elif image_extension(path) in (".mhd", ".nhdr"):
        yield from (path.parent / name for name in _data_names(path))


def _data_names(header: Path) -> list[str]:
    """MetaImage and NRRD both allow one name, a list on the lines that follow, or a pattern with its range."""
    with header.open(encoding="utf-8", errors="surrogateescape") as lines:
        value = next((found[1] for found in map(_DATA_KEY.match, lines) if found), "LOCAL")
        if value.split()[0] == "LIST":
            return [line.strip() for line in lines]
    if numbered := _NUMBERED.fullmatch(value):
        first, last, step = map(int, numbered.groups()[1:])
        return [numbered[1] % number for number in range(first, last + (1 if step > 0 else -1), step)]
    return [] if value == "LOCAL" else [value]
