"""Reading and writing a library's atlases."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sapct.attenuation import rescaled
from sapct.errors import InputError
from sapct.files.images import read_image, read_mask, write_image
from sapct.header import STANDARD_KVP
from sapct.image import Array, Image
from sapct.library.atlas import Atlas
from sapct.library.manifest import (
    ATLASES,
    MANIFEST,
    MODELS,
    OVERLAY,
    REQUIRED_IMAGES,
    Entry,
    image_path,
    model_path,
    read_manifest,
    within,
    write_manifest,
)
from sapct.numerics.keeper import Keeper
from sapct.preprocess.scan import Scan
from sapct.settings import Settings
from sapct.settings.schema import unknown
from sapct.storage.arrays import DAMAGED, read_arrays, write_arrays
from sapct.storage.atomic import UNFINISHED, remove_unfinished, replacing
from sapct.storage.hashes import digest, file_hash, quick_hash

_REMOVING = ".removing.json"
_MEMORY_BYTES = 2**28
_LARGEST_MODEL_BYTES = 2**26


class Library:
    """Reading never writes, so a library may be read-only. To change one, hold `storage.locks.writing_to` first.

    Its CTs are read on one HU scale, that of the tube voltage `kvp`. `assumed_kvp` is for those whose own is unknown.
    """

    def __init__(self, folder: Path, assumed_kvp: int = STANDARD_KVP) -> None:
        self.folder, self._assumed_kvp = Path(folder), assumed_kvp
        self.manifest = read_manifest(self.folder)
        self._kept = Keeper[Atlas](_MEMORY_BYTES, lambda atlas: 5 * atlas.ct.array.nbytes)
        self._hashes: dict[Path, str] = {}

    @cached_property
    def settings(self) -> Settings:
        """The library's build settings."""
        try:
            return Settings().changed(self.manifest.settings)
        except InputError as error:
            raise InputError(f"{self.folder / MANIFEST}: {error}") from error

    @property
    def kvp(self) -> int:
        """The standard voltage; but a library that knows no voltage is read as it is, whatever is assumed."""
        return STANDARD_KVP if any(entry.kvp for entry in self.manifest.atlases) else self._assumed_kvp

    def on_scale(self, settings: Settings) -> Settings:
        """The settings for stages that mix HU of their own with the atlases'."""
        return settings.changed({"attenuation.kvp": self.kvp})

    def entry(self, atlas_id: str) -> Entry:
        """The atlas with this id or alias."""
        entries = {name: entry for entry in self.manifest.atlases for name in (entry.alias, entry.id)}
        if atlas_id not in entries:
            raise InputError(f"{self.folder}: {unknown('atlas', atlas_id, entries)}")
        return entries[atlas_id]

    def entries(self, exclude: Iterable[str] = ()) -> list[Entry]:
        excluded = [self.entry(atlas_id) for atlas_id in exclude]
        return [entry for entry in self.manifest.atlases if entry not in excluded]

    def image(self, entry: Entry, name: str) -> Image:
        image = (read_mask if name in ("covered", "body", "lungs") else read_image)(self._path(entry, name))
        return image.like(rescaled(image.array, self._kvp_of(entry), self.kvp)) if name == "ct" else image

    def has(self, entry: Entry, name: str) -> bool:
        return image_path(self.folder, entry, name).is_file()

    def load(self, entry: Entry) -> Atlas:
        """Read the images that registration and fusion need: MR, CT and masks. The result is cached."""
        return self._kept.get(entry.folder, lambda: self._read(entry, REQUIRED_IMAGES))

    def patient(self, entry: Entry) -> Atlas:
        """Read all images of an atlas, including its Dixon channels and PET."""
        return self._read(entry, entry.images)

    def content_hash(self, entry: Entry, *names: str) -> str:
        """A hash of the named image files of an atlas, by default all. It changes when a mask is edited by hand."""
        paths = [self._path(entry, name) for name in names or entry.images]
        for path in paths:
            if path not in self._hashes:
                self._hashes[path] = quick_hash(path)
        is_rescaled = "ct" in (names or entry.images) and self._kvp_of(entry) != self.kvp
        return digest([self._hashes[path] for path in paths] + [float(self._kvp_of(entry))] * is_rescaled)

    def read_model(self, method: str) -> dict[str, Array]:
        """The arrays of a method's model; none if the file is missing or damaged."""
        with suppress(*DAMAGED):
            return read_arrays(model_path(self.folder, method), _LARGEST_MODEL_BYTES)
        return {}

    def model_hash(self, method: str) -> str:
        path = model_path(self.folder, method)
        return file_hash(path) if path.is_file() else "untrained"

    def write_model(self, method: str, arrays: Mapping[str, Any]) -> None:
        """Put a model in place of any earlier one. Without arrays, the library is left untrained."""
        path = model_path(self.folder, method)
        if arrays:
            path.parent.mkdir(exist_ok=True)
            write_arrays(arrays, path)
        else:
            path.unlink(missing_ok=True)

    def change_settings(self, values: Mapping[str, Any]) -> None:
        self.settings = self.settings.changed(values)
        self.manifest.settings = {name: self.settings.as_dict()[name] for name in self.manifest.settings}
        write_manifest(self.manifest, self.folder)

    def add(self, entry: Entry, images: Mapping[str, Image], overlay: bytes) -> None:
        """Add an atlas. The manifest is written last, so an interruption leaves a valid library."""
        target = within(self.folder, ATLASES, entry.folder)
        shutil.rmtree(target, ignore_errors=True)
        with replacing(target) as temporary:
            for name, image in images.items():
                write_image(image, temporary / f"{name}.nii.gz")
            (temporary / OVERLAY).write_bytes(overlay)
        self.manifest.atlases = sorted([*self.manifest.atlases, entry], key=lambda one: one.id)
        self.manifest.left_out.pop(entry.id, None)
        write_manifest(self.manifest, self.folder)

    def set_kvp(self, atlas_id: str, kvp: float) -> None:
        self.manifest.atlases = [replace(one, kvp=kvp) if one.id == atlas_id else one for one in self.manifest.atlases]
        write_manifest(self.manifest, self.folder)

    def leave_out(self, atlas_id: str, reason: str) -> None:
        self.manifest.left_out[atlas_id] = reason
        write_manifest(self.manifest, self.folder)

    def remove(self, atlas_ids: Iterable[str]) -> None:
        """Take atlases out, or forget pairs that were left out. Until `settle`, the same ids may be given again."""
        atlas_ids, begun = set(atlas_ids), set()
        with suppress(OSError, ValueError, TypeError):
            begun = set(json.loads(within(self.folder, _REMOVING).read_bytes()))
        gone = begun - {entry.id for entry in self.manifest.atlases}
        removed = [self.entry(one) for one in atlas_ids - gone - self.manifest.left_out.keys()]
        with replacing(self.folder / _REMOVING) as temporary:
            temporary.write_text(json.dumps(list(begun | atlas_ids)), encoding="utf-8")
        self.manifest.left_out = {one: why for one, why in self.manifest.left_out.items() if one not in atlas_ids}
        self.manifest.atlases = [entry for entry in self.manifest.atlases if entry not in removed]
        if removed:
            self._forget_training("*.npz")
        write_manifest(self.manifest, self.folder)
        self.tidy()

    def settle(self) -> None:
        """Note that the models are trained, so that no removal is left to finish."""
        self._forget_training("checkpoint-*.npz")
        (self.folder / _REMOVING).unlink(missing_ok=True)

    def _forget_training(self, pattern: str) -> None:
        """Format 1 kept its model in `corrector.npz`, which no method reads any more."""
        for path in (*within(self.folder, MODELS).glob(pattern), self.folder / "corrector.npz"):
            path.unlink(missing_ok=True)
        remove_unfinished(within(self.folder, MODELS))

    def tidy(self) -> None:
        """Delete atlas folders that the manifest does not list, which an interrupted process may have left."""
        listed = {entry.folder for entry in self.manifest.atlases}
        for path in within(self.folder, ATLASES).glob("*"):
            if re.fullmatch(rf"({UNFINISHED})?[0-9a-f]{{16}}", path.name) and path.name not in listed:
                shutil.rmtree(path, ignore_errors=True)
        remove_unfinished(self.folder)

    def _read(self, entry: Entry, names: Iterable[str]) -> Atlas:
        images = {name: self.image(entry, name) for name in names}
        if odd := [name for name, one in images.items() if name != "pet" and not one.grid.matches(images["mr"].grid)]:
            raise InputError(f"{self._path(entry, odd[0])} is not on the grid of its atlas's MR")
        ct, covered = images.pop("ct"), images.pop("covered")
        if not (covered.array & images["body"].array & ~images["lungs"].array).any():
            raise InputError(f"{self._path(entry, 'body').parent}: the masks leave no tissue that is body and covered")
        return Atlas(entry.alias, Scan.of(images), ct, covered)

    def _kvp_of(self, entry: Entry) -> float:
        return entry.kvp or self._assumed_kvp

    def _path(self, entry: Entry, name: str) -> Path:
        path = image_path(self.folder, entry, name)
        if not path.is_file():
            raise InputError(f"{path} is missing from the library; remove the atlas {entry.id!r} and add it again")
        return path
