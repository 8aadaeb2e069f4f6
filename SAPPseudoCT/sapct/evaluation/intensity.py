"""Errors in Hounsfield units and in attenuation."""

from collections.abc import Iterable

import numpy as np

from sapct.attenuation import hu_to_mu
from sapct.evaluation.measures import Measures, ratio
from sapct.image import Array


def tissue_errors(parts: Iterable[tuple[Array, Array]], kvp: float) -> Measures:
    """Both images' means and the errors, candidate minus reference, in HU and in μ.

    `parts` are the reference's and the candidate's values at the scored voxels, slice by slice to spare memory.
    """
    count, sums = 0, np.zeros((2, 3))
    for true, found in (part for part in parts if part[0].size):
        hu = true.astype(np.float32, copy=False), found.astype(np.float32, copy=False)
        count += true.size
        for row, (a, b) in zip(sums, (hu, [hu_to_mu(one, kvp) for one in hu]), strict=True):
            row += [one.sum(dtype=np.float64) for one in (a, b, np.abs(b - a))]
    (true_hu, found_hu, off_hu), (true_mu, found_mu, off_mu) = sums.tolist()
    return {
        "me_hu": ratio(found_hu - true_hu, count),
        "mae_hu": ratio(off_hu, count),
        "reference_hu": ratio(true_hu, count),
        "candidate_hu": ratio(found_hu, count),
        "reference_mu_per_cm": ratio(true_mu, count),
        "candidate_mu_per_cm": ratio(found_mu, count),
        "mu_error_percent": ratio(100 * (found_mu - true_mu), true_mu),
        "mu_mae_per_cm": ratio(off_mu, count),
    }
