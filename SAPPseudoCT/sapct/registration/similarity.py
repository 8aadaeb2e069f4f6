"""Image similarity: local normalised cross-correlation (LNCC) and normalised mutual information (NMI)."""

import numpy as np

from sapct.image import Array, Image
from sapct.numerics.filters import blur

_FLAT = 1e-5  # of the mean square; a smaller variance is single-precision rounding


class LocalCorrelation:
    """LNCC with one target (SAP paper, Eqs. 3 and 4).

    With G a Gaussian: (G*(I·J) − G*I·G*J) / (σ_I·σ_J), where σ_I² = G*I² − (G*I)². A flat neighbourhood scores 0.
    """

    def __init__(self, target: Image, sigma_mm: float) -> None:
        self._target = target.array
        self._sigma = sigma_mm / target.grid.voxel_mm
        self._mean, self._per_deviation = self._moments(target.array)

    def __call__(self, other: Array) -> Array:
        mean, per_deviation = self._moments(other)
        covariance = blur(self._target * other, self._sigma)
        covariance -= np.multiply(self._mean, mean, out=mean)
        covariance *= self._per_deviation
        covariance *= per_deviation
        return np.clip(covariance, -1, 1, out=covariance)

    def _moments(self, values: Array) -> tuple[Array, Array]:
        mean, square = blur(values, self._sigma), blur(values * values, self._sigma)
        for means, squares in zip(mean, square, strict=True):  # a plane's temporaries stay in the cache
            variance = squares - means * means
            squares[...] = (variance > _FLAT * squares + 1e-12) / np.sqrt(np.maximum(variance, 1e-12))
        return mean, square


def normalised_mutual_information(first: Array, second: Array, bins: int) -> float:
    """(H(A) + H(B)) / H(A, B) of paired values: 1 for unrelated ones, 2 where one gives the other."""

    def binned(values: Array) -> Array:
        span = max(float(np.ptp(values)), 1e-12)
        return np.minimum(((values - values.min()) * (bins / span)).astype(np.intp), bins - 1)

    def entropy(counts: Array) -> float:
        shares = counts[counts > 0] / first.size
        return float(-(shares * np.log(shares)).sum())

    if not first.size:
        return 1.0
    joint = np.bincount(binned(first) * bins + binned(second), minlength=bins * bins).reshape(bins, bins)
    together = entropy(joint)
    return (entropy(joint.sum(0)) + entropy(joint.sum(1))) / together if together else 1.0
