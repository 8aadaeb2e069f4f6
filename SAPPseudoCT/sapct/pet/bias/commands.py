"""The bias of one patient's PET, from reconstructions that the user made or from simulated ones."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sapct.attenuation import hu_to_mu
from sapct.errors import InputError
from sapct.files.identity import check_examination, check_person
from sapct.files.images import read_activity, read_ct, read_mr, read_suv
from sapct.files.mumap import is_dicom_path, read_mumap
from sapct.image import Array, Image
from sapct.numerics.masks import dilate
from sapct.pet.bias.case import Case, check_names
from sapct.pet.bias.folder import bias_folder
from sapct.pet.bias.placement import MEASURED_MISFIT, SIMULATED_MISFIT, onto_candidates, onto_pet
from sapct.pet.simulation import SimulatedPet
from sapct.progress import Progress, silent
from sapct.settings import Settings

Files = Mapping[str, Path | str]

_HARDWARE_HU = -900.0
_SKIN_MM = 4.0
_SAME_UNIT = 10.0  # a missing correction changes a PET by less than this factor, and another unit by more


def measure_pet_bias(
    ct: Path | str,
    reference: Path | str,
    pets: Files,
    out: Path | str,
    *,
    vois: Path | str | None = None,
    mask: Path | str | None = None,
    lungs: Path | str | None = None,
    align: bool = True,
    same_patient: bool = False,
    settings: Settings | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Measure the bias of PETs that were reconstructed with other μ-maps than the CT's.

    The relative error is 100·(PET − reference)/reference (SAP paper, Eqs. 7 and 8), by voxel and of a region's mean.

    Args:
        ct: The patient's CT in HU. It defines the tissue classes.
        reference: The PET that was corrected with the CT.
        pets: The PET that was corrected with each method's μ-map, by method name, in the reference's unit.
        out: The folder for `bias.json`, `bias.csv`, `report.html` and the bias maps.
        vois: Volumes of interest, as a label map, Slicer's `.seg.nrrd`, DICOM SEG or RTSTRUCT.
        mask: The region to score; by default the body in the CT.
        lungs: The lung mask; by default the lungs in the CT.
        align: Whether to check that the CT lies on the other images, and align it if not.
        same_patient: The images are of one person, even if their DICOM tags differ.
        settings: The settings, of which the bone threshold is used.
        overwrite: Whether to replace other results in `out`.
        progress: Called with a stage's name, the steps done and their total.

    Returns:
        The content of `bias.json`. Its `rows` hold the errors in %, for each method and region.

    Raises:
        InputError: An image is unreadable, is another patient's, lies elsewhere or is in another unit;
            a method's name is not valid in a file name; or `out` holds other results.

    Example:
        >>> pet = sapct.read_suv("patient/pet.nii.gz")
        >>> sapct.write_image(pet.like(0.9 * pet.array), "low.nii.gz")
        >>> record = sapct.measure_pet_bias("patient/ct.nii.gz", "patient/pet.nii.gz", {"low": "low.nii.gz"}, "bias")
        >>> {row["region"]: round(row["error_percent"]) for row in record["rows"]}
        {'lung': -10, 'fat': -10, 'soft_tissue': -10, 'bone': -10}
    """
    check_names(list(pets))
    case = Case(ct, vois, mask, lungs, settings or Settings())
    truth = _read_pet(reference)
    images = {name: _read_pet(path) for name, path in pets.items()}
    if not same_patient:
        headers = {str(reference): truth.header} | {str(pets[name]): image.header for name, image in images.items()}
        check_person({str(ct): case.ct.header, str(vois): case.voi_header, **headers})
        case.findings += check_examination(headers)
    if align:
        onto_pet(case, truth, {}, MEASURED_MISFIT)
    case.restrict_to({str(reference): truth} | {str(pets[name]): image for name, image in images.items()})
    for name, image in images.items():
        images[name] = image.resampled(truth.grid)
        ratio = images[name].array.sum() / truth.array[image.field_of_view(truth.grid)].sum()
        if not 1 / _SAME_UNIT < ratio < _SAME_UNIT:
            raise InputError(f"{pets[name]} is {ratio:.3g} times {reference}; they must be in the same unit")
    inputs = ct, reference, vois, mask, lungs, *pets.values()
    with bias_folder(Path(out), case.fingerprint(truth, images), list(pets), overwrite, inputs) as write:
        return write(case.result(truth, reference, images, progress))


def simulate_pet_bias(
    ct: Path | str,
    activity: Path | str,
    out: Path | str,
    *,
    mumaps: Files | None = None,
    pseudo_cts: Files | None = None,
    mr: Path | str | None = None,
    vois: Path | str | None = None,
    mask: Path | str | None = None,
    lungs: Path | str | None = None,
    align: bool = True,
    same_patient: bool = False,
    settings: Settings | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Simulate the PET bias of μ-maps: project the activity through the CT, and reconstruct it with each by OSEM.

    The simulation is two-dimensional, without scatter, randoms or noise. `simulation.tof_ps` gives it time of flight.

    Args:
        ct: The patient's CT in HU.
        activity: An attenuation-corrected PET in any unit, taken as the true activity.
        out: The folder for `bias.json`, `bias.csv`, `report.html`, the simulated PETs and the bias maps.
        mumaps: Candidates in cm⁻¹, by method name.
        pseudo_cts: Candidates in HU, by method name.
        mr: The MR that the candidates were made from, to align the CT to. A run's results have it with them.
        vois: Volumes of interest, as a label map, Slicer's `.seg.nrrd`, DICOM SEG or RTSTRUCT.
        mask: The region to score, and in which a candidate replaces the CT; by default the body is scored.
        lungs: The lung mask; by default the lungs in the CT.
        align: Whether to check that the CT lies on the other images, and align it if not.
        same_patient: The images are of one person, even if their DICOM tags differ.
        settings: The settings, of which `simulation`, `attenuation` and the bone threshold are used.
        overwrite: Whether to replace other results in `out`.
        progress: Called with a stage's name, the steps done and their total.

    Returns:
        The content of `bias.json`. Its `rows` hold the errors in %, for each method and region.

    Raises:
        InputError: There is no candidate; an image is unreadable, is another patient's, lies elsewhere or is in
            the wrong unit; or `out` holds other results.

    Example:
        Without bone in the μ-map, uptake in bone is underestimated.

        >>> ct = sapct.read_ct("patient/ct.nii.gz")
        >>> sapct.write_image(ct.like(np.minimum(ct.array, 50)), "no_bone.nii.gz")
        >>> record = sapct.simulate_pet_bias(
        ...     "patient/ct.nii.gz", "patient/pet.nii.gz", "bias", pseudo_cts={"no-bone": "no_bone.nii.gz"}
        ... )
        >>> [row["error_percent"] < 0 for row in record["rows"] if row["region"] == "bone"]
        [True]
    """
    settings, mumaps, pseudo_cts = settings or Settings(), mumaps or {}, pseudo_cts or {}
    check_names([*mumaps, *pseudo_cts])
    case, source, paths = Case(ct, vois, mask, lungs, settings), read_activity(Path(activity)), {**mumaps, **pseudo_cts}

    def attenuation(hu: Image) -> Image:
        return replace(hu, array=hu_to_mu(hu.array, hu.kvp or settings.attenuation.kvp))

    maps = {str(path): read_mumap(Path(path)) for path in mumaps.values()}
    maps |= {str(path): attenuation(read_ct(Path(path))) for path in pseudo_cts.values()}
    source_mr = read_mr(Path(mr)) if mr else None
    if not same_patient:
        given = {str(ct): case.ct, str(activity): source, str(mr): source_mr, **maps}
        check_person({name: image.header for name, image in given.items() if image} | {str(vois): case.voi_header})
    if align:
        source, maps = onto_candidates(case, source, maps, source_mr, settings)
        maps = onto_pet(case, source, maps, SIMULATED_MISFIT)
    candidates = {name: maps[str(path)] for name, path in paths.items()}
    replaced = case.scored.array if mask else ~_hardware(case.ct, case.body)
    replaced = replaced & case.restrict_to(maps)
    case.restrict_to({str(activity): source})

    inputs = ct, activity, mr, vois, mask, lungs, *paths.values()
    with bias_folder(
        Path(out), case.fingerprint(source, candidates, "simulated"), list(paths), overwrite, inputs
    ) as write:
        progress("reconstruct", 0, len(paths) + 1)
        simulation = SimulatedPet(source, attenuation(case.ct), replaced, settings.simulation)
        truth, images = simulation.reference(), {}
        for done, (name, candidate) in enumerate(candidates.items(), 1):
            progress("reconstruct", done, len(paths) + 1)
            images[name] = simulation.corrected_with(candidate)
        progress("reconstruct", len(paths) + 1, len(paths) + 1)
        return write(case.result(truth, activity, images, progress, simulated=True))


def _read_pet(path: Path | str) -> Image:
    """Read a PET. DICOM is converted to SUV, since two series may differ in scale or decay-correction time."""
    return (read_suv if is_dicom_path(Path(path)) else read_activity)(Path(path))


def _hardware(ct: Image, body: Image) -> Array:
    """A mask of the couch and other hardware. MR does not show them, so the paper copies them from the CT."""
    return (ct.array > _HARDWARE_HU) & ~dilate(body.array, max(_SKIN_MM, *ct.grid.spacing[:2]), ct.grid.voxel_mm)
