"""One patient's bone by every method, with its distance error (comparison paper, Figs. 2 and 3)."""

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


def case_pictures(case: Mapping[str, Any], folder: Path) -> Iterator[bytes]:
    """A column for each method, beside the patient's own images, in the coronal plane with the most bone."""
    mr, ct, bone, mask = (read_image(folder / case["images"][name]) for name in ("mr", "ct", "bone", "mask"))
    at = through(bone.like(bone.array > 0))
    depth, _, width = bounding_box(mask.array > 0, 2)

    def plane(path: str) -> Array:
        return CORONAL.cut(read_image(folder / path), at)[depth, width]

    own_mr, own_ct, truth, scored = (CORONAL.cut(image, at)[depth, width] for image in (mr, ct, bone, mask))
    aspect = mr.grid.voxel_mm[0] / mr.grid.voxel_mm[2]
    tallness = aspect * truth.shape[0] / truth.shape[1]

    def show(axes: Any, values: Array, window: tuple[float, float] = CT_WINDOW, cmap: Any = "gray") -> Any:
        low, high = window
        return axes.imshow(values, cmap, vmin=low, vmax=high, origin="lower", aspect=aspect, interpolation="nearest")

    def agreement(found: Array) -> Array:
        return _AGREEMENT[np.where(scored > 0, (truth > 0) + 2 * (found > 0), -1)]

    from matplotlib import colormaps

    heat = colormaps["turbo"].with_extremes(bad="black")
    results = [(method, result) for method, result in case["methods"].items() if result["images"]]
    columns = math.ceil(len(results) / math.ceil(len(results) / _MOST_COLUMNS))
    for first in range(0, len(results), columns):
        figure, axes = chart(3, columns + 1, 0.6 + 3 * min(tallness * WIDTH / (columns + 1.3), _TALLEST))
        for one in axes.flat:
            one.set_axis_off()
        show(axes[0, 0], own_ct)
        show(axes[1, 0], agreement(truth))
        show(axes[2, 0], own_mr, mr_window(mr))
        axes[0, 0].set_title("real CT,\nits bone, MR", fontsize=9)
        for (top, middle, bottom), (method, result) in zip(axes.T[1:], results[first:], strict=False):
            images = result["images"]
            top.set_title(f"{method}\nDice {number(result['scores']['bone']['dice'], 2)}", fontsize=9)
            show(top, plane(images.get("pseudo_ct", images["bone"])), CT_WINDOW if "pseudo_ct" in images else (0, 1))
            show(middle, agreement(plane(images["bone"])))
            errors = plane(images["distance_error"]) if "distance_error" in images else FARTHEST_MM
            shown = show(bottom, np.where(truth > 0, errors, np.nan), (0, FARTHEST_MM), heat)
        figure.colorbar(shown, cax=bottom.inset_axes((1.05, 0, 0.06, 1)), label="mm", extend="max")
        yield png(figure)
