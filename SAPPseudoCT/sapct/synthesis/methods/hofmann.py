"""Hofmann's Gaussian process on MR patches, five-class patches and position, over all atlases (SAP paper, Eq. 1)."""

import numpy as np

from sapct.image import Array
from sapct.settings.sections import Hofmann
from sapct.synthesis.gaussian_process import KernelFeatures, Training, candidates, regress
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.sampling import sample_counts
from sapct.synthesis.tissue_classes import five_classes
from sapct.synthesis.voting import weighted_mean

SPREAD_VOXELS = 1.5


def estimate(inputs: Inputs) -> Estimate:
    target, shape, voxel = inputs.target, inputs.grid.shape, inputs.grid.voxel_mm
    count, settings, own_fraction = len(inputs.atlases), inputs.settings.regression, target.fat_fraction

    def channels(mr: Array, body: Array, lungs: Array, fat_fraction: Array | None) -> Array:
        classes = five_classes(mr, body, lungs, fat_fraction, inputs.soft_tissue)
        return np.stack([mr / inputs.soft_tissue, classes], dtype=np.float32)

    training = Training(
        np.empty((count, 2, *shape), np.float32), np.empty((count, *shape), np.float32), np.empty((count, *shape), bool)
    )
    for index, atlas in enumerate(inputs.atlases):
        fraction = None if own_fraction is None else atlas.fat_fraction()
        training.channels[index] = channels(atlas.mr, atlas.votes, atlas.lungs, fraction)
        training.residuals[index], training.usable[index] = atlas.ct, atlas.votes
    # As in Hofmann et al. 2008, the prior mean is the average of the registered CTs.
    prior, covered = weighted_mean(shape, zip(training.residuals, training.usable, strict=True))
    training.residuals[...] -= prior
    residual = regress(
        channels(target.mr.array, target.body.array, target.lungs.array, own_fraction),
        sample_counts(covered & target.body.array, prior, voxel, inputs.settings),
        training,
        patch_features(voxel, count, inputs.settings.hofmann),
        candidates(voxel, settings.block_voxels, count, SPREAD_VOXELS * voxel.mean()),
        settings.block_voxels,
        settings.noise,
    )
    return inputs.pseudo_ct(prior + residual, covered)


def patch_features(voxel_mm: Array, sources: int, settings: Hofmann) -> KernelFeatures:
    """Every voxel of the axial patch, weighted by the part of it that is inside and by a Gaussian about the centre."""
    half = settings.patch_mm / 2
    reach = np.ceil(half / voxel_mm[1:] - 0.5).astype(int)
    offsets = np.indices(2 * reach + 1).reshape(2, -1).T - reach
    inside = np.clip(half / voxel_mm[1:] + 0.5 - np.abs(offsets), 0, 1).prod(1)
    shares = inside * np.exp(-2 * np.square(offsets * voxel_mm[1:] / half).sum(1))
    weights = np.sqrt(shares / shares.sum())
    return KernelFeatures.of(
        [(channel, 0, dy, dx) for channel in (0, 1) for dy, dx in offsets],
        np.concatenate([weights / settings.patch_sigma, weights / settings.class_sigma]),
        voxel_mm / settings.position_sigma_mm,
        np.zeros(sources),
    )
