"""The measures of a study, by the names `tissue.measure` that `study.json` and the CSV files use."""

from collections.abc import Mapping

from sapct.evaluation.measures import Measures

PET_PREFIX = "simulated_pet_"

_OF_BONE = (
    *("dice", "rvd_percent", "jaccard", "sensitivity", "masd_mm"),
    *("hausdorff_directed_mm", "distance_error_mm", "me_hu", "mae_hu"),
)
_TISSUES = ("bone", "soft_tissue", "fat", "lung")
_OF_PET = (("rmb_percent", "rmab_percent"), ("error_percent", "absolute_error_percent"))

TESTED = (
    *(f"{tissue}.{measure}" for tissue in ("bone", "cortical", "spongy") for measure in _OF_BONE),
    *(f"{tissue}.mu_error_percent" for tissue in _TISSUES),
    "lung.abs_mu_error_percent",
    *(f"body.{measure}" for measure in ("mae_hu", "psnr_db", "ssim", "ms_ssim", "mu_mae_per_cm", "coverage_percent")),
    "bone.coverage_percent",
    "bic_mac.mu_mae_per_cm",
    *(f"{PET_PREFIX}{tissue}.{measure}" for pair in _OF_PET for tissue in _TISSUES for measure in pair),
)
"""The measures on which every pair of methods gets a paired test."""


def flattened(scores: Mapping[str, Measures]) -> Measures:
    """One mapping by `tissue.measure`, from one mapping for each tissue."""
    return {f"{tissue}.{name}": value for tissue, measures in scores.items() for name, value in measures.items()}
