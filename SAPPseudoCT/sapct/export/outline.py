"""Whether a result, and the series that lends it a patient, show one body. Tags cannot always tell."""

import numpy as np

from sapct.errors import InputError
from sapct.image import Image
from sapct.numerics.masks import dilate
from sapct.numerics.resampling import averaged

_VOXEL_MM = 5.0
_MARGIN_MM = 10.0
_TISSUE = 0.35  # of the bright values


def check_within(image: Image, body: Image, name: object, body_name: object, most_outside: float) -> None:
    """Raise `InputError` if more than this share of the tissue in an MR or a μ-map lies outside `body`."""
    grid = image.grid.with_spacing(np.maximum(image.grid.spacing, _VOXEL_MM))
    values = averaged(image, grid).array
    tissue = (values > _TISSUE * np.quantile(values, 0.99)) & body.field_of_view(grid)
    near = dilate(averaged(body, grid).array > 0.1, _MARGIN_MM, grid.voxel_mm)
    if tissue.any() and (outside := 1 - near[tissue].mean()) > most_outside:
        raise InputError(
            f"{outside:.0%} of the tissue in {name} lies outside the body in {body_name}; "
            "they are not of one examination"
        )
