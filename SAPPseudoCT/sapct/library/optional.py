"""The library of a run, which a method without atlases does not need."""

from pathlib import Path
from typing import NoReturn

from sapct.errors import InputError
from sapct.image import Array
from sapct.library.manifest import Manifest
from sapct.library.storage import Library


class NoLibrary(Library):
    """A library without a folder, atlases or models."""

    def __init__(self, assumed_kvp: int) -> None:
        self.manifest, self._assumed_kvp = Manifest({}), assumed_kvp

    def entry(self, atlas_id: str) -> NoReturn:
        raise InputError(f"the atlas {atlas_id!r} cannot be excluded, since no library is given")

    def read_model(self, method: str) -> dict[str, Array]:
        return {}

    def model_hash(self, method: str) -> str:
        return ""


def open_library(folder: Library | Path | str | None, assumed_kvp: int) -> Library:
    if isinstance(folder, Library):
        return folder
    return Library(Path(folder), assumed_kvp) if folder else NoLibrary(assumed_kvp)
