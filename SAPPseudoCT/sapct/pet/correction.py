"""The factor that turns a PET which was reconstructed with one μ-map into the PET that another would have made."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_fill_holes

from sapct.findings import Finding
from sapct.image import Array, Grid, Image
from sapct.numerics.masks import bounding_box, dilate
from sapct.numerics.resampling import averaged, coverage
from sapct.pet.osem import Acquisition
from sapct.pet.simulation import reconstruction_grid
from sapct.pet.smoothing import smoothed
from sapct.settings.pet import Simulation

MATTER_MU = 0.01
_MARGIN_MM = 15.0
_SKIN_MM = 12.0
_FLOOR = 0.01  # of the body's median activity; where the PET is empty the factor still follows the maps
_WIDER = 1.2  # the PET is blurred already, which puts activity into cortex that has none
_MOST_KEPT_ML = 50.0
_KEPT = "{:.0f} ml of matter that only the old μ-map has, such as arms, a couch or a coil, were kept in the new one."
_UNSEEN = "The {} μ-map misses {:.0f} mm of the PET's length. That part is left as it was."


def correction(pet: Image, old: Image, new: Image, settings: Simulation) -> tuple[Image, list[Finding]]:
    """The factor on a grid of its own, beyond which it is 1.

    The PET is projected through the old map and reconstructed with each. Both reconstructions have the same noise and
    resolution, which therefore cancel in their ratio.
    """
    grid = _grid(pet.grid, (old, new), settings)
    (before, old_share), (after, new_share) = (_placed(mu, grid) for mu in (old, new))
    findings = [
        Finding("not-covered", _UNSEEN.format(name, missed * grid.spacing[2]))
        for name, share in (("old", old_share), ("new", new_share))
        if (missed := np.count_nonzero(~share.any((1, 2))))
    ]
    # An MR shows neither hardware nor arms beyond its field of view, but they attenuate all the same.
    body = np.array([binary_fill_holes(plane) for plane in after > MATTER_MU])
    apart = ~dilate(body, _SKIN_MM, grid.voxel_mm)
    kept = (before > MATTER_MU) & apart & new_share.any((1, 2), keepdims=True)
    if (ml := np.count_nonzero(kept) * grid.voxel_ml) > _MOST_KEPT_ML:
        findings.append(Finding("old-matter-kept", _KEPT.format(ml)))
    joined = dilate(kept, _SKIN_MM + max(grid.spacing), grid.voxel_mm) & ~body if kept.any() else kept
    after = np.where(apart | joined, before, after + (1 - new_share) * before)
    activity = _activity(pet, grid, np.maximum(before, after) > MATTER_MU)
    activity[~(old_share.any((1, 2)) & new_share.any((1, 2)))] = 0

    # Time of flight converges sooner, so scanners iterate less with it.
    iterations = max(settings.iterations // 2, 1) if settings.tof_ps else settings.iterations
    acquisition = Acquisition(activity, before, grid.spacing[0], replace(settings, iterations=iterations))
    images = (Image(acquisition.reconstruct(mu), grid) for mu in (before, after))
    was, will_be = (smoothed(image, _WIDER * settings.filter_mm) for image in images)
    floor = np.float32(1e-5 * activity.mean() + 1e-30)  # in air the ratio would be of rounding errors
    factor = (will_be.array + floor) / (was.array + floor)
    factor[~activity.any((1, 2))] = 1
    return Image(factor, grid), findings


def _grid(pet: Grid, maps: tuple[Image, Image], settings: Simulation) -> Grid:
    """The PET's slices, as wide as the matter in the maps. That is mostly narrower than the PET, and so quicker."""
    grid, corners = reconstruction_grid(pet, settings), []
    for mu in maps:
        matter = mu.cropped(bounding_box(mu.array > MATTER_MU)).grid
        corners += [np.add(matter.centre, side * (matter.extent / 2 + _MARGIN_MM)) for side in (-1, 1)]
    # In whole pixels from the PET's own, so that its values are not blurred.
    first, last = (np.rint((end(corners, 0) - grid.origin) / grid.spacing) for end in (np.min, np.max))
    first[2], last[2] = 0, grid.size[2] - 1
    origin, size = grid.origin + first * grid.spacing, (last - first + 1).astype(int)
    return replace(grid, size=tuple(size.tolist()), origin=tuple(origin.tolist()))


def _placed(mu: Image, grid: Grid) -> tuple[Array, Array]:
    """The map on the grid, and the share of each voxel that it covers. A slice that it half covers counts as whole."""
    share = coverage(mu.grid, grid)
    depth = share.max((1, 2), keepdims=True)
    gain = np.where(depth > 0.25, 1 / np.maximum(depth, 0.25), 0).astype(np.float32)
    return averaged(mu, grid).array * gain, share * gain


def _activity(pet: Image, grid: Grid, body: Array) -> Array:
    """The PET on the grid. Body beyond a cropped PET is given the usual activity, since lines of response cross it."""
    values, share = _placed(pet, grid)
    seen = values[body & (share > 0.99) & (values > 0)]
    usual = np.median(seen) if seen.size else np.float32(0)
    return np.maximum(values + body * (1 - share) * usual, body * _FLOOR * usual).astype(np.float32)
