"""One synthetic patient, scanned."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sapct.files.images import write_image
from sapct.image import Array, Grid, Image
from sapct.phantom import organs, tissues
from sapct.phantom.build import Build, draw_pose
from sapct.phantom.fields import Field
from sapct.phantom.painting import Part, paint
from sapct.phantom.scanners import scan_ct, scan_mr, scan_pet
from sapct.phantom.skeleton import skeleton

FIELD_OF_VIEW_MM = np.array([448.8, 353.6, 900.0])


@dataclass(frozen=True)
class PhantomPatient:
    """`mr` is the in-phase image. `ct` (HU) and `pet` (SUV) have their own grids; all else is on the MR's.

    `lungs` includes their vessels and the lesion but not the trachea; `gas` is bowel gas; `body` includes all of them.
    `true_ct` has no noise and no couch.
    """

    mr: Image
    water: Image
    fat: Image
    out_phase: Image
    ct: Image
    pet: Image
    body: Image
    lungs: Image
    lesion: Image
    gas: Image
    true_ct: Image


def make_patient(seed: int, spacing: tuple[float, float, float] = (4, 4, 5), *, lesion: bool = False) -> PhantomPatient:
    """A patient from the head to the upper thighs. A seed gives the same person at any spacing, lesion or not.

    A spacing of (0.85, 0.85, 3) gives the 528 × 416 × 300 voxels of Arabi and Zaidi (2016).
    """
    person, belly, thorax, mr_rng, ct_rng, pet_rng = np.random.default_rng(seed).spawn(6)
    build, pose = Build.draw(person), draw_pose(person)
    lung_hu = tissues.lung_hu(_lung_litres(build, pose)) + person.normal(0, 8)
    parts = [
        *organs.flesh(build),
        *organs.head(),
        *organs.abdomen(build, belly),
        *organs.chest(build, thorax, lung_hu, lesion),
        *skeleton(build),
    ]
    isocentre = person.uniform(-1, 1, 3) * (15, 30, 200)

    def placed(array: Array, grid: Grid) -> Image:
        return Image(array, replace(grid, origin=tuple((isocentre + grid.origin).tolist())))

    mr_grid = _grid(np.array(spacing))
    ct_grid = _grid(np.array(spacing), person.uniform((-3, 4, -6), (3, 14, 6)))
    pet_grid = _grid(np.maximum(1.2 * np.array(spacing), 4))
    return PhantomPatient(
        **{name: placed(array, mr_grid) for name, array in scan_mr(parts, mr_grid, pose, mr_rng).items()},
        ct=placed(scan_ct(parts, ct_grid, pose, ct_rng), ct_grid),
        pet=placed(scan_pet(parts, pet_grid, pose, pet_rng), pet_grid),
    )


def write_case(patient: PhantomPatient, folder: Path) -> None:
    """The scans, without the truth, as one of the cases that a library is built from."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("mr", "water", "fat", "out_phase", "ct"):
        image = getattr(patient, name)
        write_image(image.like(np.rint(image.array).astype(np.int16)), folder / f"{name}.nii.gz")
    write_image(patient.pet, folder / "pet.nii.gz")


def _grid(spacing: Array, centre: Array | float = 0.0) -> Grid:
    return Grid.centred(np.rint(FIELD_OF_VIEW_MM / spacing), spacing, centre)


def _lung_litres(build: Build, pose: Field) -> float:
    """The lung volume, measured on a fixed grid so that lung density does not depend on the requested spacing."""
    grid = _grid(np.full(3, 8.0))
    slabs = paint([Part(organs.lungs(build), tissues.LUNG)], grid, pose, ("lungs",))
    return sum(float(fraction.sum()) for _, fraction in slabs) * grid.voxel_ml / 1000
