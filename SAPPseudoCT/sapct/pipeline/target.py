"""The stages that need only the patient: preprocess, body, lungs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from sapct.channels import Content, holding
from sapct.errors import InputError
from sapct.files.limits import TO_RUN, TO_RUN_WORKING, check_memory
from sapct.findings import Finding
from sapct.image import Grid, Image
from sapct.numerics.masks import dilate, regions
from sapct.numerics.resampling import onto
from sapct.pipeline.graph import Dependencies
from sapct.pipeline.patient import Patient
from sapct.pipeline.runner import StageRunner
from sapct.preprocess import checks
from sapct.preprocess.artefacts.effusion import fluid_in
from sapct.preprocess.artefacts.swaps import unswapped
from sapct.preprocess.artefacts.truncation import cut_findings, missing_body, pet_outline, widened
from sapct.preprocess.artefacts.voids import body_with_voids
from sapct.preprocess.correction import SOFT_TISSUE, preprocess
from sapct.preprocess.dixon import opposed_ratio, water_and_fat
from sapct.preprocess.grid import working_grid
from sapct.preprocess.lungs import segment_lungs
from sapct.preprocess.scan import Scan
from sapct.settings import Settings

_REPORTED_ML = 5.0
_MOST_LUNG = 0.8
_VOID = "A signal void of {:.0f} ml, as from metal, breaks through the skin. It was kept inside the body."
_COMPLETED = "{:.0f} ml of the body that the MR does not show were added from the uncorrected PET's outline."
_FLUID = "{:.0f} ml in the chest are too bright for aerated lung, as an effusion is, and were left out of the lungs."


class Target:
    """The patient's own stages. Each runs, or is read from the cache, when its result is first needed."""

    def __init__(self, patient: Patient, settings: Settings, stages: StageRunner) -> None:
        self.patient, self.settings, self.stages = patient, settings, stages
        working = math.prod(working_grid(patient.mr.grid, settings.preprocess.spacing_mm).size)
        check_memory(TO_RUN * patient.mr.array.size + TO_RUN_WORKING * working, patient.name("mr"))
        self._key = Dependencies(settings, patient.hashes).key

    @cached_property
    def result_grid(self) -> Grid:
        """The MR's own grid, widened if the uncorrected PET shows body beyond it."""
        return self._widened(self.patient.mr.grid)

    @cached_property
    def mr(self) -> Image:
        with self._blaming("mr"):
            mr = self.stages.run(
                "preprocess", self._key("preprocess"), lambda: preprocess(self.patient.mr, self.settings.preprocess)
            )
        return mr.resampled(self._widened(mr.grid))

    @property
    def body(self) -> Image:
        return self._body[0]

    @property
    def lungs(self) -> Image:
        return self._lungs[0]

    @cached_property
    def scan(self) -> Scan:
        """The preprocessed images.

        Signal voids and effusions are given soft-tissue signal, so no method sees air.
        """
        water, fat, _ = self._dixon
        patient, mr = self.patient, self._filled(self._mended, self._lungs[1])
        ratio = opposed_ratio(patient.mr, patient.out_phase, mr.grid) if patient.out_phase and not water else None
        sequences = {
            name: onto(patient.images[name], mr.grid) for name in holding(Content.MR) if name in patient.images
        }
        return Scan(mr, self.body, self.lungs, water, fat, patient.pet, ratio, sequences)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What was found in the patient's images, and what was done about it."""
        (body, voids, completed), (lungs, fluid) = self._body, self._lungs
        return (
            *self.patient.findings,
            *self._dixon[2],
            *checks.no_skin(body),
            *cut_findings(self.patient.mr, body, self._outline),
            *regions("body-completed", _COMPLETED, completed, _REPORTED_ML),
            *regions("metal-void", _VOID, voids, _REPORTED_ML),
            *regions("effusion", _FLUID, fluid, _REPORTED_ML),
            *checks.one_lung(lungs, body),
            *checks.doubtful_seeds(lungs, () if self.patient.lung_mask else self.patient.lung_seeds),
        )

    @cached_property
    def _outline(self) -> Image | None:
        with self._blaming("nac_pet"):
            return self.patient.nac_pet and pet_outline(self.patient.nac_pet)

    @cached_property
    def _body(self) -> tuple[Image, Image, Image]:
        """The body, and the parts of it that are voids in the skin and that only the PET shows."""
        mr, given, outline = self.mr, self.patient.body_mask, self._outline

        def find() -> tuple[Image, Image, Image]:
            with self._blaming("mr"):
                whole, voids = body_with_voids(mr, self.settings.body)
            with self._blaming("nac_pet"):
                added = missing_body(whole, outline, self.patient.mr).array if outline else np.zeros_like(whole.array)
            body = given.resampled(mr.grid).array if given else whole.array | added
            if not mr.array[body].any():
                raise InputError(f"{self.patient.name('body_mask')}: the body mask holds nothing of the MR")
            return mr.like(body), mr.like(voids.array & body), mr.like(added & body)

        return self.stages.run("body", self._key("body"), find)

    @cached_property
    def _mended(self) -> Image:
        _, voids, completed = self._body
        return self._filled(self.mr, voids.like(voids.array | completed.array))

    @cached_property
    def _lungs(self) -> tuple[Image, Image]:
        """The lungs, and the fluid that was taken out of them."""
        mr, body, given, seeds = self._mended, self.body, self.patient.lung_mask, self.patient.lung_seeds

        def find() -> tuple[Image, Image]:
            dark = given.resampled(mr.grid) if given else segment_lungs(mr, body, self.settings.lungs, seeds)
            fluid = mr.like(np.zeros_like(dark.array)) if given else fluid_in(dark, mr, body)
            return mr.like(dark.array & body.array & ~fluid.array), fluid

        with self._blaming("lung_seeds"):
            lungs, fluid = self.stages.run("lungs", self._key("lungs"), find)
        if lungs.array.sum() > _MOST_LUNG * body.array.sum():
            role = "lung_mask" if given else "body_mask" if self.patient.body_mask else "mr"
            raise InputError(f"{self.patient.name(role)}: nearly all of the body would be lung; is it the right image?")
        return lungs, fluid

    @cached_property
    def _dixon(self) -> tuple[Image | None, Image | None, tuple[Finding, ...]]:
        patient = self.patient
        if patient.water and patient.hashes["water"] == patient.hashes.get("fat"):
            raise InputError(f"{patient.name('fat')} is given as the fat image, but is the same as the water image")
        water, fat = water_and_fat(patient.mr, patient.water, patient.fat, self.mr.grid)
        return unswapped(self.mr, self.body, water, fat) if water and fat else (None, None, ())

    def _widened(self, grid: Grid) -> Grid:
        return widened(grid, self._outline) if self._outline else grid

    def _filled(self, mr: Image, region: Image) -> Image:
        """The MR with soft-tissue signal in `region`, dilated by one voxel so that no dark rim is left."""
        if not region.array.any():
            return mr
        voxel = mr.grid.voxel_mm
        near = dilate(region.array, voxel.max(), voxel) & self.body.array
        return mr.like(np.where(near, np.maximum(mr.array, np.float32(SOFT_TISSUE)), mr.array))

    @contextmanager
    def _blaming(self, role: str) -> Iterator[None]:
        """Prefix an `InputError` from a stage, which knows only images, with the name of the input's file."""
        try:
            yield
        except InputError as error:
            if isinstance(error.__cause__, OSError):
                raise  # a stage could not be stored
            raise InputError(f"{self.patient.name(role)}: {error}") from error
