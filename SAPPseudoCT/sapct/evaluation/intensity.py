"""Errors in Hounsfield units and in attenuation. Each function takes the values of the voxels to be scored."""

import numpy as np

from sapct.attenuation import hu_to_mu
from sapct.evaluation.measures import Measures, ratio
from sapct.image import Array


def hu_errors(reference: Array, candidate: Array) -> Measures:
    """Mean error, candidate minus reference, and mean absolute error."""
    error = candidate.astype(np.float32, copy=False) - reference
    return {"me_hu": _mean(error), "mae_hu": _mean(np.abs(error))}


def tissue_errors(reference: Array, candidate: Array, kvp: float = 120) -> Measures:
    """`hu_errors`, both images' means in HU and in μ, the mean μ's relative error, and the μ-MAE."""
    true_mu, mu = hu_to_mu(reference, kvp), hu_to_mu(candidate, kvp)
    error = mu - true_mu
    return {
        **hu_errors(reference, candidate),
        "reference_hu": _mean(reference),
        "candidate_hu": _mean(candidate),
        "reference_mu_per_cm": _mean(true_mu),
        "candidate_mu_per_cm": _mean(mu),
        "mu_error_percent": ratio(100 * _sum(error), _sum(true_mu)),
        "mu_mae_per_cm": _mean(np.abs(error)),
    }


def _sum(values: Array) -> float:
    return float(values.sum(dtype=np.float64))


def _mean(values: Array) -> float | None:
    return ratio(_sum(values), values.size)
