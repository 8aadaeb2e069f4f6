"""The simulated PET bias of a library's own patient, for a leave-one-out study."""

from pathlib import Path
from typing import Any

from sapct.attenuation import hu_to_mu
from sapct.evaluation.measures import Measures
from sapct.files.vois import read_vois
from sapct.image import Image
from sapct.library.atlas import Atlas
from sapct.numerics.resampling import averaged, coverage
from sapct.pet.bias.meter import BiasMeter
from sapct.pet.simulation import SimulatedPet
from sapct.settings import Settings

_OF_A_LESION = {
    "volume_ml": "volume_ml",
    "mean_before": "reference_mean",
    "mean_after": "mean",
    "change_percent": "error_percent",
    "max_before": "reference_max",
    "max_after": "max",
}


class AtlasBias:
    """A μ-map is judged where it is scored, in the body that both the MR and the CT show; elsewhere the CT's holds."""

    def __init__(self, patient: Atlas, pet: Image, lungs: Image, vois: Path | None, settings: Settings) -> None:
        ct, covered = patient.ct, patient.covered
        # The MR may end within the body. Activity beyond it would be simulated without its attenuation.
        activity = ct.like(averaged(pet, ct.grid).array * covered.array)
        mu = ct.like(hu_to_mu(ct.array, settings.attenuation.kvp))
        self._simulation = SimulatedPet(activity, mu, covered.array, settings.simulation)
        scored = ct.like(covered.array & (coverage(pet.grid, ct.grid) > 0.99))
        self._meter = BiasMeter(self._simulation.reference(), scored)
        self._tissues = self._meter.tissues(ct, lungs, settings.bone.threshold_hu)
        self._lesions = [(name, self._meter.region(mask)) for name, mask in read_vois(vois)] if vois else []

    def score(self, mumap: Image) -> tuple[dict[str, Measures], list[dict[str, Any]], Image]:
        """The measures by tissue, a row for each lesion, and the bias map."""
        pet = self._simulation.corrected_with(mumap)
        measures = self._meter.measure(pet, self._tissues.values())
        changes = [(name, self._meter.change(pet, region)) for name, region in self._lesions]
        lesions = [{"name": name} | {new: row[old] for old, new in _OF_A_LESION.items()} for name, row in changes]
        return dict(zip(self._tissues, measures, strict=True)), lesions, self._meter.bias_map(pet)
