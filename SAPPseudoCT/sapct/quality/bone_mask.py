"""A user's bone mask, against the body and the method's own bone."""

from collections.abc import Sequence

import numpy as np

from sapct.findings import Finding
from sapct.image import Image
from sapct.numerics.masks import dilate
from sapct.quality.estimate import bone_share

_OF_THE_METHODS_BONE = ("bone-quality", "bone-doubtful", "bone-unreliable", "bone-implausible", "doubtful-region")
_MOST_OUTSIDE, _MOST_IN_LUNGS, _LEAST_DICE = 0.1, 0.15, 0.6


def judged_with_mask(findings: Sequence[Finding], mask: Image, own: Image, body: Image, lungs: Image) -> list[Finding]:
    """The run's findings, with one on the mask in place of those on the bone that it replaces."""
    given, voxel = mask.resampled(body.grid), body.grid.voxel_mm
    count, own_count = int(given.array.sum()), int(own.array.sum())
    outside = np.count_nonzero(given.array & ~dilate(body.array, voxel.max(), voxel)) / max(count, 1)
    in_lungs = np.count_nonzero(given.array & lungs.array) / max(count, 1)
    dice = 2 * np.count_nonzero(given.array & own.array) / max(count + own_count, 1)
    message = f"The bone is that of the given mask, {count * body.grid.voxel_ml:.0f} ml."
    message += f" It agrees with the method's by Dice {dice:.2f}." if own_count else ""
    if outside > _MOST_OUTSIDE or in_lungs > _MOST_IN_LUNGS:
        judged = Finding(
            "bone-mask-wrong", f"{message} {outside:.0%} is outside the body, {in_lungs:.0%} in the lungs."
        )
    elif bone_share(given, body):
        judged = Finding("bone-mask-wrong", f"{message} No such body has that much bone, or that little.")
    elif dice < _LEAST_DICE:
        judged = Finding("bone-mask-doubtful", f"{message} Check that it lies on the MR's bones.")
    else:
        judged = Finding("bone-mask", message)
    return [*(one for one in findings if one.kind not in _OF_THE_METHODS_BONE), judged]
