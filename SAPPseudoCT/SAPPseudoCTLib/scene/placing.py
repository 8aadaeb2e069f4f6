"""A mask or a label map on another volume's voxels. Parent transforms play no part."""

import itertools

import numpy as np

from sapct.image import Box, Grid, Image
from SAPPseudoCTLib.scene.voxels import Voxels

_SAME_VOXELS = 1e-4


def asImage(voxels: Voxels) -> Image:
    """The same array as one of the engine's images, but in RAS."""
    steps, origin = voxels.ijkToRas[:3, :3], voxels.ijkToRas[:3, 3]
    spacing = np.linalg.norm(steps, axis=0)
    geometry = (tuple(one.ravel().tolist()) for one in (spacing, origin, steps / spacing))
    return Image(voxels.array, Grid(voxels.array.shape[::-1], *geometry))


def placed(labels: Voxels, onto: Voxels) -> tuple[Box, np.ndarray]:
    """The part of `onto` that the labels reach, and their values there. They must have a rim of zeros."""
    toIndex = np.linalg.solve(onto.ijkToRas, labels.ijkToRas)
    corners = np.array(list(itertools.product(*((0, n - 1) for n in labels.array.shape[::-1]))))
    reached = np.rint(corners @ toIndex[:3, :3].T + toIndex[:3, 3]).astype(int)[:, ::-1]
    starts, stops = (np.clip(end, 0, onto.array.shape) for end in (reached.min(0), reached.max(0) + 1))
    box, shift = tuple(map(slice, starts.tolist(), stops.tolist())), reached[0]
    if np.allclose(toIndex[:3], np.column_stack([np.eye(3), shift[::-1]]), rtol=0, atol=_SAME_VOXELS):
        return box, labels.array[tuple(map(slice, np.maximum(starts - shift, 0), np.maximum(stops - shift, 0)))]
    part = asImage(onto).cropped(box)
    values = asImage(labels).sampled(part.grid, 0) if part.array.size else part.array
    return box, values.astype(labels.array.dtype)


def onGrid(labels: Voxels, onto: Voxels) -> np.ndarray:
    out, (box, values) = np.zeros(onto.array.shape, labels.array.dtype), placed(labels.trimmed(), onto)
    out[box] = values
    return out
