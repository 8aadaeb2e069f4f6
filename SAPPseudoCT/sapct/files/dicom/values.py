"""From a slice's stored pixels to its values: the rescale, Philips' scale slope and padding."""

import math

import numpy as np

from sapct.files.dicom.channels import is_mumap
from sapct.files.dicom.private import PHILIPS_SCALE_SLOPE
from sapct.files.dicom.slices import Slice
from sapct.files.plausibility import LOWEST_HU
from sapct.image import AIR_HU, Array


def values_of(item: Slice) -> Array:
    stored, slope = item.stored(), float(item.get("RescaleSlope", 1))
    values = stored * slope + float(item.get("RescaleIntercept", 0))
    if item.get("Modality") == "MR" and not is_mumap(item):
        # Philips fits each image to the display's range. Only with this undone do water and fat add up.
        scale = item.private(PHILIPS_SCALE_SLOPE)
        if isinstance(scale, float) and 0 < slope * scale < math.inf:
            values /= slope * scale
    padded = _padded(item, stored)
    if padded is not None:
        lowest, air = (LOWEST_HU, AIR_HU) if item.get("Modality") == "CT" else (0, 0)
        if (values[padded] > air).any():
            padded = _reaching_the_border(padded)  # tissue can have this value too
        values[padded] = np.where((values[padded] < lowest) | (values[padded] > air), air, values[padded])
    return values


def _padded(item: Slice, stored: Array) -> Array | None:
    """Which pixels have the Pixel Padding Value, or lie in its range."""
    first = item.get("PixelPaddingValue")
    last = item.get("PixelPaddingRangeLimit", first)
    if not (isinstance(first, int) and isinstance(last, int)):
        return None
    # The tag is often written as unsigned for signed pixels, or the reverse.
    low, high = np.sort(np.array([first, last]).astype(np.int16 if stored.dtype.kind == "i" else np.uint16))
    return (stored >= low) & (stored <= high)


def _reaching_the_border(mask: Array) -> Array:
    from scipy.ndimage import binary_propagation  # slow to import, and seldom needed

    return binary_propagation(np.zeros_like(mask), mask=mask, border_value=1)
