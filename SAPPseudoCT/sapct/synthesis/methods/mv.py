"""Majority voting: bone where more than half of the atlases with a vote say so (comparison paper, Eq. 3)."""

from collections.abc import Iterable

from sapct.image import Array
from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.voting import weighted_mean
from sapct.synthesis.warped import WarpedAtlas


def estimate(inputs: Inputs) -> Estimate:
    return inputs.bone_mask(*majority(inputs, inputs.atlases))


def majority(inputs: Inputs, atlases: Iterable[WarpedAtlas]) -> tuple[Array, Array]:
    """The majority-vote bone mask, and the mask of voxels where any atlas has a vote."""
    threshold = inputs.settings.bone.threshold_hu
    share, covered = weighted_mean(inputs.grid.shape, ((atlas.ct >= threshold, atlas.votes) for atlas in atlases))
    return share > 0.5, covered
