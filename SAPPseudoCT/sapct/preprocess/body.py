"""The body contour: an active contour on the in-phase MR, with all that it encloses."""

import numpy as np
from scipy import ndimage

from sapct.errors import InputError
from sapct.image import Array, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import IN_PLANE, components, dilate
from sapct.preprocess.signal import soft_tissue_level
from sapct.settings.sections import Body

_SMALLEST_PART = 0.01  # of the largest; an arm that is not joined to the trunk in view is larger
_SEAL_MM = 5.0
_OPEN_POCKET = 0.5  # opening onto outside air, over largest cross-section
_TRUNK_MM2 = 40_000.0


def segment_body(mr: Image, settings: Body) -> Image:
    """Segment the body in an MR by a region-based active contour (Esedoglu and Tsai 2006), and fill its cavities.

    Args:
        mr: The MR, as `preprocess` returns it.
        settings: The `body` section of the settings.

    Returns:
        A mask on the MR's grid, with the lungs and gas.

    Raises:
        InputError: Nothing in the MR stands out from the background.

    Example:
        >>> library = sapct.Library("library")
        >>> mr = library.image(library.entry("phantom-1"), "mr")
        >>> body = segment_body(mr, sapct.Settings().body)
        >>> print(body.array[10, 25, 32], body.array[10, 0, 0])
        True False
    """
    voxel = mr.grid.voxel_mm
    skin = settings.threshold * soft_tissue_level(mr.array)
    force = np.clip(mr.array / skin - 1, -1, 1)
    tissue = _evolve(force, settings.smoothing_mm / voxel, settings.iterations)
    # Sealed first, or air would run through the ear into the equally dark skull.
    air = _outside_air(dilate(tissue, _SEAL_MM, voxel))
    labels, sizes = components(tissue | ~dilate(air, _SEAL_MM + voxel.max(), voxel))
    if not sizes.any():
        raise InputError("the MR shows no body: nothing in it stands out from the background")
    return mr.like((sizes > _SMALLEST_PART * sizes.max())[labels])


def _evolve(force: Array, sigma: Array, iterations: int) -> Array:
    """A region-based active contour by threshold dynamics (Esedoglu and Tsai 2006).

    Blurring and cutting at one half moves the contour by its curvature; the force pushes it out over tissue and in
    over air.
    """
    inside = force > 0
    for _ in range(iterations):
        moved = blur(inside, sigma) + 0.4 * force > 0.5
        if np.array_equal(moved, inside):
            break
        inside = moved
    return inside


def _outside_air(tissue: Array) -> Array:
    """Which dark voxels are around the body rather than in it.

    In three dimensions the airways join the lungs to the room, and the image's edge can cut a lung or a bone open.
    So air is certain only where, in its axial slice, it lies across a corner of the image. A pocket that is closed in
    its slice, such as between an arm and the chest, is air too if it opens widely onto that air above or below.
    """
    dark = ~tissue
    labels, sizes = components(dark, IN_PLANE)
    at_side, at_front_or_back = np.zeros((2, len(sizes)), bool)
    at_side[labels[:, :, [0, -1]]] = True
    at_front_or_back[labels[:, [0, -1]]] = True
    air = (at_side & at_front_or_back)[labels] & dark

    pockets, _ = components(dark & ~air)
    count = pockets.max() + 1
    opening = np.bincount(np.concatenate([pockets[1:][air[:-1]], pockets[:-1][air[1:]]]), minlength=count)
    for label, box in enumerate(ndimage.find_objects(pockets), 1):
        if opening[label]:
            pocket = pockets[box] == label
            if opening[label] >= _OPEN_POCKET * pocket.sum((1, 2)).max():
                air[box] |= pocket
    return air


def shows_trunk(body: Image) -> bool:
    """Whether its largest cross-section is more than a limb's, or a hip's that was cropped."""
    return bool(body.array.sum((1, 2)).max() * np.prod(body.grid.spacing[:2]) > _TRUNK_MM2)
