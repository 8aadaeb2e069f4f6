"""What a study measures on one result. A further measure for each case joins the others in `Reference.score`."""

from functools import cached_property
from typing import Any

import numpy as np

from sapct.evaluation.bic_mac import mu_mae, scored_region
from sapct.evaluation.intensity import tissue_errors
from sapct.evaluation.measures import Measures, ratio
from sapct.evaluation.overlap import overlap
from sapct.evaluation.scores import evaluate
from sapct.evaluation.study_measures import PET_PREFIX
from sapct.evaluation.tissues import ct_lungs
from sapct.files.images import read_ct, read_image, read_mask
from sapct.image import Array, Image
from sapct.library.atlas import Atlas
from sapct.pet.bias.atlas import AtlasBias
from sapct.pipeline.result import result_images
from sapct.preprocess.lungs import is_cut, volume_ml
from sapct.settings import Settings
from sapct.study.extras import Extras
from sapct.synthesis.inputs import INTERVAL_90, Estimate

_KEPT_IMAGES = ("pseudo_ct", "bone", "uncertainty")


class Reference:
    """A held-out patient's reference CT and masks, within the body that both their MR and their CT cover."""

    def __init__(self, patient: Atlas, settings: Settings, extras: Extras | None = None) -> None:
        self.patient, self.settings, self._extras = patient, settings, extras or Extras()
        self.lesions: list[dict[str, Any]] = []
        """The SUV error in each lesion, of the estimate that was scored last."""
        self.ct, self.mask = patient.ct, patient.covered
        self.bone = self.mask.like(self.mask.array & (self.ct.array >= settings.bone.threshold_hu))

    @cached_property
    def lungs(self) -> Image:
        """The lung mask from the CT, so that lung which the MR's mask misses counts against the methods."""
        return ct_lungs(self.ct, self.mask)

    @cached_property
    def _pet_bias(self) -> AtlasBias | None:
        pet = self.patient.scan.pet
        if pet is None or not self.settings.simulation.in_compare:
            return None
        return AtlasBias(self.patient, pet, self.lungs, self._extras.vois, self.settings)

    @cached_property
    def _bic_mac(self) -> tuple[Image, Image]:
        files = self._extras.bic_mac
        return read_ct(files["ct"]), scored_region(read_mask(files["body"]), read_image(files["organs"]))

    def score(self, estimate: Estimate) -> tuple[dict[str, Measures], dict[str, Image]]:
        """Measures by tissue, and the images to keep. What is scored is what `run` would write."""
        bone, grid = self.settings.bone, self.ct.grid
        images = result_images(self.patient.scan, estimate, {}, grid, self.settings)
        evaluation = evaluate(
            self.ct,
            images.get("pseudo_ct", images["bone"]),
            self.mask,
            lungs=self.lungs,
            bone_hu=bone.threshold_hu,
            cortical_hu=bone.cortical_hu,
            kvp=self.settings.attenuation.kvp,
            align=False,
        )
        scores = evaluation.scores
        for tissue in ("bone", "lung"):
            error = scores[tissue]["mu_error_percent"]
            scores[tissue]["abs_mu_error_percent"] = None if error is None else abs(error)
        for tissue, region in (("body", self.mask), ("bone", self.bone)):
            scores[tissue]["coverage_percent"] = self._coverage(estimate, region.array)

        if "pseudo_ct" in images and self._extras.bic_mac:
            ct, region = self._bic_mac
            scores["bic_mac"] = {"mu_mae_per_cm": mu_mae(ct, images["pseudo_ct"], region)}

        self.lesions = []
        kept = {name: images[name] for name in _KEPT_IMAGES if name in images}
        if "mumap" in images and self._pet_bias:
            biases, self.lesions, kept["pet_bias"] = self._pet_bias.score(images["mumap"])
            scores |= {f"{PET_PREFIX}{tissue}": measures for tissue, measures in biases.items()}
        return scores, kept | ({"distance_error": evaluation.distance_error} if evaluation.distance_error else {})

    def bone_overlap(self, estimate: Estimate) -> Measures:
        return overlap(self.bone.array, estimate.bone(self.settings.bone.threshold_hu) & self.mask.array)

    def lung_errors(self, ct: Array, lungs: Array) -> Measures:
        return tissue_errors([(self.ct.array[lungs], ct[lungs])], self.settings.attenuation.kvp)

    def lung_facts(self) -> dict[str, Any] | None:
        if not self.lungs.array.any():
            return None
        means = self.lung_errors(self.ct.array, self.lungs.array)
        return {
            "volume_ml": volume_ml(self.lungs),
            "mean_hu": means["reference_hu"],
            "mu_per_cm": means["reference_mu_per_cm"],
            "cut": bool(is_cut(self.lungs) or is_cut(self.patient.scan.lungs)),
        }

    def _coverage(self, estimate: Estimate, region: Array) -> float | None:
        """The share of a region whose true HU lies in the estimate's own 90 % interval."""
        uncertainty = estimate.uncertainty
        if uncertainty is None:
            return None
        inside = np.abs(estimate.values[region] - self.ct.array[region]) <= INTERVAL_90 * uncertainty[region]
        return ratio(100 * int(inside.sum()), inside.size)
