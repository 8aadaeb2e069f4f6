"""An average atlas with the library's mean shape (Guimond et al. 2000)."""

from collections.abc import Callable, Sequence

import numpy as np

from sapct.image import AIR_HU, Grid, Image
from sapct.library.atlas import Atlas
from sapct.preprocess.scan import Scan
from sapct.registration.warp import Warp
from sapct.synthesis.voting import weighted_mean
from sapct.synthesis.warped import warp_atlas

TEMPLATE_ID = "average atlas"
_MARGIN_MM = 30.0
_FIELD_MM = 6.0


def average_atlas(hub: Grid, warps: Sequence[Warp], atlas: Callable[[int], Atlas]) -> Atlas:
    """From the warps that lay each atlas on one of them, the hub (whose own warp is zero).

    Undoing the mean of those warps takes the hub's shape out of the result.
    """
    grid = Grid.centred(np.array(hub.size) + 2 * np.round(_MARGIN_MM / np.array(hub.spacing)), hub.spacing, hub.centre)
    nodes = grid.no_finer_than(_FIELD_MM)
    mean = sum(warp.on(nodes).array for warp in warps) / np.float32(len(warps))
    # The scanners' origins are no part of shape.
    mean -= mean.mean((1, 2, 3), keepdims=True)
    back = _inverse(Warp(mean, nodes))
    warped = (warp_atlas(atlas(index), warp.after(back), grid) for index, warp in enumerate(warps))
    (mr, ct, lungs), covered = weighted_mean(
        (3, *grid.shape), ((np.stack([one.mr, one.ct, one.lungs]), one.votes) for one in warped)
    )
    body = Image(covered[0], grid)
    scan = Scan(body.like(mr), body, body.like(lungs >= 0.5))
    return Atlas(TEMPLATE_ID, scan, body.like(np.where(body.array, ct, np.float32(AIR_HU))), body)


def _inverse(warp: Warp) -> Warp:
    """Half steps of the fixed-point iteration, which converge even where the warp stretches twofold."""
    back = Warp(-warp.array, warp.grid)
    for _ in range(20):
        back = Warp(back.array - warp.after(back).array / 2, warp.grid)
    return back
