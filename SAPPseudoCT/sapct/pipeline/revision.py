"""A finished run with a user's corrections and decision, written as a results folder of its own."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sapct.files.origin import RESULT_DIXON, RESULT_MR, RUN_RECORD
from sapct.image import Image
from sapct.manual import Tissues
from sapct.pipeline.by_hand import with_corrections
from sapct.pipeline.result import FILES, Images, from_pseudo_ct, on_grid, write_record, write_result
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.storage.results import results_folder


def revise(
    record: Mapping[str, Any], images: Images, mr: Image, dixon: Image | None, out: Path, *, overwrite: bool
) -> None:
    """`images` are the run's own, and may have `corrections`. `record` may have a `review`. No stage is run again."""
    settings, record, images = Settings().changed(record["settings"]), dict(record), dict(images)
    if "pseudo_ct" in images:
        images |= from_pseudo_ct(images["pseudo_ct"], settings)
    grid = images["bone"].grid
    images = {name: image.resampled(grid, labels=image.array.dtype != bool) for name, image in images.items()}
    if corrections := images.pop("corrections", None):
        tissues = Tissues(mr, dixon, settings.bone.threshold_hu, record.get("lung_mean_hu"))
        images, rows, findings = with_corrections(images, corrections, tissues, settings)
        record["corrections"] = [*record.get("corrections", ()), *rows]
        record["findings"] = [*record["findings"], *map(asdict, findings)]
    kept = {RESULT_MR: mr.rounded()} | ({RESULT_DIXON: dixon.rounded()} if dixon else {})
    with results_folder(out, RUN_RECORD, FILES, digest(record, images), overwrite) as folder:
        write_result(folder, record, lambda: images, lambda: on_grid(images, mr.grid, settings) | {"mr": mr}, kept)
        write_record(folder, record)
