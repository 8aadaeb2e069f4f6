"""The stages that need only the library: the intensity scale, the template and training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sapct.errors import InputError
from sapct.image import Array, Image
from sapct.library.atlas import Atlas
from sapct.library.manifest import Entry
from sapct.library.storage import Library
from sapct.numerics.parallel import each
from sapct.pipeline.graph import Dependencies
from sapct.pipeline.registering import ANY_WITH_ATLASES, StoredRegistrar
from sapct.pipeline.runner import StageRunner
from sapct.preprocess.intensity import landmarks, reference_landmarks, standardise
from sapct.preprocess.scan import Scan
from sapct.progress import Progress
from sapct.registration.warp import Warp
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.synthesis.methods import METHODS, Method, Need
from sapct.synthesis.template import average_atlas

if TYPE_CHECKING:
    from sapct.pipeline.prediction import Prediction


ANY_WITH_TEMPLATE = Method("", "", needs=Need.TEMPLATE)
"""Stands in for any method with this need, in the keys of the stages that they share."""


class AtlasSet:
    """A subset of a library's atlases. No other atlas is read, so leave-one-out cannot leak."""

    def __init__(self, library: Library, entries: Sequence[Entry], settings: Settings, stages: StageRunner) -> None:
        self.library, self.entries, self.settings, self.stages = library, entries, settings, stages
        self.checkpoints = stages.cache.folder
        """The folder in which a training keeps its state."""
        self.earlier: Mapping[str, Mapping[str, Array]] = {}

    @property
    def progress(self) -> Progress:
        return self.stages.progress

    def dependencies(self, method: Method, entries: Sequence[Entry] | None = None) -> Dependencies:
        """The dependencies, for cache keys, of stages that read these atlases, by default all."""

        def fingerprint(images: tuple[str, ...]) -> object:
            hashes = [(entry.id, self.library.content_hash(entry, *images)) for entry in entries or self.entries]
            return hashes, self.library.manifest.settings

        return Dependencies(self.settings, method=method, atlases=fingerprint)

    @cached_property
    def intensity_scale(self) -> Array:
        """The histogram landmarks that the target and the atlases are matched to."""

        def own(entry: Entry) -> Array:
            key, settings = self.dependencies(ANY_WITH_ATLASES, [entry]).key("landmarks"), self.settings.intensity
            return self.stages.cache.result(
                "landmarks", key, lambda: landmarks(self.library.load(entry).scan, settings)
            )[0]

        return reference_landmarks(each(own, self._present))

    def standard(self, entry: Entry) -> Atlas:
        """An atlas on the common intensity scale."""
        # Water normalisation needs the water image.
        atlas = (self.library.patient if self.settings.intensity.water_normalisation else self.library.load)(entry)
        return replace(atlas, scan=standardise(atlas.scan, self.intensity_scale, self.settings.intensity))

    def template(self) -> Atlas:
        """The average atlas. It is built around the atlas that shows most of the body, the hub."""

        def build() -> Atlas:
            masks = ((entry, self.library.image(entry, "covered")) for entry in self._present)
            hub = max(masks, key=lambda pair: pair[1].array.sum() * pair[1].grid.voxel_ml)[0]
            mr = self.library.image(hub, "mr")
            outcomes = self.register(mr, [entry for entry in self.entries if entry != hub])
            kept = [(hub, Warp.translation(np.zeros(3), mr.grid))]
            kept += [(entry, outcome) for entry, outcome in outcomes if isinstance(outcome, Warp)]
            return average_atlas(mr.grid, [warp for _, warp in kept], lambda index: self.standard(kept[index][0]))

        return self.stages.run("template", self.dependencies(ANY_WITH_TEMPLATE).key("template"), build)

    def register(self, mr: Image, entries: Sequence[Entry]) -> list[tuple[Entry, Warp | str]]:
        """Each atlas's warp onto an MR in its likeliest pose, or why there is none."""
        return StoredRegistrar(mr, self).likeliest(entries)

    def model_key(self, method: str) -> str:
        """What tells whether the library's model was trained on these atlases, as they are now."""
        return digest(method, self.library.settings.learning, sorted(map(self.library.content_hash, self.entries)))

    def checkpoint(self, method: str) -> Path | None:
        """A file for the state of an unfinished training on exactly these atlases."""
        key = digest(self.dependencies(METHODS[method]).key("learn"), str(self.earlier.get(method, {}).get("key")))
        name = f"checkpoint-{key[:32]}.npz"
        return self.checkpoints and self.checkpoints / name

    def train(self, method: Method) -> dict[str, Array]:
        """Run the `learn` stage of a method, or read its stored result."""
        arrays = self.stages.run("learn", self.dependencies(method).key("learn"), lambda: method.train(self))
        if checkpoint := self.checkpoint(method.name):
            checkpoint.unlink(missing_ok=True)
        return arrays

    def for_training(self, scan: Scan, entries: Sequence[Entry]) -> "Prediction":
        """One of the library's patients as the target of these atlases, with the library's build settings."""
        from sapct.pipeline.prediction import Prediction

        return Prediction(scan, self.library, entries, self.library.settings, StageRunner(self.stages.cache))

    @property
    def _present(self) -> Sequence[Entry]:
        if not self.entries:
            raise InputError(f"{self.library.folder} has no atlas to use")
        return self.entries
