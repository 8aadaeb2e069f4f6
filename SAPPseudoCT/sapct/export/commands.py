"""From result files to those that other software takes. Each function returns what the user should know."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset

from sapct.errors import InputError
from sapct.export.dicom_ct import axial, ct_series
from sapct.export.dicom_mumap import Template
from sapct.export.interfile import data_file, gantry_grid, write_interfile
from sapct.export.series import write_series
from sapct.files.dicom.series import Stack
from sapct.files.dicom.suv.conversion import in_suv
from sapct.files.dicom.volume import find_stack, volume_of
from sapct.files.formats import WRITABLE, image_extension
from sapct.files.images import read_ct, read_image, write_image
from sapct.files.mumap import is_dicom_path, read_mumap
from sapct.files.plausibility import check_suv
from sapct.findings import Finding
from sapct.image import Array, Grid, Image
from sapct.numerics.resampling import averaged, coverage
from sapct.pet.smoothing import smoothed

_TISSUE_MU = 0.05


def export_suv(pet: Path | str, out: Path | str, *, overwrite: bool = False) -> list[Finding]:
    """Write a DICOM PET in body-weight SUV."""
    pet, out = Path(pet), Path(out)
    _check_new([out], overwrite)
    notes: dict[str, None] = {}
    image = volume_of(in_suv(_series(pet, "the dose and the weight", "PT"), notes.setdefault), pet)
    check_suv(image.array, pet)
    write_image(image, out)
    return [Finding("suv-assumption", note) for note in notes]


def export_ct(pseudo_ct: Path | str, out: Path | str, *, mr: Path | str | None = None) -> list[Finding]:
    """Write a DICOM CT series into the folder `out`, for the patient and study of the DICOM series `mr`."""
    ct = read_ct(Path(pseudo_ct))
    if mr is None:
        write_series(ct_series(ct, Dataset()), Path(out))
        return [Finding("no-patient", "Without a DICOM MR, the series has no patient and is in a study of its own.")]
    stack = _series(Path(mr), "the patient and the study", "MR", "in_phase")
    grid = volume_of(stack, Path(mr)).grid
    # All that links the two is where they lie. The result may be the larger: of several stations, or with arms added.
    beyond = np.abs(np.subtract(grid.centre, ct.grid.centre)) + (grid.extent - ct.grid.extent) / 2
    if beyond.max() > max(ct.grid.spacing):
        raise InputError(f"{pseudo_ct} was not made from {mr}: they show different regions")
    write_series(ct_series(ct, stack[0].sources[-1]), Path(out))
    return []


def export_mumap(
    mumap: Path | str,
    out: Path | str,
    *,
    pet: Path | str | None = None,
    template: Path | str | None = None,
    smooth_mm: float = 0.0,
    hardware: Iterable[Path | str] = (),
    axis: Sequence[float] | None = None,
    position: str | None = None,
    overwrite: bool = False,
) -> list[Finding]:
    """Write a μ-map, averaged onto the grid of `pet` or `template`, with the maps of `hardware` added.

    With a `template`, `out` is a DICOM folder. If it ends in .hv it is Interfile, for which `axis` is where the
    scanner's axis lies (x and y, in LPS millimetres) and `position` how the patient lay.
    """
    out, interfile = Path(out), template is None and Path(out).suffix == ".hv"
    _check_request(out, pet, template, interfile, axis, position)
    if template is None:
        _check_new([out, data_file(out)] if interfile else [out], overwrite)
    mu = smoothed(read_mumap(Path(mumap)), smooth_mm)
    vendor = Template.of(_series(Path(template), "a template"), Path(template)) if template else None
    grid, recorded = _grid_and_position(Path(pet)) if pet else ((vendor.mu if vendor else mu).grid, None)
    findings = []
    if interfile:
        x, y = axis or grid.centre[:2]
        position = position or recorded or "HFS"
        grid = gantry_grid(grid, (x, y), position)
        findings.append(Finding("gantry", f"The scanner's axis was put at ({x:z.1f}, {y:z.1f}) mm, for {position}."))

    values = _placed(mu, mumap, grid, pet or template)
    findings += _shortfalls(Image(values, grid), mu.grid, kept=vendor is not None) if pet or template else []
    if vendor:
        values = values + np.maximum(1 - coverage(mu.grid, grid), 0) * vendor.mu.array
    for path in [hardware] if isinstance(hardware, Path | str) else hardware:
        values = values + _placed(read_mumap(Path(path), hardware=True), path, grid, pet or template or mumap)

    if vendor:
        write_series(vendor.series(values), out)
    elif interfile:
        write_interfile(Image(values, grid), out, str(position))
    else:
        write_image(Image(values, grid), out)
    return findings


def _check_request(out: Path, pet: object, template: object, interfile: bool, axis: object, position: object) -> None:
    if template and (pet or image_extension(out) or out.suffix == ".hv"):
        raise InputError(f"{template} gives both the grid and the format: name a folder for the result, and no PET")
    if not (template or interfile or image_extension(out) in WRITABLE):
        raise InputError(f"{out} must end in .hv or one of {', '.join(WRITABLE)}; DICOM needs --template")
    if interfile and not (pet or axis):
        raise InputError(f"{out} needs --pet or --axis: STIR has to know where the scanner's axis lies")
    if not interfile and (axis or position):
        raise InputError(f"{out} is not Interfile (.hv), the only format that --axis and --position are for")
    if axis and not np.all(np.abs(np.array(axis)) < 2000):
        raise InputError(f"the scanner's axis cannot be at {axis} mm")


def _check_new(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists; choose another name, or use --overwrite")


def _series(path: Path, needed: str, modality: str | None = None, channel: str | None = None) -> Stack:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not is_dicom_path(path):
        raise InputError(f"{path} is not DICOM, and only DICOM gives {needed}")
    return find_stack(path, modality, channel)


def _grid_and_position(pet: Path) -> tuple[Grid, str | None]:
    """A PET serves in any unit, and before any correction."""
    if not is_dicom_path(pet):
        return read_image(pet).grid, None
    stack = _series(pet, "", "PT")
    return volume_of(stack, pet).grid, stack[0].get("PatientPosition")


def _placed(mu: Image, name: object, grid: Grid, grid_name: object) -> Array:
    values = averaged(mu, grid).array
    if not values.any():
        raise InputError(f"{name} lies outside {grid_name}; they must be in the same coordinates")
    return values


def _shortfalls(mu: Image, source: Grid, *, kept: bool) -> list[Finding]:
    mu, findings = axial(mu), []
    if missing := np.count_nonzero(coverage(source, mu.grid).max((1, 2)) < 0.5):
        outcome = "they keep the template's values" if kept else "they hold air, and would not be corrected"
        findings.append(Finding("not-covered", f"The μ-map misses {missing} of {len(mu.array)} slices; {outcome}."))
    if max(mu.array[:, [0, -1]].max(), mu.array[:, :, [0, -1]].max()) > _TISSUE_MU:
        findings.append(Finding("cut-off", "The body reaches the side of the grid; what lies beyond is lost."))
    return findings
