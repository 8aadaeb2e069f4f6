"""The side, the quarter turns and the size in which an atlas is laid on a target. None of them needs interpolation."""

from dataclasses import dataclass

import numpy as np

from sapct.image import Array, Grid, Image
from sapct.storage.stage_cache import storable


@storable
@dataclass(frozen=True)
class Pose:
    """Left and right are exchanged first; then come the turns about the long axis, and the scale, about the origin."""

    mirrored: bool = False
    quarter_turns: int = 0
    scale: float = 1.0

    def voxels(self, array: Array) -> Array:
        """A view of an array [..., y, x] in this pose."""
        return np.rot90(array[..., ::-1] if self.mirrored else array, self.quarter_turns, (-1, -2))

    def grid(self, grid: Grid) -> Grid:
        """Where an upright grid lies in this pose."""
        if self == AS_IT_LIES:
            return grid
        (x, y, z), order = grid.centre, [1, 0, 2] if self.quarter_turns % 2 else [0, 1, 2]
        across = complex(-x if self.mirrored else x, y) * 1j**self.quarter_turns
        centre = self.scale * np.array([across.real, across.imag, z])
        return Grid.centred(np.take(grid.size, order), self.scale * np.take(grid.spacing, order), centre)

    def __call__(self, image: Image) -> Image:
        return Image(np.ascontiguousarray(self.voxels(image.array)), self.grid(image.grid))


AS_IT_LIES = Pose()
