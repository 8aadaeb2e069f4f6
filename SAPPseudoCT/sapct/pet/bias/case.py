"""One patient's CT and regions, and the rows of bias that they give."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from sapct.errors import InputError
from sapct.evaluation.tissues import ct_lungs
from sapct.files.images import read_ct, read_mask
from sapct.files.vois import read_vois
from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.numerics.resampling import coverage
from sapct.pet.bias.folder import REFERENCE, Result
from sapct.pet.bias.meter import BiasMeter, Region
from sapct.preprocess.couch import ct_body
from sapct.progress import Progress
from sapct.registration.offset import Offset
from sapct.registration.reference import Move
from sapct.report.pet_tables import simulation_note
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.version import code_hash

_NAME = re.compile(r"[^\W_][\w.+-]{0,39}")


def check_names(names: Sequence[str]) -> None:
    """Check that method names are valid in file names, and distinct on a case-insensitive file system."""
    if not names:
        raise InputError("there is no candidate to compare with the reference")
    taken = {REFERENCE}
    for name in names:
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a method: use up to 40 letters, digits and . _ + -")
        if name.casefold() in taken:
            raise InputError(f"the name {name!r} is taken; each method needs its own")
        taken.add(name.casefold())


class Case:
    def __init__(
        self,
        ct: Path | str,
        vois: Path | str | None,
        mask: Path | str | None,
        lungs: Path | str | None,
        settings: Settings,
    ) -> None:
        self.ct, self._vois, self._settings = read_ct(Path(ct)), vois, settings
        self.findings: list[Finding] = []
        self._where = str(mask or f"the body in {ct}")
        # Reading them now refuses a bad file before the long part of the work.
        read = [(digest(name, voi), voi.header) for name, voi in read_vois(Path(vois))] if vois else []
        self._voi_hashes, self.voi_header = [key for key, _ in read], read[0][1] if read else None
        self._given = [read_mask(Path(path)) if path else None for path in (mask, lungs)]
        self._place_voi: Callable[[Image], Image] = lambda voi: voi
        self._covered: Array | bool = True

    @cached_property
    def body(self) -> Image:
        return ct_body(self.ct)

    @cached_property
    def scored(self) -> Image:
        region = self._given[0].resampled(self.ct.grid) if self._given[0] else self.body
        return region.like(region.array & self._covered)

    @cached_property
    def _lungs(self) -> Image:
        return self._given[1].resampled(self.ct.grid) if self._given[1] else ct_lungs(self.ct, self.body)

    def warp(self, move: Move, candidate: Image, *, with_vois: bool) -> None:
        """Put the CT on the candidate's grid. This and `shift` must come before the regions are used."""
        grid = candidate.grid
        self._given = [mask and move.mask(mask, self.ct, candidate) for mask in self._given]
        self._covered = move.coverage(self.ct.grid, grid).array
        self._put(replace(move.ct(self.ct, grid), header=self.ct.header))
        self.findings.append(move.finding(self.ct))
        if with_vois:
            self._place_voi = partial(move.image, grid=grid)

    def shift(self, offset: Offset, finding: Finding) -> None:
        """Move the CT rigidly, with the masks that are on its grid."""
        grid = self.ct.grid
        self._given = [offset.undone(mask) if mask and mask.grid.matches(grid) else mask for mask in self._given]
        self._put(offset.undone(self.ct))
        self.findings.append(finding)

    def _put(self, ct: Image) -> None:
        self.ct = ct
        vars(self).pop("body", None)

    def restrict_to(self, images: Mapping[str, Image]) -> Array:
        """Score only where all these files have data, and return which voxels of the CT that is."""
        seen = np.ones(self.ct.grid.shape, bool) & self._covered
        for path, image in images.items():
            seen &= coverage(image.grid, self.ct.grid) > 0.99
            if not (seen & self.scored.array).any():
                raise InputError(f"{path} does not overlap {self._where}; they must be in the same coordinates")
        self.scored = self.scored.like(self.scored.array & seen)
        return seen

    def fingerprint(self, *inputs: Any) -> str:
        return digest(
            code_hash(), self.ct, self.scored, self._lungs, self._voi_hashes, self._settings, self.ct.kvp, *inputs
        )

    def result(
        self,
        reference: Image,
        source: Path | str,
        pets: Mapping[str, Image],
        progress: Progress,
        *,
        simulated: bool = False,
    ) -> Result:
        """Measure each PET's bias by tissue and VOI. `source` is the file that `reference` came from."""
        progress("measure", 0, 1)
        meter = BiasMeter(reference, self.scored)
        if not meter.has_activity:
            raise InputError(f"{source} has no activity within {self._where}")
        tissues = meter.tissues(self.ct, self._lungs, self._settings.bone.threshold_hu)
        masks = read_vois(Path(self._vois)) if self._vois else ()
        vois = [(name, meter.region(self._place_voi(mask))) for name, mask in masks]
        regions: list[tuple[str, str, Region]] = [("tissue", *one) for one in tissues.items()]
        regions += [("voi", *one) for one in vois]
        rows = [
            {"method": method, "kind": kind, "region": name} | measures
            for method, pet in pets.items()
            for (kind, name, _), measures in zip(regions, meter.measure(pet, [r for *_, r in regions]), strict=True)
        ]
        empty = dict.fromkeys(row["region"] for row in rows if row["kind"] == "voi" and row["mean"] is None)
        findings = [Finding("empty-voi", f"The VOI {name!r} holds no activity that is scored.") for name in empty]
        findings = self.findings + findings
        maps = {method: meter.bias_map(pet) for method, pet in pets.items()}
        progress("measure", 1, 1)
        if simulated:
            note = simulation_note(self._settings.simulation)
            return Result(rows, findings, note, maps, {REFERENCE: reference, **pets})
        return Result(rows, findings, "", maps, {})
