"""The stages that need both the patient and the library: register, select, regress, correct."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from sapct.channels import CHANNELS
from sapct.errors import NoAtlasError
from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.library.manifest import Entry
from sapct.library.storage import Library
from sapct.numerics.effort import is_large
from sapct.pipeline.atlases import ANY_WITH_TEMPLATE, AtlasSet
from sapct.pipeline.graph import GRAPH
from sapct.pipeline.registering import StoredRegistrar, attempt
from sapct.pipeline.runner import StageRunner
from sapct.pipeline.thumbnails import thumbnail
from sapct.preprocess.intensity import standardise
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import SOFT_TISSUE
from sapct.registration import Registrar
from sapct.registration.warp import Warp
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.synthesis.corrections import correct
from sapct.synthesis.covering import choose
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.methods import METHODS, Method, Need
from sapct.synthesis.supply import Candidate
from sapct.synthesis.warped import WarpedAtlas, WarpedAtlases, warp_atlas

_SHORTLIST = (32, 16)  # for a regional scan, and for a whole body
_ENOUGH = 1.5


class Prediction(AtlasSet):
    """One target against some of a library's atlases. Any number of methods share its registrations."""

    def __init__(
        self,
        scan: Scan,
        library: Library,
        entries: Sequence[Entry],
        settings: Settings,
        stages: StageRunner,
        training: Sequence[Entry] | None = None,
    ) -> None:
        """Models are the library's own or, for a study, trained on the atlases in `training`."""
        super().__init__(library, entries, settings, stages)
        self.scan, self._training = scan, None if training is None else AtlasSet(library, training, settings, stages)
        self._inputs: dict[str, Inputs] = {}
        self._candidates: dict[bool, list[Candidate]] = {}

    def inputs(self, method: Method) -> Inputs:
        """The method's prepared inputs, which methods with the same needs share."""
        if method.preparation not in self._inputs:
            self._inputs[method.preparation] = method.prepare(self)
        return self._inputs[method.preparation]

    def asm(self, method: Method) -> Array:
        """The atlas selection matrix."""
        inputs = self.inputs(method)
        if not GRAPH["select"].runs_for(method):
            return inputs.selection_matrix(lambda compute: compute())
        return inputs.selection_matrix(partial(self.stages.run, "select", self._key("select", method)))

    def regressed(self, method: Method) -> Estimate:
        """The method's own result, before the lesion and gas rules."""
        inputs = self.inputs(method)
        return self.stages.run("regress", self._key("regress", method), lambda: method.estimate(inputs))

    def estimate(self, method: Method) -> Estimate:
        """The method's finished result."""
        estimate, inputs = self.regressed(method), self.inputs(method)
        if GRAPH["correct"].runs_for(method):
            rules = partial(correct, estimate, inputs, method.rules)
            estimate = self.stages.run("correct", self._key("correct", method), rules)
        return replace(estimate, findings=(*inputs.findings, *estimate.findings))

    @cached_property
    def standardised(self) -> Scan:
        """The target on the atlases' intensity scale."""
        return standardise(self.scan, self.intensity_scale, self.settings.intensity)

    @cached_property
    def registered(self) -> tuple[list[tuple[Entry, Warp]], tuple[Finding, ...]]:
        """The atlases that could be registered, and a finding for each that could not."""
        return self._sorted(self._stored.likeliest(self._present))

    @property
    def registrar(self) -> Registrar:
        return self._stored.registrar

    def model(self, method: str) -> Mapping[str, Array]:
        """What the method's `train` returned; empty if the library has not been trained."""
        return self._training.train(METHODS[method]) if self._training else self.library.read_model(method)

    def candidates(self, *, search: bool) -> list[Candidate]:
        """The rough fits of the likely atlases and their mirror images; with `search`, in each turn and size."""
        if search not in self._candidates:
            entries = self._shortlist
            # A whole body's mirror images have no vote on the viscera, and so add little to this many atlases.
            mirror = not is_large(self.scan.mr.grid) or len(entries) < _ENOUGH * self.settings.plus.atlases
            outcomes = list(zip(entries, self._stored.rough(entries, search=search, mirror=mirror), strict=True))
            found = [Candidate(entry, fit) for entry, fits in outcomes if not isinstance(fits, str) for fit in fits]
            if not found:
                self._sorted([(entry, str(why)) for entry, why in outcomes])
            self._candidates[search] = found
        return self._candidates[search]

    @cached_property
    def _shortlist(self) -> Sequence[Entry]:
        """Of a large library, those that serve each height best at a glance."""
        count = max(_SHORTLIST[is_large(self.scan.mr.grid)], 2 * self.settings.plus.atlases)
        if len(self._present) <= count:
            return self._present
        return [self._present[row] for row in sorted(choose(self._stored.merits(self._present), count))]

    def bone_of(self, entry: Entry) -> Image:
        """An atlas's share of bone, in coarse voxels."""
        small = thumbnail(self.library, entry, "ct")
        return small.like(small.array / np.float32(SOFT_TISSUE))

    def refined(self, candidates: Sequence[Candidate]) -> tuple[list[tuple[Entry, Warp]], tuple[Finding, ...]]:
        """The full registrations of those that have one, and a finding for each other."""
        outcomes = self._stored.refined(candidates)
        del self._stored  # it holds the target at every level
        return self._sorted(outcomes)

    @cached_property
    def _stored(self) -> StoredRegistrar:
        return StoredRegistrar(self.scan.mr, self)

    def _sorted(
        self, outcomes: Sequence[tuple[Entry, Warp | str]]
    ) -> tuple[list[tuple[Entry, Warp]], tuple[Finding, ...]]:
        """Successes and failures apart. Raises `NoAtlasError` if there are only failures."""
        kept = [(entry, outcome) for entry, outcome in outcomes if isinstance(outcome, Warp)]
        failed = [f"{entry.alias}: {outcome}" for entry, outcome in outcomes if isinstance(outcome, str)]
        if not kept:
            raise NoAtlasError(f"no atlas of {self.library.folder} could be registered to the MR ({failed[0]})")
        return kept, tuple(
            Finding("atlas-dropped", f"An atlas could not be registered and was dropped. {why}.") for why in failed
        )

    def warped_atlases(self) -> tuple[WarpedAtlases, tuple[Finding, ...]]:
        """The atlases that could be registered, and a finding for each other."""
        kept, dropped = self.registered
        return WarpedAtlases([entry.alias for entry, _ in kept], lambda index: self._warped(*kept[index])), dropped

    def warped_template(self) -> WarpedAtlas:
        template = self.template()
        key = self._key("register", ANY_WITH_TEMPLATE)
        outcome = self.stages.run("register", key, partial(attempt, self.registrar, template.scan.mr))
        if isinstance(outcome, str):
            raise NoAtlasError(
                f"the average atlas of {self.library.folder} could not be registered to the MR: {outcome}"
            )
        return warp_atlas(template, outcome, self.scan.mr.grid)

    def _key(self, stage: str, method: Method) -> str:
        """A stage's cache key.

        It uses the scan's content, so a setting that leaves the masks unchanged reruns nothing.
        """
        hashes = self._hashes
        inputs = {name: hashes.get(channel.stored_as) for name, channel in CHANNELS.items()}
        results = {"fill": hashes["mr"], "body": hashes["body"], "lungs": hashes["lungs"]}
        if Need.MODEL in method.needs:
            training = self._training
            results["learn"] = training.model_key(method.name) if training else self.library.model_hash(method.name)
        return replace(self.dependencies(method), inputs=inputs, results=results).key(stage)

    @cached_property
    def _hashes(self) -> dict[str, str]:
        return {name: digest(image) for name, image in self.scan.images.items()}

    def _warped(self, entry: Entry, warp: Warp) -> WarpedAtlas:
        grid = self.scan.mr.grid

        def fat_fraction() -> Array | None:
            if "fat" not in entry.images:
                return None
            scan = self.library.patient(entry).scan
            fraction = scan.fat_fraction
            return None if fraction is None else warp.pull(fraction[None], scan.mr.grid, grid)[0][0]

        return replace(warp_atlas(self.standard(entry), warp, grid), fat_fraction=fat_fraction)
