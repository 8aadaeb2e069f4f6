"""The simulated PET bias of a library's own patient, for a leave-one-out study."""

from sapct.attenuation import hu_to_mu
from sapct.evaluation.measures import Measures
from sapct.image import Image
from sapct.library.atlas import Atlas
from sapct.numerics.resampling import averaged, coverage
from sapct.pet.bias.meter import BiasMeter
from sapct.pet.simulation import SimulatedPet
from sapct.settings import Settings


class AtlasBias:
    """A μ-map is judged where it is scored, in the body that both the MR and the CT show; elsewhere the CT's holds."""

    def __init__(self, patient: Atlas, pet: Image, lungs: Image, settings: Settings) -> None:
        ct, covered = patient.ct, patient.covered
        # The MR may end within the body. Activity beyond it would be simulated without its attenuation.
        activity = ct.like(averaged(pet, ct.grid).array * covered.array)
        mu = ct.like(hu_to_mu(ct.array, settings.attenuation.kvp))
        self._simulation = SimulatedPet(activity, mu, covered.array, settings.simulation)
        scored = ct.like(covered.array & (coverage(pet.grid, ct.grid) > 0.99))
        self._meter = BiasMeter(self._simulation.reference(), scored)
        self._tissues = self._meter.tissues(ct, lungs, settings.bone.threshold_hu)

    def score(self, mumap: Image) -> tuple[dict[str, Measures], Image]:
        """The measures by tissue, and the bias map."""
        pet = self._simulation.corrected_with(mumap)
        measures = self._meter.measure(pet, self._tissues.values())
        return dict(zip(self._tissues, measures, strict=True)), self._meter.bias_map(pet)
