"""A copy of a library that names no patient."""

import shutil
from dataclasses import replace
from pathlib import Path

from sapct.errors import InputError
from sapct.library.manifest import (
    ATLASES,
    MODELS,
    OVERLAY,
    THUMBNAILS,
    image_path,
    read_manifest,
    within,
    write_manifest,
)
from sapct.storage.atomic import replacing
from sapct.storage.destinations import check_outside_library


def share_library(library: Path | str, out: Path | str) -> None:
    """Copy a library, with each atlas's alias as its id. Only the library's own files are copied.

    Args:
        library: The library's folder.
        out: A new folder.

    Raises:
        InputError: `library` is no library, or `out` exists.

    Example:
        >>> sapct.share_library("library", "shared")
        >>> {entry.id == entry.alias for entry in sapct.Library("shared").entries()}
        {True}
    """
    library, out = Path(library), Path(out)
    manifest = read_manifest(library)
    check_outside_library(out)
    if out.exists():
        raise InputError(f"{out} exists; the copy needs a new folder")
    images = [image_path(library, entry, name) for entry in manifest.atlases for name in entry.images]
    models = [within(library, MODELS, one.name) for one in (library / MODELS).glob("[!.]*.npz")]
    others = [*models, *(within(library, ATLASES, one.folder, OVERLAY) for one in manifest.atlases)]
    others += [image_path(library, entry, name) for entry in manifest.atlases for name in THUMBNAILS.values()]
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as copy:
        copy.mkdir()
        for file in (*images, *filter(Path.exists, others)):
            target = copy / file.relative_to(library)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
        atlases = [replace(entry, id=entry.alias) for entry in manifest.atlases]
        write_manifest(replace(manifest, atlases=atlases, left_out={}), copy)
