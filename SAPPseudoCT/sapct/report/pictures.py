"""PNG pictures in radiological orientation and true aspect, of images on a grid along the patient's axes."""

from __future__ import annotations

import colorsys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sapct.findings import Point
from sapct.image import AIR_HU, Image
from sapct.report.planes import CORONAL, SAGITTAL, THREE_PLANES, middle, through
from sapct.report.sheet import Sheet

Window = tuple[float, float]

ORANGE, BLUE, GREEN = "#ff9d1e", "#3cb4ff", "#46dc8c"
BONE_HU = 200.0
SKIN_HU = -400.0
CLOSE_UP_MM = 200.0
LONGEST_NAME = 24


@dataclass(frozen=True)
class Outline:
    """The line where an image crosses `level`; by default, the edge of a mask."""

    name: str
    image: Image
    colour: str
    level: float = 0.5


def grey_picture(
    image: Image,
    unit: str,
    window: Window | None = None,
    *,
    at: Point | None = None,
    outlines: Sequence[Outline] = (),
) -> bytes:
    """Three planes through `at`, or through the middle of whatever is brighter than the image's mean."""
    at = at or middle(image.like(image.array > image.array.mean()))
    sheet = Sheet(image.grid, THREE_PLANES, bar=True, legend=[(line.name, line.colour) for line in outlines])
    sheet.colour_bar(_draw(sheet, image, window or mr_window(image), at, outlines), unit)
    return sheet.png()


def close_up(image: Image, window: Window, at: Point) -> bytes:
    """A small picture of the surroundings of a position, which is ringed."""
    box = np.add.outer(at, (-CLOSE_UP_MM / 2, CLOSE_UP_MM / 2))
    sheet = Sheet(image.grid, THREE_PLANES, box=box, size=(660, 180))
    _draw(sheet, image, window, at)
    sheet.ring(at, ORANGE)
    return sheet.png()


def label_picture(labels: Image, names: Sequence[str], *, at: Point | None = None) -> bytes:
    """Label k, which is `names[k - 1]`, in `label_colour(k)`; 0 is black."""
    from matplotlib.colors import to_rgba_array

    at = at or middle(labels.like(labels.array > 0))
    legend = [(f"{k}: {_shortened(name)}", label_colour(k)) for k, name in enumerate(names, 1)]
    palette = to_rgba_array(["black", *(colour for _, colour in legend)])
    sheet = Sheet(labels.grid, THREE_PLANES, legend=legend)
    for view in THREE_PLANES:
        sheet.show(view, palette[view.cut(labels, at).astype(int)], interpolation="nearest")
    with warnings.catch_warnings():
        # A name in a script that the font lacks is still identified by its number.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return sheet.png()


def projection_picture(mask: Image) -> bytes:
    """The thickness of a mask seen from the front and from the side, like a radiograph."""
    thickness = {view: mask.array.sum(2 - view.normal) * mask.grid.spacing[view.normal] for view in (CORONAL, SAGITTAL)}
    front = thickness[CORONAL]
    brightest = np.percentile(front[front > 0], 99) if front.any() else 1
    sheet = Sheet(mask.grid, list(thickness), bar=True)
    for view, values in thickness.items():
        shown = sheet.show(view, values, cmap="gray", vmin=0, vmax=brightest, interpolation="bilinear")
    sheet.colour_bar(shown, "mm")
    return sheet.png()


def alignment_picture(mr: Image, ct: Image) -> bytes:
    """The CT's bone and skin contours on the MR, in planes through bone. It carries no patient identifier."""
    ct = ct.resampled(mr.grid, AIR_HU)
    outlines = [Outline("CT bone", ct, ORANGE, BONE_HU), Outline("CT skin and air", ct, BLUE, SKIN_HU)]
    sheet = Sheet(mr.grid, THREE_PLANES, size=(1200, 800), legend=[(line.name, line.colour) for line in outlines])
    _draw(sheet, mr, mr_window(mr), through(ct.like(ct.array > BONE_HU)), outlines)
    return sheet.png()


def mr_window(image: Image) -> Window:
    """From the darkest value to nearly the brightest of the tissue, however much air surrounds it."""
    sample = image.array[::2, ::2, ::2]
    low = float(sample.min())
    tissue = sample[sample > sample.mean()]
    return low, float(np.percentile(tissue, 99)) if tissue.size else low + 1


def label_colour(label: int) -> str:
    """Hues a golden angle apart at three brightnesses, so that any number of labels stay as distinct as they can."""
    saturation, value = [(0.75, 0.95), (0.45, 1.0), (0.85, 0.68)][(label - 1) % 3]
    return "#" + bytes(round(255 * c) for c in colorsys.hsv_to_rgb(0.381966 * label % 1, saturation, value)).hex()


def _draw(sheet: Sheet, image: Image, window: Window, at: Point, outlines: Sequence[Outline] = ()) -> object:
    low, high = window
    for view in THREE_PLANES:
        shown = sheet.show(view, view.cut(image, at), cmap="gray", vmin=low, vmax=high, interpolation="bilinear")
        for line in outlines:
            sheet.outline(view, view.cut(line.image, at), line.level, line.colour)
    return shown


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    # Both ends are kept: names in one library tend to differ only in their last characters.
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
