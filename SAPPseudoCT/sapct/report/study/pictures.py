"""One patient's bone by every method (comparison paper, Figs. 2 and 3), and one method's in several patients."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sapct.files.images import read_image
from sapct.image import Array
from sapct.numerics.masks import bounding_box
from sapct.report.charts import WIDTH, chart, png
from sapct.report.pictures import mr_window
from sapct.report.planes import CORONAL, through
from sapct.report.run_report import CT_WINDOW
from sapct.report.study.tables import number

FARTHEST_MM = 10.0
_MOST_COLUMNS = 6
_TALLEST = 2.5
# By reference + 2 · candidate: neither, missed, false, both; and then whatever is not scored.
_AGREEMENT = np.array([(0, 0, 0), (60, 180, 255), (255, 157, 30), (255, 255, 255), (70, 70, 70)], np.uint8)


class _Coronal:
    """A patient's coronal plane with the most bone, cropped to what is scored."""

    def __init__(self, case: Mapping[str, Any], folder: Path) -> None:
        mr, ct, bone, mask = (read_image(folder / case["images"][name]) for name in ("mr", "ct", "bone", "mask"))
        self._folder, self._at = folder, through(bone.like(bone.array > 0))
        self._box = bounding_box(mask.array > 0, 2)[::2]
        self.mr, self.ct, self.bone, self._scored = (
            CORONAL.cut(one, self._at)[self._box] for one in (mr, ct, bone, mask)
        )
        self.mr_window, self._aspect = mr_window(mr), mr.grid.voxel_mm[0] / mr.grid.voxel_mm[2]
        self.tallness = self._aspect * self.bone.shape[0] / self.bone.shape[1]

    def read(self, path: str) -> Array:
        return CORONAL.cut(read_image(self._folder / path), self._at)[self._box]

    def agreement(self, found: Array) -> Array:
        return _AGREEMENT[np.where(self._scored > 0, (self.bone > 0) + 2 * (found > 0), -1)]

    def show(self, axes: Any, values: Array, window: tuple[float, float] = CT_WINDOW, cmap: Any = "gray") -> Any:
        low, high = window
        axes.set_axis_off()
        style = {"origin": "lower", "aspect": self._aspect, "interpolation": "nearest"}
        return axes.imshow(values, cmap, vmin=low, vmax=high, **style)

    def show_result(self, upper: Any, lower: Any, images: Mapping[str, str]) -> None:
        """A method's pseudo-CT or mask, and how its bone agrees with the CT's."""
        window = CT_WINDOW if "pseudo_ct" in images else (0, 1)
        self.show(upper, self.read(images.get("pseudo_ct", images["bone"])), window)
        self.show(lower, self.agreement(self.read(images["bone"])))


def case_pictures(case: Mapping[str, Any], folder: Path) -> Iterator[bytes]:
    """A column for each method, beside the patient's own images."""
    plane = _Coronal(case, folder)
    from matplotlib import colormaps

    heat = colormaps["turbo"].with_extremes(bad="black")
    results = [(method, result) for method, result in case["methods"].items() if result["images"]]
    columns = math.ceil(len(results) / math.ceil(len(results) / _MOST_COLUMNS))
    for first in range(0, len(results), columns):
        figure, axes = chart(3, columns + 1, 0.6 + 3 * min(plane.tallness * WIDTH / (columns + 1.3), _TALLEST))
        for one in axes.flat:
            one.set_axis_off()
        plane.show(axes[0, 0], plane.ct)
        plane.show(axes[1, 0], plane.agreement(plane.bone))
        plane.show(axes[2, 0], plane.mr, plane.mr_window)
        axes[0, 0].set_title("real CT,\nits bone, MR", fontsize=9)
        for (top, middle, bottom), (method, result) in zip(axes.T[1:], results[first:], strict=False):
            images = result["images"]
            top.set_title(f"{method}\nDice {number(result['scores']['bone']['dice'], 2)}", fontsize=9)
            plane.show_result(top, middle, images)
            errors = plane.read(images["distance_error"]) if "distance_error" in images else FARTHEST_MM
            shown = plane.show(bottom, np.where(plane.bone > 0, errors, np.nan), (0, FARTHEST_MM), heat)
        figure.colorbar(shown, cax=bottom.inset_axes((1.05, 0, 0.06, 1)), label="mm", extend="max")
        yield png(figure)


def range_picture(study: Mapping[str, Any], method: str, folder: Path) -> Any:
    """The method's worst, median and best patient side by side."""
    results = [(number, case, case["methods"][method]) for number, case in enumerate(study["cases"], 1)]
    ranked = sorted((one for one in results if one[2]["images"]), key=lambda one: one[2]["scores"]["bone"]["dice"] or 0)
    if not ranked:
        return None
    places = {(len(ranked) - 1) // 2: "Median"} | ({0: "Worst", len(ranked) - 1: "Best"} if len(ranked) > 1 else {})
    planes = {place: _Coronal(ranked[place][1], folder) for place in sorted(places)}
    tallest = min(max(plane.tallness for plane in planes.values()) * WIDTH / 3, _TALLEST)
    figure, axes = chart(4, len(places), 0.5 + 4 * tallest)
    for column, (place, plane) in zip(axes.T, planes.items(), strict=True):
        patient, _, result = ranked[place]
        plane.show(column[0], plane.mr, plane.mr_window)
        plane.show(column[1], plane.ct)
        plane.show_result(column[2], column[3], result["images"])
        dice = number(result["scores"]["bone"]["dice"], 2)
        column[0].set_title(f"{places[place]}: patient {patient}, Dice {dice}", fontsize=10)
    for one, label in zip(axes[:, 0], ("MR", "CT", method, "Bone"), strict=True):
        one.text(-0.02, 0.5, label, transform=one.transAxes, rotation=90, ha="right", va="center")
    return figure
