"""Export to SUV, DICOM CT and μ-map formats. Each function returns its findings."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset

from sapct.errors import InputError, explained
from sapct.export.dicom_ct import axial, ct_series
from sapct.export.dicom_mumap import Template
from sapct.export.guards import check_hardware, check_rejected, marked
from sapct.export.interfile import data_file, gantry_grid, write_interfile
from sapct.export.outline import check_mr, check_pet, check_template
from sapct.export.series import write_series
from sapct.files.dicom.series import Stack
from sapct.files.dicom.volume import find_stack, suv_of, volume_of
from sapct.files.formats import WRITABLE, image_extension
from sapct.files.identity import check_examination
from sapct.files.images import read_ct, read_image, write_image
from sapct.files.mumap import is_dicom_path, read_mumap
from sapct.files.plausibility import check_suv
from sapct.files.sources import source_files
from sapct.findings import Finding
from sapct.image import Array, Grid, Image
from sapct.numerics.resampling import averaged, coverage
from sapct.pet.smoothing import smoothed
from sapct.storage.destinations import check_output_file

_TISSUE_MU = 0.05


@explained()
def export_suv(pet: Path | str, out: Path | str, *, overwrite: bool = False) -> list[Finding]:
    """Convert a DICOM PET to body-weight SUV: activity concentration × weight / decay-corrected dose.

    Args:
        pet: The series' folder, or one of its files.
        out: The image file to write, in g/ml.
        overwrite: Whether to replace `out` if it exists.

    Returns:
        A finding for each assumption that was made about a tag.

    Raises:
        InputError: The PET is not DICOM, is not corrected for attenuation or lacks a needed tag; or `out` exists.

    Example:
        >>> sapct.export_suv("pet_dicom", "suv.nii.gz")
        []
        >>> print(sapct.read_suv("suv.nii.gz").array.max().round(1))
        4.0
    """
    pet, out = Path(pet), Path(out)
    check_output_file(out, [pet], overwrite)
    image = suv_of(_series(pet, "the dose and the weight", "PT"), pet)
    check_suv(image.array, pet)
    write_image(image, out)
    return list(image.header.notes if image.header else ())


@explained()
def export_ct(
    pseudo_ct: Path | str,
    out: Path | str,
    *,
    mr: Path | str | None = None,
    same_patient: bool = False,
    allow_rejected: bool = False,
) -> list[Finding]:
    """Write a pseudo-CT as a DICOM CT series, one file a slice.

    Args:
        pseudo_ct: The image file, in HU.
        out: A new or empty folder.
        mr: The DICOM MR that it was made from, which gives the patient, the study and the frame of reference.
        same_patient: `mr` is of the result's patient and examination, even if its DICOM tags differ.
        allow_rejected: Whether to export an image of a run whose verdict is fail. The output is then marked.

    Returns:
        The findings: `no-patient` if there is no `mr`.

    Raises:
        InputError: The image is not in HU, `mr` is not DICOM, is another patient's or shows another region, or `out`
            is not empty.

    Example:
        >>> [finding.kind for finding in sapct.export_ct("patient/ct.nii.gz", "ct_dicom")]
        ['no-patient']
    """
    ct = read_ct(Path(pseudo_ct))
    findings = check_rejected(ct, pseudo_ct, allow_rejected)
    if mr is None:
        study = Dataset.from_json(ct.header.study) if ct.header and ct.header.study else Dataset()
        write_series(marked(ct_series(ct, study), ct.rejected), Path(out))
        message = "Without a DICOM MR, the series has no patient and is in a study of its own."
        return findings if study else [*findings, Finding("no-patient", message)]
    stack = _series(Path(mr), "the patient and the study", "MR", "in_phase")
    source = volume_of(stack, Path(mr))
    findings += [] if same_patient else check_examination({str(pseudo_ct): ct.header, str(mr): source.header})
    grid = source.grid
    # The result may be the larger: of several stations, or with arms added.
    beyond = np.abs(np.subtract(grid.centre, ct.grid.centre)) + (grid.extent - ct.grid.extent) / 2
    if beyond.max() > max(ct.grid.spacing):
        raise InputError(f"{pseudo_ct} was not made from {mr}: they show different regions")
    if not ct.rejected:  # a failed run's outline may be anything
        check_mr(source, ct, mr, pseudo_ct, tags_compared=not same_patient)
    write_series(marked(ct_series(ct, stack[0].sources[-1]), ct.rejected), Path(out))
    return findings


@explained()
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
    same_patient: bool = False,
    allow_rejected: bool = False,
    overwrite: bool = False,
) -> list[Finding]:
    """Write a μ-map for a PET reconstruction, averaged onto the grid of `pet` or `template`.

    Args:
        mumap: The μ-map's file, in cm⁻¹.
        out: An image file; a `.hv` file, for STIR's Interfile; or, with `template`, a new or empty DICOM folder.
        pet: The PET whose grid to take. Without it or a template, the μ-map keeps its grid.
        template: The scanner's own DICOM μ-map of this patient, which gives the grid and the tags.
        smooth_mm: The FWHM of a Gaussian filter, in mm.
        hardware: μ-maps of the couch or coils to add, in cm⁻¹.
        axis: For Interfile, x and y of the scanner's axis in LPS mm; by default the middle of the PET.
        position: For Interfile, the patient position: HFS, HFP, FFS or FFP; by default a DICOM PET's, else HFS.
        same_patient: `pet` or `template` is of the result's patient and examination, even if its DICOM tags differ.
        allow_rejected: Whether to export an image of a run whose verdict is fail. The output is then marked.
        overwrite: Whether to replace the file `out` if it exists.

    Returns:
        The findings, such as slices of the PET that the μ-map does not cover.

    Raises:
        InputError: A map is not in cm⁻¹ or lies outside the grid, the grid is another patient's, the options do not
            fit the format, or `out` exists.

    Example:
        >>> ct = sapct.read_ct("patient/ct.nii.gz")
        >>> sapct.write_image(ct.like(sapct.hu_to_mu(ct.array)), "mumap.nii.gz")
        >>> findings = sapct.export_mumap("mumap.nii.gz", "on_pet.nii.gz", pet="patient/pet.nii.gz", smooth_mm=4)
        >>> sapct.read_image("on_pet.nii.gz").grid.matches(sapct.read_image("patient/pet.nii.gz").grid)
        True
    """
    out, interfile = Path(out), template is None and Path(out).suffix == ".hv"
    _check_request(out, pet, template, interfile, axis, position)
    hardware = [hardware] if isinstance(hardware, Path | str) else list(hardware)
    if template is None:
        check_output_file(out, source_files([mumap, pet, *hardware]), overwrite, data_file(out) if interfile else None)
    source = read_mumap(Path(mumap))
    findings = check_rejected(source, mumap, allow_rejected)
    mu = smoothed(source, smooth_mm)
    vendor = Template.of(_series(Path(template), "a template"), Path(template)) if template else None
    target, recorded = _pet_and_position(Path(pet)) if pet else (vendor.mu if vendor else mu, None)
    grid, headers = target.grid, {str(mumap): source.header, str(pet or template): target.header}
    findings += [] if same_patient else check_examination(headers)
    if interfile:
        x, y = axis or grid.centre[:2]
        position = position or recorded or "HFS"
        grid = gantry_grid(grid, (x, y), position)
        findings.append(Finding("gantry", f"The scanner's axis was put at ({x:z.1f}, {y:z.1f}) mm, for {position}."))

    values = _placed(mu, mumap, grid, pet or template)
    if vendor and not source.rejected:
        check_template(vendor.mu, source, template, mumap)
    elif pet and not source.rejected:
        check_pet(target, source, pet, mumap)
    findings += _shortfalls(Image(values, grid), mu.grid, kept=vendor is not None) if pet or template else []
    if vendor:
        values = values + np.maximum(1 - coverage(mu.grid, grid), 0) * vendor.mu.array
    for path in hardware:
        added = _placed(read_mumap(Path(path), hardware=True), path, grid, pet or template or mumap)
        check_hardware(added, values, path)
        values = values + added

    if vendor:
        write_series(marked(vendor.series(values), source.rejected), out)
    elif interfile:
        write_interfile(Image(values, grid).marked(source.rejected), out, str(position))
    else:
        write_image(Image(values, grid).marked(source.rejected), out)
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


def _series(path: Path, needed: str, modality: str | None = None, channel: str | None = None) -> Stack:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not is_dicom_path(path):
        raise InputError(f"{path} is not DICOM, and only DICOM gives {needed}")
    return find_stack(path, modality, channel)


def _pet_and_position(pet: Path) -> tuple[Image, str | None]:
    """The PET and its DICOM patient position. The PET may be in any unit, and uncorrected."""
    if not is_dicom_path(pet):
        return read_image(pet), None
    image = volume_of(_series(pet, "", "PT"), pet)
    return image, image.header.patient_position if image.header else None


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
