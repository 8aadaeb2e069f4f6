"""Sorted-atlas pseudo-CT: a Gaussian process on the composite of the locally best atlases (SAP paper, Eq. 5)."""

import numpy as np

from sapct.image import Array
from sapct.numerics.filters import blur
from sapct.synthesis.clustering import cluster, k_means
from sapct.synthesis.gaussian_process import KernelFeatures, Training, candidates, regress
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.lung_regression import regress_lungs
from sapct.synthesis.sampling import sample_counts


def estimate(inputs: Inputs) -> Estimate:
    target, clustering = inputs.target, inputs.settings.clustering
    # After histogram matching one set of centres serves the target and every atlas.
    centres = k_means(target.mr.array[target.body.array], clustering)
    levels = cluster(target.mr.array, target.body.array, centres, clustering)
    ct, covered, lungs = _outside_lungs(inputs, levels, centres), inputs.composite.asm > 0, target.lungs.array
    if not lungs.any():
        return inputs.pseudo_ct(ct, covered)
    ct[lungs], findings = regress_lungs(inputs, levels, centres)
    return inputs.pseudo_ct(ct, covered | lungs, findings)


def _outside_lungs(inputs: Inputs, levels: Array, centres: Array) -> Array:
    composite, settings, voxel = inputs.composite, inputs.settings.regression, inputs.grid.voxel_mm
    wanted = (composite.asm > 0) & ~inputs.target.lungs.array
    usable = wanted & ~composite.lungs
    # Where the atlas has only lung to offer, a dark target is lung that its mask missed, and a bright one is not.
    prior = np.where(inputs.target.mr.array < inputs.soft_tissue / 2, composite.ct, inputs.class_ct)
    support = blur(usable, settings.prior_sigma_mm / voxel)
    wanted &= support > 0.01
    np.divide(blur(composite.ct * usable, settings.prior_sigma_mm / voxel), support, out=prior, where=wanted)

    composite_levels = cluster(composite.mr, composite.asm, centres, inputs.settings.clustering)
    return prior + regress(
        levels[None],
        sample_counts(wanted, composite.ct, voxel, inputs.settings),
        Training(composite_levels[None, None].astype(np.float32), (composite.ct - prior)[None], usable[None]),
        KernelFeatures.of([(0, 0, 0, 0)], [1 / settings.level_sigma], voxel / settings.position_sigma_mm, [0]),
        candidates(voxel, settings.block_voxels, 1),
        settings.block_voxels,
        settings.noise,
    )
