"""A run's images, and the folder that holds them with the report and the record."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sapct.attenuation import hu_to_mu
from sapct.files.images import write_image
from sapct.files.origin import REJECTED, RESULT_DIXON, RESULT_IMAGES, RESULT_MR, RUN_RECORD, has_failed, image_folder
from sapct.image import AIR_HU, Grid, Image
from sapct.numerics.parallel import each, together
from sapct.numerics.resampling import by_slabs, nearest
from sapct.preprocess.scan import Scan
from sapct.settings import Settings
from sapct.synthesis.inputs import Estimate

REPORT = "report.html"
_IMAGES = [f"{name}.nii.gz" for name in RESULT_IMAGES]
FILES = (REPORT, RESULT_MR, RESULT_DIXON, *_IMAGES, *(f"{REJECTED}/{name}" for name in _IMAGES))

Images = dict[str, Image]


def result_images(
    scan: Scan, estimate: Estimate, labels: Mapping[str, Image], grid: Grid, settings: Settings
) -> Images:
    """The results on `grid`."""

    def from_values() -> Images:
        if estimate.values.dtype == bool:
            return {"bone": _mask(scan.mr.like(estimate.values), grid)}
        return from_pseudo_ct(_rounded(scan.mr.like(estimate.values), grid, AIR_HU), settings)

    def others() -> Images:
        images = {"body": _mask(scan.body, grid), "lungs": _mask(scan.lungs, grid)}
        images |= {name: nearest(image, grid) for name, image in labels.items()}
        if estimate.uncertainty is not None:
            images["uncertainty"] = _rounded(scan.mr.like(estimate.uncertainty), grid)
        return images

    first, second = together(from_values, others)
    return first | second


def from_pseudo_ct(hu: Image, settings: Settings) -> Images:
    """Bone and μ come from the 16-bit pseudo-CT as it is written, so the files agree exactly."""
    mu = hu_to_mu(hu.array, settings.attenuation.kvp)
    return {"pseudo_ct": hu, "mumap": hu.like(mu), "bone": hu.like(hu.array >= settings.bone.threshold_hu)}


def on_grid(images: Images, grid: Grid, settings: Settings) -> Images:
    """Finished results on another grid."""
    if grid.matches(images["bone"].grid):
        return images
    hu = images.get("pseudo_ct")
    moved = from_pseudo_ct(_rounded(hu, grid, AIR_HU), settings) if hu else {}
    for name in images.keys() - moved.keys():
        image = images[name]
        moved[name] = _mask(image, grid) if image.array.dtype == bool else nearest(image, grid)
    return moved


def write_result(
    folder: Path, record: Mapping[str, Any], images: Callable[[], Images], pictured: Callable[[], Images], kept: Images
) -> None:
    """All but the record. `pictured` gives the report its images, with the MR; `kept` is by file name."""

    def write_images() -> None:
        home, failed, named = image_folder(folder, record), has_failed(record), images()
        files = {home / f"{name}.nii.gz": image.marked(failed) for name, image in named.items()}
        files |= {folder / name: image for name, image in kept.items()}
        list(each(lambda path: write_image(files[path], path), files))

    def write_report() -> None:
        from sapct.report.run_report import run_report  # matplotlib is slow to import

        (folder / REPORT).write_text(run_report(record, pictured()), encoding="utf-8")

    together(write_images, write_report)


def write_record(folder: Path, record: Mapping[str, Any]) -> None:
    (folder / RUN_RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def _mask(image: Image, grid: Grid) -> Image:
    return by_slabs(image, grid, lambda slab: slab.array >= 0.5)


def _rounded(image: Image, grid: Grid, outside: float = 0.0) -> Image:
    return by_slabs(image, grid, lambda slab: slab.rounded().array, outside)
