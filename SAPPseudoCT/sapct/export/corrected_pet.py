"""`correct-pet`: from the files of a PET and two μ-maps to the corrected PET, and the record of what changed."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sapct.attenuation import hu_to_mu, mu_to_hu
from sapct.errors import InputError, explained
from sapct.evaluation.tissues import ct_lungs
from sapct.export.dicom_pet import is_corrected, pet_series
from sapct.export.guards import check_rejected, marked
from sapct.export.interfile import interfile_files, read_interfile
from sapct.export.outline import check_old_mumap, check_pet
from sapct.export.series import check_series_folder, check_whole_files, write_series
from sapct.files.dicom.channels import is_uncorrected
from sapct.files.dicom.series import Stack
from sapct.files.dicom.timing import timing_ps
from sapct.files.dicom.volume import find_stack, suv_of, tolerantly, volume_of
from sapct.files.formats import WRITABLE, image_extension
from sapct.files.identity import check_examination
from sapct.files.images import read_activity, read_image, write_image
from sapct.files.mumap import is_dicom_path, read_mumap
from sapct.files.origin import RESULT_DIXON
from sapct.files.sources import source_files
from sapct.files.vois import read_vois
from sapct.findings import Finding
from sapct.image import Image
from sapct.numerics.resampling import averaged
from sapct.pet.bias.meter import BiasMeter, Region
from sapct.pet.correction import MATTER_MU, correction
from sapct.preprocess.couch import ct_body
from sapct.progress import Progress, silent
from sapct.report.study.csv_files import write_rows
from sapct.settings import Settings
from sapct.storage.atomic import replacing
from sapct.storage.destinations import check_output_file
from sapct.version import __version__

_RECORDS = ("-change.nii.gz", "-change.csv", "-change.json")
_TISSUE_MM = 2.0
_STAND_IN = "The PET's own μ-map was not given, so the method dixon's stands in. If it had bone, that now counts twice."
_NO_TIMING = "Nothing says that the PET was reconstructed with time of flight, so none was modelled; --tof gives it."


@explained()
@tolerantly()
def correct_pet(
    pet: Path | str,
    mumap: Path | str,
    out: Path | str,
    *,
    old_mumap: Path | str | None = None,
    tof: float | None = None,
    vois: Path | str | None = None,
    same_patient: bool = False,
    allow_rejected: bool = False,
    settings: Settings | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Give the PET that a better μ-map would have made, without raw data.

    The PET is projected through its old μ-map, reconstructed with the old and with the new one, and multiplied by the
    ratio of the two. It keeps its grid, resolution and noise.

    Args:
        pet: The PET as the scanner reconstructed it, with attenuation correction; DICOM, or a file in any unit.
        mumap: The better μ-map, in cm⁻¹.
        out: An image file, which is in SUV if `pet` is DICOM; or a new or empty folder, for a DICOM series. The
            change is written beside it, to `NAME-change.nii.gz`, `.csv` and `.json`.
        old_mumap: The μ-map that the PET was made with: DICOM, STIR's Interfile or an image file. By default, that
            of the method `dixon` for the run that made `mumap`.
        tof: The timing resolution of the reconstruction, as FWHM in ps; 0 for one without time of flight. By default
            it comes from the DICOM tags, and else from `simulation.tof_ps`.
        vois: Volumes of interest, as a label map, Slicer's `.seg.nrrd`, DICOM SEG or RTSTRUCT.
        same_patient: The images are of one person and examination, even if their DICOM tags differ.
        allow_rejected: Whether to use the μ-map of a run whose verdict is fail. The output is then marked.
        settings: The settings, of which `simulation` and the bone threshold are used.
        overwrite: Whether to replace the file `out` and its record of change.
        progress: Called with a stage's name, the steps done and their total.

    Returns:
        The content of `NAME-change.json`. Its `rows` hold the mean uptake of each tissue and VOI, before and after.

    Raises:
        InputError: An image is unreadable, is another patient's, lies elsewhere or is in the wrong unit; the PET has
            no attenuation correction, or has been through this already; or `out` exists.

    Example:
        >>> ct = sapct.read_ct("patient/ct.nii.gz")
        >>> sapct.write_image(ct.like(sapct.hu_to_mu(ct.array)), "new.nii.gz")
        >>> sapct.write_image(ct.like(sapct.hu_to_mu(np.minimum(ct.array, 50))), "old.nii.gz")
        >>> record = sapct.correct_pet("patient/pet.nii.gz", "new.nii.gz", "corrected.nii.gz", old_mumap="old.nii.gz")
        >>> [row["change_percent"] > 5 for row in record["rows"] if row["region"] == "bone"]
        [True]
    """
    pet, out, settings = Path(pet), Path(out), settings or Settings()
    stack = find_stack(pet, "PT") if pet.exists() and is_dicom_path(pet) else None
    image, unit = _read_pet(pet, stack)
    new = read_mumap(Path(mumap))
    findings = [*(image.header.notes if image.header else ()), *check_rejected(new, mumap, allow_rejected)]
    old = _read_old(Path(old_mumap), image) if old_mumap else _stand_in(new, mumap)
    findings += [] if old_mumap else [Finding("assumed-mumap", _STAND_IN)]
    inputs = source_files([pet, mumap, vois, old_mumap, *interfile_files(old_mumap)])
    change_map, table, record_file = _check_outputs(out, pet, stack, inputs, overwrite)
    if not same_patient:
        findings += check_examination({str(pet): image.header, str(mumap): new.header, str(old_mumap): old.header})
    if not new.rejected:  # a failed run's outline may be anything
        check_old_mumap(old, new, old_mumap or mumap, mumap)
        check_pet(image, new, pet, mumap, more_body=old)
    if tof is None and (tof := timing_ps(stack[0]) if stack else None) is None and not settings.simulation.tof_ps:
        findings.append(Finding("assumed-timing", _NO_TIMING))
    simulation = settings.simulation if tof is None else replace(settings.simulation, tof_ps=tof)
    meter = BiasMeter(image, new.like(new.array > MATTER_MU))
    if not meter.has_activity:
        raise InputError(f"{pet} has no activity within {mumap}; they must be in the same coordinates")
    regions = list(_tissues(meter, new, settings))
    for name, mask in read_vois(Path(vois)) if vois else ():
        if not same_patient:
            check_examination({str(pet): image.header, str(vois): mask.header})
        regions.append(("voi", name, meter.region(mask)))

    progress("reconstruct", 0, 1)
    factor, notes = correction(image, old, new, simulation)
    progress("reconstruct", 1, 1)
    corrected = image.like(image.array * (1 + factor.like(factor.array - 1).resampled(image.grid).array))
    rows = [{"kind": kind, "region": name} | meter.change(corrected, region) for kind, name, region in regions]
    notes += [
        Finding("empty-voi", f"The VOI {row['region']!r} holds no activity within the μ-map.")
        for row in rows
        if row["kind"] == "voi" and row["mean_after"] is None
    ]
    record = {
        "version": __version__,
        "unit": unit,
        "old_mumap": Path(old_mumap).name if old_mumap else None,
        "simulation": asdict(simulation),
        "findings": [asdict(finding) for finding in (*findings, *notes)],
        "rows": rows,
    }
    if stack and not image_extension(out):
        origin = "the given one" if old_mumap else "an assumed one, from Dixon tissue classes"
        how = f"version {__version__}; the old mu-map was {origin}; time of flight {simulation.tof_ps:g} ps."
        write_series(marked(pet_series(stack, factor, how), new.rejected), out)
    else:
        write_image(corrected.marked(new.rejected), out)
    write_image(meter.bias_map(corrected).marked(new.rejected), change_map)
    with replacing(table) as first, replacing(record_file) as second:
        write_rows(rows, first)
        second.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return record


def _read_pet(path: Path, stack: Stack | None) -> tuple[Image, str]:
    """The PET and its unit. The correction needs no SUV, so a series that lacks the tags for it is still taken."""
    if stack is None:
        return read_activity(path), "that of the input"
    if is_uncorrected(stack[0]):
        raise InputError(f"{path} has no attenuation correction; give the series that was made with the old μ-map")
    if is_corrected(stack):
        raise InputError(f"{path} has been corrected by sapct already; give the scanner's own series")
    try:
        return suv_of(stack, path), "SUV"
    except InputError as error:
        image, unit = volume_of(stack, path), str(stack[0].get("Units", "that of the input"))
        note = Finding("no-suv", f"The values are not in SUV, but in the series' own unit: {error}.")
        return replace(image, header=image.header and replace(image.header, notes=(note,))), unit


def _read_old(path: Path, pet: Image) -> Image:
    return read_interfile(path, pet) if interfile_files(path) else read_mumap(path)


def _stand_in(new: Image, name: Path | str) -> Image:
    folder = new.header.results if new.header else None
    if not (folder and (folder / RESULT_DIXON).is_file()):
        raise InputError(
            f"give the μ-map that the PET was made with as --old-mumap: {name} has no {RESULT_DIXON} beside it to "
            "stand in. `sapct run --method dixon` makes one from the MR"
        )
    hu = read_image(folder / RESULT_DIXON)
    return hu.like(hu_to_mu(hu.array))


def _check_outputs(out: Path, pet: Path, stack: Stack | None, inputs: list[Path], overwrite: bool) -> list[Path]:
    """Returns the files of the record."""
    extension = image_extension(out)
    if not (extension in WRITABLE if extension else stack):
        raise InputError(f"{out} must end in one of {', '.join(WRITABLE)}; only a DICOM PET gives a DICOM series")
    stem = out.absolute().name[: -len(extension) or None]
    records = [out.absolute().with_name(stem + ending) for ending in _RECORDS]
    if stack and not extension:
        check_series_folder(out)
        check_whole_files(stack, f"{pet} cannot be written as DICOM")
    for record in records:
        check_output_file(out if extension else record, inputs, overwrite, record if extension else None)
    return records


def _tissues(meter: BiasMeter, mu: Image, settings: Settings) -> Iterator[tuple[str, str, Region]]:
    coarse = averaged(mu, mu.grid.no_finer_than(_TISSUE_MM))
    ct = coarse.like(mu_to_hu(coarse.array))
    tissues = meter.tissues(ct, ct_lungs(ct, ct_body(ct)), settings.bone.threshold_hu)
    yield from (("tissue", name, region) for name, region in tissues.items() if region.voxels.size)
