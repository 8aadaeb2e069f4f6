"""The bias of one patient's PET, from reconstructions that the user made or from simulated ones."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sapct.attenuation import hu_to_mu
from sapct.errors import InputError
from sapct.files.images import read_activity, read_ct, read_suv
from sapct.files.mumap import is_dicom_path, read_mumap
from sapct.image import Array, Image
from sapct.numerics.masks import dilate
from sapct.pet.bias.case import Case, check_names
from sapct.pet.bias.folder import bias_folder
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
    settings: Settings | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Compare `pets`, by method, with the `reference`, corrected with the CT. Returns what `bias.json` holds."""
    check_names(list(pets))
    case = Case(ct, vois, mask, lungs, settings or Settings())
    truth = _read_pet(reference)
    images = {name: _read_pet(path) for name, path in pets.items()}
    case.restrict_to({str(reference): truth} | {str(pets[name]): image for name, image in images.items()})
    for name, image in images.items():
        images[name] = image.resampled(truth.grid)
        ratio = images[name].array.sum() / truth.array[image.field_of_view(truth.grid)].sum()
        if not 1 / _SAME_UNIT < ratio < _SAME_UNIT:
            raise InputError(f"{pets[name]} is {ratio:.3g} times {reference}; they must be in the same unit")
    with bias_folder(Path(out), case.fingerprint(truth, images), list(pets), overwrite) as write:
        return write(case.result(truth, reference, images, progress))


def simulate_pet_bias(
    ct: Path | str,
    activity: Path | str,
    out: Path | str,
    *,
    mumaps: Files | None = None,
    pseudo_cts: Files | None = None,
    vois: Path | str | None = None,
    mask: Path | str | None = None,
    lungs: Path | str | None = None,
    settings: Settings | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Project `activity` through the CT, and reconstruct it with each candidate. Returns what `bias.json` holds."""
    settings, mumaps, pseudo_cts = settings or Settings(), mumaps or {}, pseudo_cts or {}
    check_names([*mumaps, *pseudo_cts])
    case, source, paths = Case(ct, vois, mask, lungs, settings), read_activity(Path(activity)), {**mumaps, **pseudo_cts}

    def attenuation(hu: Image) -> Image:
        return hu.like(hu_to_mu(hu.array, settings.attenuation.kvp))

    candidates = {name: read_mumap(Path(path)) for name, path in mumaps.items()}
    candidates |= {name: attenuation(read_ct(Path(path))) for name, path in pseudo_cts.items()}
    replaced = case.scored.array if mask else ~_hardware(case.ct, case.body)
    replaced = replaced & case.restrict_to({str(paths[name]): image for name, image in candidates.items()})
    case.restrict_to({str(activity): source})

    with bias_folder(Path(out), case.fingerprint(source, candidates, "simulated"), list(paths), overwrite) as write:
        progress("reconstruct", 0, len(paths) + 1)
        simulation = SimulatedPet(source, attenuation(case.ct), replaced, settings.simulation)
        truth, images = simulation.reference(), {}
        for done, (name, candidate) in enumerate(candidates.items(), 1):
            progress("reconstruct", done, len(paths) + 1)
            images[name] = simulation.corrected_with(candidate)
        progress("reconstruct", len(paths) + 1, len(paths) + 1)
        return write(case.result(truth, activity, images, progress, simulated=True))


def _read_pet(path: Path | str) -> Image:
    """DICOM as SUV, since two series may differ in their scale or in the time they are decayed to."""
    return (read_suv if is_dicom_path(Path(path)) else read_activity)(Path(path))


def _hardware(ct: Image, body: Image) -> Array:
    """The couch and the like. No MR shows them, so the paper puts the CT's into every μ-map."""
    return (ct.array > _HARDWARE_HU) & ~dilate(body.array, max(_SKIN_MM, *ct.grid.spacing[:2]), ct.grid.voxel_mm)
