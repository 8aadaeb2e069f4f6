"""The stages that need the library: register, select, regress, correct."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sapct.errors import InputError, NoAtlasError, RegistrationError
from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.library.atlas import Atlas
from sapct.library.manifest import Entry
from sapct.library.storage import Library
from sapct.numerics.parallel import each
from sapct.pipeline.runner import StageRunner
from sapct.preprocess.intensity import landmarks, reference_landmarks, standardise
from sapct.preprocess.scan import Scan
from sapct.registration import Registrar
from sapct.registration.warp import Warp
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.synthesis.corrections import correct
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.methods import DEFAULT_METHOD, METHODS, Method
from sapct.synthesis.methods.sap_plus.corrector import Corrector
from sapct.synthesis.methods.sap_plus.model import corrector_key, learn
from sapct.synthesis.template import TEMPLATE_ID, average_atlas
from sapct.synthesis.warped import WarpedAtlas, WarpedAtlases, warp_atlas


class Prediction:
    """One target against some of a library's atlases. Any number of methods share its registrations.

    Nothing is read of an atlas that is not in `entries`, which is what makes leave-one-out sound.
    """

    def __init__(
        self, scan: Scan, library: Library, entries: Sequence[Entry], settings: Settings, stages: StageRunner
    ) -> None:
        self.scan, self.library, self.entries, self.settings, self.stages = scan, library, entries, settings, stages
        self._inputs: dict[tuple[str, bool], Inputs] = {}

    @cached_property
    def registered(self) -> tuple[list[tuple[Entry, Warp]], list[Finding]]:
        """The atlases that could be registered, and a finding for each that could not."""
        if not self.entries:
            raise InputError(f"{self.library.folder} has no atlas to use")
        outcomes = self._register_all(self.scan.mr, self.entries)
        kept = [(entry, outcome) for entry, outcome in outcomes if isinstance(outcome, Warp)]
        failed = [f"{entry.id}: {outcome}" for entry, outcome in outcomes if isinstance(outcome, str)]
        if not kept:
            raise NoAtlasError(f"no atlas of {self.library.folder} could be registered to the MR ({failed[0]})")
        return kept, [
            Finding("atlas-dropped", f"An atlas could not be registered and was dropped. {why}.") for why in failed
        ]

    def atlas_ids(self, method: Method) -> list[str]:
        """What the numbers of the atlas selection matrix stand for, from 1."""
        if method.registers == "atlases":
            return [entry.id for entry, _ in self.registered[0]]
        return [TEMPLATE_ID] if method.registers == "template" else []

    def inputs(self, method: Method) -> Inputs:
        """The target and the warped atlases that this kind of method works on."""
        kind = method.registers, method.learns
        if kind not in self._inputs:
            # A learned method looks at each atlas once, so keeping them would only cost memory.
            self._inputs[kind] = Inputs(*self._gather(method.registers, keep=not method.learns), self.settings)
        return self._inputs[kind]

    def asm(self, method: Method) -> Array:
        """The atlas selection matrix."""
        inputs, key = self.inputs(method), (self._key, method.registers, method.learns, self.settings.selection)
        if method.learns:
            return self.stages.run("select", key, lambda: inputs.fused.asm * self.scan.body.array)
        inputs.composite = self.stages.run("select", key, lambda: inputs.composite)
        return inputs.composite.asm

    @cached_property
    def corrector(self) -> Corrector | None:
        return corrector_of(self.library, self.entries, self.stages) if self.settings.plus.corrector else None

    def regressed(self, method: Method) -> Estimate:
        """The method's own result, before the lesion and gas rules."""
        inputs = self.inputs(method)
        if method.learns:
            inputs.corrector = self.corrector
        return self.stages.run("regress", self._method_key(method), lambda: method.estimate(inputs))

    def estimate(self, method: Method) -> Estimate:
        estimate = self.regressed(method)
        if method.corrected:
            key = self._method_key(method), self.settings.corrections, self.scan.pet
            estimate = self.stages.run("correct", key, partial(correct, estimate, self.inputs(method), method.rules))
        dropped = self.registered[1] if method.registers == "atlases" else []
        return replace(estimate, findings=(*dropped, *estimate.findings))

    @cached_property
    def _library_key(self) -> str:
        atlases = [(entry.id, self.library.content_hash(entry)) for entry in self.entries]
        return digest(atlases, self.settings.registration, self.settings.intensity)

    @cached_property
    def _key(self) -> str:
        scan = self.scan
        return digest(self._library_key, scan.mr, scan.body, scan.lungs, scan.water, scan.fat, scan.opposed_ratio)

    def _method_key(self, method: Method) -> Any:
        sections = [getattr(self.settings, name) for name in (*method.sections, "attenuation")]
        taught = method.learns and corrector_key(self.library, self.entries)
        return self._key, method.name, sections, taught, method.registers == "nothing" and self.scan.pet

    def _gather(self, registers: str, keep: bool) -> tuple[Scan, Sequence[WarpedAtlas]]:
        if registers == "nothing":
            return self.scan, []
        if registers == "atlases":
            atlases: Sequence[WarpedAtlas] = WarpedAtlases(len(self.registered[0]), self._warped, keep)
        else:
            template = self._template()
            registrar = Registrar(self.scan.mr, self.settings.registration)
            outcome = self.stages.run(
                "register", (self._key, TEMPLATE_ID), partial(_attempt, registrar, template.scan.mr)
            )
            if isinstance(outcome, str):
                raise NoAtlasError(
                    f"the average atlas of {self.library.folder} could not be registered to the MR: {outcome}"
                )
            atlases = [warp_atlas(template, outcome, self.scan.mr.grid)]
        return standardise(self.scan, self._reference, self.settings.intensity), atlases

    def _warped(self, index: int) -> WarpedAtlas:
        (entry, warp), grid = self.registered[0][index], self.scan.mr.grid

        def fat_fraction() -> Array | None:
            if "fat" not in entry.images:
                return None
            scan = self.library.patient(entry).scan
            fraction = scan.fat_fraction
            return None if fraction is None else warp.pull(fraction[None], scan.mr.grid, grid)[0][0]

        return replace(warp_atlas(self._standard(entry), warp, grid), fat_fraction=fat_fraction)

    @cached_property
    def _reference(self) -> Array:
        return intensity_scale(self.library, self.entries, self.settings, self.stages)

    def _standard(self, entry: Entry) -> Atlas:
        # Water normalisation needs the water image.
        atlas = (self.library.patient if self.settings.intensity.water_normalisation else self.library.load)(entry)
        return replace(atlas, scan=standardise(atlas.scan, self._reference, self.settings.intensity))

    def _template(self) -> Atlas:
        """The hub is the atlas that shows most. Its registrations are those of its own turn in a leave-one-out."""
        if not self.entries:
            raise InputError(f"{self.library.folder} has no atlas to use")

        def build() -> Atlas:
            masks = ((entry, self.library.image(entry, "covered")) for entry in self.entries)
            hub = max(masks, key=lambda pair: pair[1].array.sum() * pair[1].grid.voxel_ml)[0]
            mr = self.library.image(hub, "mr")
            outcomes = self._register_all(mr, [entry for entry in self.entries if entry != hub])
            kept = [(hub, Warp.translation(np.zeros(3), mr.grid))]
            kept += [(entry, outcome) for entry, outcome in outcomes if isinstance(outcome, Warp)]
            return average_atlas(mr.grid, [warp for _, warp in kept], lambda index: self._standard(kept[index][0]))

        return self.stages.run("template", self._library_key, build)

    def _register_all(self, mr: Image, entries: Sequence[Entry]) -> list[tuple[Entry, Warp | str]]:
        registrar = Registrar(mr, self.settings.registration)

        def one(entry: Entry) -> Warp | str:
            return _attempt(registrar, self.library.image(entry, "mr"))

        key = digest(mr, self.settings.registration)
        jobs = [((key, self.library.content_hash(entry, "mr")), partial(one, entry)) for entry in entries]
        return list(zip(entries, self.stages.run_each("register", jobs), strict=True))


def intensity_scale(library: Library, entries: Sequence[Entry], settings: Settings, stages: StageRunner) -> Array:
    """The landmarks that the target and these atlases are matched to."""

    def own(entry: Entry) -> Array:
        key = library.content_hash(entry, "mr", "body", "lungs"), settings.intensity
        return stages.store.result("landmarks", key, lambda: landmarks(library.load(entry).scan, settings.intensity))[0]

    return reference_landmarks(each(own, entries))


def corrector_of(library: Library, entries: Sequence[Entry], stages: StageRunner) -> Corrector | None:
    """What these atlases teach. It depends on the library alone, not on the settings of a run."""

    def seen_through(scan: Scan, others: Sequence[Entry]) -> Inputs:
        prediction = Prediction(scan, library, others, library.settings, StageRunner(stages.store))
        return prediction.inputs(METHODS[DEFAULT_METHOD])

    return learn(library, entries, stages, seen_through)


def _attempt(registrar: Registrar, mr: Image) -> Warp | str:
    """The warp, or why there is none: a failure too is stored, so it is not tried again."""
    try:
        return registrar(mr)
    except RegistrationError as error:
        return str(error)
