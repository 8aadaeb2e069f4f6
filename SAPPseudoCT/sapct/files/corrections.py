"""Reading a label map of corrections."""

from pathlib import Path

import numpy as np

from sapct.errors import InputError
from sapct.files.images import read_image
from sapct.image import Image
from sapct.labels import HU_RANGE, SET_HU, Label


def read_corrections(path: Path | str) -> Image:
    image = read_image(path)
    values = np.unique(image.array[image.array != 0])
    is_hu = (values >= SET_HU + HU_RANGE[0]) & (values <= SET_HU + HU_RANGE[1])
    if (wrong := values[(values % 1 > 0) | ~(is_hu | np.isin(values, list(Label)))]).size:
        raise InputError(
            f"{path} is no label map of corrections: it holds {wrong[-1]:g}, "
            f"where each voxel must be 0 to {max(Label)}, or {SET_HU} plus the HU to set"
        )
    return image.like(image.array.astype(np.int16))
