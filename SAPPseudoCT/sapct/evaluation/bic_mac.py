"""The CT measure of the BIC-MAC challenge, on the challenge's own masks and with its CT as it lies."""

import numpy as np

from sapct.attenuation import hu_to_mu
from sapct.image import AIR_HU, Image

_LIVER = 5
_DIAPHRAGM_MM = 40.0


def scored_region(body: Image, organs: Image) -> Image:
    """The body, less the slices about the top of the liver, where breathing moves it between the scans."""
    region, grid = body.array > 0, body.grid
    liver = np.flatnonzero((organs.resampled(grid, labels=True).array == _LIVER).any((1, 2)))
    if liver.size:
        top, reach = liver.max() if grid.direction[8] > 0 else liver.min(), round(_DIAPHRAGM_MM / grid.spacing[2])
        region[max(top - reach, 0) : top + reach] = False
    return body.like(region)


def mu_mae(ct: Image, pseudo_ct: Image, region: Image) -> float | None:
    """The mean absolute error of μ in cm⁻¹, with both images taken to be of 120 kVp."""
    true, found = (hu_to_mu(image.resampled(region.grid, AIR_HU).array[region.array]) for image in (ct, pseudo_ct))
    return float(np.abs(found - true).mean(dtype=np.float64)) if true.size else None
