"""The lungs' own Gaussian process, on cluster level and lung volume (SAP paper, Eq. 6)."""

import numpy as np

from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import bounding_box, middle
from sapct.synthesis.clustering import cluster
from sapct.synthesis.gaussian_process import KernelFeatures, Training, candidates, regress
from sapct.synthesis.inputs import Inputs

_SPREAD_MM = 8.0


def regress_lungs(inputs: Inputs, levels: Array, centres: Array) -> tuple[Array, list[Finding]]:
    """HU for the voxels of the target's lung mask, in the mask's order. Samples come from all atlases."""
    mask, grid, settings = inputs.target.lungs.array, inputs.grid, inputs.settings.regression
    box = bounding_box(mask, _SPREAD_MM / grid.voxel_mm)
    lungs = mask[box]
    sources = [
        (atlas.id, atlas.whole_lung_ml, atlas.mr[box].copy(), atlas.ct[box].copy(), atlas.lungs[box].copy())
        for atlas in inputs.atlases
        if (atlas.lungs[box] & lungs).any()
    ]
    if not sources:
        return inputs.class_ct[mask], [unmatched_lungs(inputs.target.lungs)]

    ids, volumes, mrs, cts, usable = zip(*sources, strict=True)
    terms, findings = _volume_terms(inputs.target.whole_lung_ml, ids, volumes, settings.lung_volume_sigma_ml)
    kept = np.flatnonzero(np.isfinite(terms))
    ct, usable_mask = np.stack([cts[k] for k in kept]), np.stack([usable[k] for k in kept])
    # The prior is the atlases' local mean, and their overall mean where none has lung near by.
    sigma, weak = _SPREAD_MM / grid.voxel_mm, np.float32(1e-3)
    prior = (blur((ct * usable_mask).sum(0), sigma) + weak * ct[usable_mask].mean()) / (
        blur(usable_mask.sum(0), sigma) + weak
    )
    channels = np.stack(
        [cluster(mrs[k], usable[k], centres, inputs.settings.clustering) for k in kept], dtype=np.float32
    )
    residual = regress(
        levels[box][None],
        lungs * settings.samples,
        Training(channels[:, None].copy(), ct - prior, usable_mask),
        KernelFeatures.of([(0, 0, 0, 0)], [1 / settings.lung_level_sigma], (0, 0, 0), terms[kept]),
        candidates(grid.voxel_mm, settings.block_voxels, len(kept), _SPREAD_MM),
        settings.block_voxels,
        settings.noise,
    )
    return (prior + residual)[lungs], findings


def unmatched_lungs(lungs: Image) -> Finding:
    message = "No atlas has lung where this patient's lung mask is; it holds a fixed value. Check that it is lung."
    return Finding("lungs-unmatched", message, middle(lungs.array, lungs.grid))


def _volume_terms(
    own: float | None, ids: tuple[str, ...], volumes: tuple[float | None, ...], sigma: float
) -> tuple[Array, list[Finding]]:
    """Each atlas's difference in lung volume, in kernel widths; NaN for an atlas that must be left out."""
    cut = [name for name, volume in zip(ids, volumes, strict=True) if volume is None]
    if own is None or (cut and len(ids) - len(cut) < 2):
        whose = "The lungs are" if own is None else "The atlases' lungs are"
        message = f"{whose} cut by the field of view, so lung density was estimated without lung volume."
        return np.zeros(len(ids)), [Finding("lungs-cut", message)]
    terms = (np.array(volumes, float) - own) / sigma
    message = f"Lung density was estimated without the atlases whose lungs are cut off: {', '.join(cut)}."
    return terms, [Finding("atlas-lungs-cut", message)] if cut else []
