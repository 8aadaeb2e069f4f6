"""Simulated MR, CT and PET scans: bias field, noise, blur, a couch, and patient motion between the scans."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from sapct.image import AIR_HU, Array, Grid
from sapct.phantom.fields import Field, sampler, waves
from sapct.phantom.painting import Part, paint
from sapct.simulation.scanner import dixon_images

MASKS = ("body", "lungs", "lesion", "gas")
MR_NOISE = 0.015
CT_NOISE_HU = 12.0
PET_SIGMA_MM = 2.5


def scan_mr(parts: Sequence[Part], grid: Grid, pose: Field, rng: np.random.Generator) -> dict[str, Array]:
    """The four Dixon images, and the truth on their grid."""
    volumes: dict[str, Array] = {name: np.empty(grid.shape, bool) for name in MASKS}
    volumes |= {name: np.empty(grid.shape, np.float32) for name in ("mr", "out_phase", "water", "fat", "true_ct")}
    gain = rng.uniform(500, 1400)
    log_bias = sampler(waves(rng, 0.1, 600, components=1), grid)
    for slab, (hu, water, fat, *fractions) in paint(parts, grid, pose, ("hu", "water", "fat", *MASKS)):
        volumes["true_ct"][slab] = hu
        for name, fraction in zip(MASKS, fractions, strict=True):
            volumes[name][slab] = fraction >= 0.5
        sensitivity = gain * np.exp(log_bias(slab)[0])
        for name, image in dixon_images(sensitivity * water, sensitivity * fat, gain * MR_NOISE, rng).items():
            volumes[name][slab] = image
    return volumes


def scan_ct(parts: Sequence[Part], grid: Grid, pose: Field, rng: np.random.Generator) -> Array:
    """A CT in HU, with noise and a couch, misaligned with the MR by a few millimetres."""
    turn = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * (0.4, 0.4, 1.2), degrees=True).as_matrix()
    shift = rng.uniform(1.5, 3.5, 3) * rng.choice([-1, 1], 3)
    sag = waves(rng, 0.9, 300)
    hu = np.empty(grid.shape, np.float32)
    for slab, (values,) in paint(parts, grid, lambda points: pose(points @ turn + shift + sag(points)), ("hu",)):
        hu[slab] = values
    couch = _couch(grid, back=np.flatnonzero(hu.max((0, 2)) > -500)[-1])
    for plane in hu:
        plane += couch + CT_NOISE_HU * rng.standard_normal(plane.shape, np.float32)
    return hu.clip(AIR_HU - 24, None, out=hu)


def _couch(grid: Grid, back: int) -> Array:
    """What a foam board in a carbon shell adds to the air of each slice, a thin mattress behind the row `back`."""
    x = (np.arange(grid.size[0]) - (grid.size[0] - 1) / 2) * grid.spacing[0]
    y = (np.arange(grid.size[1])[:, None] - back) * grid.spacing[1]
    depth = np.minimum.reduce(np.broadcast_arrays(y - 10, 38 - 16 * (x / 205) ** 2 - y, 205 - np.abs(x)))
    board, foam = ((0.5 + (depth - wall) / grid.spacing[1]).clip(0, 1) for wall in (0, 3))
    return (1200 * (board - foam) + 70 * foam).astype(np.float32)


def scan_pet(parts: Sequence[Part], grid: Grid, pose: Field, rng: np.random.Generator) -> Array:
    """A PET in SUV, with noise and blur, aligned with the MR."""
    suv = np.concatenate([values for _, (values,) in paint(parts, grid, pose, ("suv",))]).clip(0)
    suv += 0.15 * np.sqrt(suv) * rng.standard_normal(suv.shape, np.float32)
    return ndimage.gaussian_filter(suv, PET_SIGMA_MM / grid.voxel_mm).clip(0)
