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
from sapct.numerics.masks import components, dilate, regions
from sapct.numerics.resampling import onto
from sapct.pipeline.graph import Dependencies
from sapct.pipeline.patient import Patient
from sapct.pipeline.runner import StageRunner
from sapct.preprocess.artefacts.effusion import fluid_in
from sapct.preprocess.artefacts.swaps import unswapped
from sapct.preprocess.artefacts.truncation import cut_findings, missing_body, outline_beyond, pet_outline, widened
from sapct.preprocess.artefacts.voids import body_with_voids, void_findings
from sapct.preprocess.correction import preprocess
from sapct.preprocess.dixon import opposed_ratio, water_and_fat
from sapct.preprocess.grid import working_grid
from sapct.preprocess.lungs import segment_lungs
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import SOFT_TISSUE
from sapct.quality import channels
from sapct.quality.body import given_body_findings, outline_findings
from sapct.quality.contrast import contrast_findings
from sapct.quality.lungs import doubtful_seeds, given_lung_findings, lung_findings
from sapct.quality.slices import Slices
from sapct.quality.verdict import failures
from sapct.settings import Settings

_REPORTED_ML = 5.0
_MOST_LUNG, _LEAST_KEPT = 0.8, 0.1
_COMPLETED = "{:.0f} ml of the body that the MR does not show were added from the PET's outline."
_FLUID = "{:.0f} ml in the chest are too bright for aerated lung, as an effusion is, and were left out of the lungs."
_ERASED = "{:.0f} ml that are dark in the MR, and that the given lung mask leaves out, were made soft tissue."


class Target:
    """The patient's own stages. Each runs, or is read from the cache, when its result is first needed.

    An atlas is not `completed` from its PET: it must have no vote where its MR shows nothing.
    """

    def __init__(self, patient: Patient, settings: Settings, stages: StageRunner, *, completed: bool = True) -> None:
        self._outlined_by = "nac_pet" if patient.nac_pet else "pet" if patient.pet and completed else None
        self.patient, self.settings, self.stages = patient, settings, stages
        working = math.prod(working_grid(patient.mr.grid, settings.preprocess.spacing_mm).size)
        check_memory(TO_RUN * patient.mr.array.size + TO_RUN_WORKING * working, patient.name("mr"))
        self._key = Dependencies(settings, patient.hashes).key

    @cached_property
    def result_grid(self) -> Grid:
        """The MR's own grid, widened if a PET shows body beyond it."""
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

    @property
    def erased_lung(self) -> Image | None:
        """What a given lung mask leaves out of the lungs that the MR shows, as for a consolidation."""
        return self._lungs[1] if self.patient.lung_mask else None

    @cached_property
    def scan(self) -> Scan:
        """The preprocessed images.

        Signal voids and effusions are given soft-tissue signal, so no method sees air.
        """
        water, fat, _ = self._dixon
        if self.patient.pet and not failures(self._mask_findings):
            with self._blaming("pet"):
                channels.check_pet(self.patient.pet, self.body, self.lungs, self.patient.mr)
        patient, mr = self.patient, self._filled(self._mended, self._lungs[1])
        ratio = opposed_ratio(patient.mr, patient.out_phase, mr.grid) if patient.out_phase and not water else None
        sequences = {
            name: onto(patient.images[name], mr.grid) for name in holding(Content.MR) if name in patient.images
        }
        return Scan(mr, self.body, self.lungs, water, fat, patient.pet, ratio, sequences)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What was found in the patient's images, and what was done about it."""
        (body, voids, completed, _), (lungs, fluid), pet = self._body, self._lungs, self.patient.pet
        return (
            *self.patient.findings,
            *self._dixon[2],
            *self._mask_findings,
            *(channels.suv_findings(pet, body, lungs) if pet else ()),
            *cut_findings(self.patient.mr, body, self._outline),
            *regions("body-completed", _COMPLETED, completed, _REPORTED_ML),
            *void_findings(voids),
            *(regions("lung-erased", _ERASED, fluid, _REPORTED_ML) if self.erased_lung else ()),
            *(() if self.erased_lung else regions("effusion", _FLUID, fluid, _REPORTED_ML)),
            *doubtful_seeds(lungs, () if self.patient.lung_mask else self.patient.lung_seeds),
        )

    @cached_property
    def _mask_findings(self) -> list[Finding]:
        """Whether the masks can be trusted. A wrong body mask or contrast spoils what follows, so only it is named."""
        patient, mr, (body, voids, completed, found), lungs = self.patient, self.mr, self._body, self.lungs
        slices = Slices(mr, body, lungs, voids.array | completed.array | (body.array & ~found.array))
        if patient.body_mask:
            findings = given_body_findings(body, found, mr, self.settings.body)
        else:
            findings = outline_findings(body, slices)
        if not (patient.body_mask and failures(findings)):
            findings = contrast_findings(slices) + findings
        if failures(findings):
            return findings
        if patient.lung_mask or patient.lung_seeds:
            dark = segment_lungs(self._mended, body, self.settings.lungs)
            aerated = dark.like(dark.array & ~fluid_in(dark, self._mended, body).array)
            findings += given_lung_findings(lungs, aerated, self._mended)
        return findings + lung_findings(lungs, body, slices)

    @cached_property
    def _outline(self) -> Image | None:
        if not (role := self._outlined_by):
            return None
        pet = self.patient.images[role]
        with self._blaming(role):
            return pet_outline(pet) if role == "nac_pet" else outline_beyond(pet, self.patient.mr)

    @cached_property
    def _body(self) -> tuple[Image, Image, Image, Image]:
        """The body; the parts of it that are voids in the skin and that only the PET shows; the automatic mask."""
        mr, given, outline = self.mr, self.patient.body_mask, self._outline

        def find() -> tuple[Image, Image, Image, Image]:
            with self._blaming("mr"):
                whole, voids = body_with_voids(mr, self.settings.body)
            added = np.zeros_like(whole.array)
            if outline and (role := self._outlined_by):
                with self._blaming(role):
                    added = missing_body(whole, outline, self.patient.mr, corrected=role == "pet").array
            found = whole.array | added
            body = given.resampled(mr.grid).array if given else found
            if not mr.array[body].any():
                raise InputError(f"{self.patient.name('body_mask')}: the body mask holds nothing of the MR")
            return mr.like(body), mr.like(voids.array & body), mr.like(added & body), mr.like(found)

        return self.stages.run("body", self._key("body"), find)

    @cached_property
    def _mended(self) -> Image:
        _, voids, completed, _ = self._body
        return self._filled(self.mr, voids.like(voids.array | completed.array))

    @cached_property
    def _lungs(self) -> tuple[Image, Image]:
        """The lungs, and the fluid or the solid tissue that was taken out of them."""
        mr, body, given, seeds = self._mended, self.body, self.patient.lung_mask, self.patient.lung_seeds

        def find() -> tuple[Image, Image]:
            dark = segment_lungs(mr, body, self.settings.lungs, () if given else seeds)
            if given:
                own = given.resampled(mr.grid).array & body.array
                # Gas that was taken for lung lies apart from the lungs, and stays gas.
                labels, sizes = components(dark.array)
                is_lung = np.bincount(labels[own & dark.array], minlength=len(sizes)) > _LEAST_KEPT * sizes
                return mr.like(own), mr.like(is_lung[labels] & ~own)
            fluid = fluid_in(dark, mr, body)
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
        self._check_dixon()
        water, fat = water_and_fat(patient.mr, patient.water, patient.fat, self.mr.grid)
        return unswapped(self.mr, self.body, water, fat) if water and fat else (None, None, ())

    def _check_dixon(self) -> None:
        mr, water, fat = self.patient.mr, self.patient.water, self.patient.fat
        checks = {"out_phase": channels.check_opposed, "water": channels.check_part, "fat": channels.check_part}
        for role, check in checks.items():
            if image := self.patient.images.get(role):
                with self._blaming(role):
                    channels.check_same_scan(mr, image)
                    # A lean patient has few voxels of pure fat, so the sum is the better test of it.
                    if role != "fat" or not water:
                        check(mr, image)
        if water and fat:
            with self._blaming("water"):
                channels.check_sum(mr, water, fat)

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
