"""From a patient's MR to the files of a pseudo-CT."""

import importlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from sapct.attenuation import hu_to_mu, rescaled
from sapct.files.images import write_image
from sapct.files.origin import REJECTED, RESULT_DIXON, RESULT_IMAGES, RESULT_MR, RUN_RECORD, has_failed
from sapct.findings import Finding
from sapct.header import STANDARD_KVP
from sapct.image import AIR_HU, Grid, Image
from sapct.library.manifest import Entry
from sapct.library.optional import open_library
from sapct.library.storage import Library
from sapct.numerics.parallel import each, together
from sapct.numerics.resampling import onto
from sapct.pipeline.atlases import AtlasSet
from sapct.pipeline.earlier_ct import EarlierCt
from sapct.pipeline.graph import GRAPH
from sapct.pipeline.patient import Patient
from sapct.pipeline.prediction import Prediction
from sapct.pipeline.runner import StageRunner
from sapct.pipeline.target import Target
from sapct.preprocess.lungs import volume_ml
from sapct.preprocess.scan import Scan
from sapct.progress import Progress, silent
from sapct.quality.estimate import checked
from sapct.quality.verdict import verdict_of
from sapct.registration import require_engine
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.storage.results import results_folder
from sapct.storage.stage_cache import StageCache
from sapct.synthesis.inputs import Estimate
from sapct.synthesis.methods import check_library, default_method, method_named
from sapct.synthesis.tissue_classes import fat_water_hu
from sapct.version import __version__, code_hash

RECORD, REPORT = RUN_RECORD, "report.html"
_OWN = "This patient is the library's atlas {}, so the result flatters the method; exclude that atlas."
_TRAINED_ON = (
    "The library's network was trained on this patient, so the result flatters the method. "
    "`sapct compare --cases` trains one without them."
)
_IMAGES = [f"{name}.nii.gz" for name in RESULT_IMAGES]
_FILES = (REPORT, RESULT_MR, RESULT_DIXON, *_IMAGES, *(f"{REJECTED}/{name}" for name in _IMAGES))


def run(
    patient: Patient,
    library: Library | Path | str | None,
    out: Path | str,
    *,
    method: str | None = None,
    settings: Settings | None = None,
    exclude: Iterable[str] = (),
    label: str | None = None,
    stages: Path | str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Make a patient's pseudo-CT (HU), μ-map (cm⁻¹), masks and report. The images are on the grid of the MR.

    Args:
        patient: The patient's images.
        library: The atlas library, or its folder; None for a method that needs none, such as `dixon`.
        out: The folder for the results.
        method: A name in `sapct.synthesis.methods.METHODS`. A bone-only method writes no pseudo-CT or μ-map.
            By default `sap-plus`; or `dixon`, for a patient with an `earlier_ct` and no library.
        settings: The settings. `alignment` and `learning` are always the library's.
        exclude: The ids or aliases of atlases not to use.
        label: What the report and the record call the patient, in place of their ID, study date and file names.
        stages: The folder in which stage results are cached; by default `out/stages`.
        overwrite: Whether to replace the results of a different run, or edited ones.
        progress: Called with a stage's name, the steps done and their total.

    Returns:
        The content of `run.json`. Read its `verdict` before using the result: if `verdict["overall"]` is `"fail"`,
        the images are in `out/rejected`.

    Raises:
        InputError: An image, the library or a name is not valid; the method needs a library and has none; no atlas
            can be registered to the MR; the earlier CT is another person's; or `out` holds other results or is being
            written by another process.

    Example:
        >>> record = sapct.run(sapct.Patient.read("patient/mr.nii.gz"), "library", "result")
        >>> record["method"], [sapct.Library("library").entry(alias).id for alias in record["atlases"]]
        ('sap-plus', ['phantom-1', 'phantom-2', 'phantom-3'])
        >>> pseudo_ct = sapct.read_ct("result/pseudo_ct.nii.gz")
    """
    method = method or default_method(library=bool(library), earlier_ct=bool(patient.earlier_ct))
    out, settings, chosen, whose = Path(out), settings or Settings(), method_named(method), patient.identity(label)
    check_library(chosen, given=bool(library))
    atlases = open_library(library, settings.attenuation.kvp)
    if GRAPH["register"].runs_for(chosen):
        require_engine(settings.registration)
    settings = replace(settings, alignment=atlases.settings.alignment, learning=atlases.settings.learning)
    entries = atlases.entries([exclude] if isinstance(exclude, str) else exclude)
    contents = list(each(atlases.content_hash, entries))
    given = patient.hashes, patient.earlier_ct and patient.earlier_ct.kvp
    fingerprint = digest(code_hash(), method, settings, given, whose, contents, atlases.model_hash(method))
    sources = [file for role in patient.hashes for file in patient.files(role)]
    with results_folder(out, RECORD, _FILES, fingerprint, overwrite, sources) as folder:
        steps = StageRunner(StageCache(Path(stages) if stages else out / "stages"), progress)
        target = Target(patient, settings, steps)

        def meanwhile() -> None:
            """Prepare the intensity scale and import the report code while the masks are found on one core."""
            if entries and GRAPH["landmarks"].runs_for(chosen):
                _ = AtlasSet(atlases, entries, settings, steps).intensity_scale
            importlib.import_module("sapct.report.run_report")

        (scan, found), _ = together(partial(attrgetter("scan", "findings"), target), meanwhile)
        grid, inputs = target.result_grid, patient.record()
        if label:
            inputs = {role: one | {"name": role} for role, one in inputs.items()}
        findings = [*_seen_before(patient.mr_sha256, atlases, entries, method), *found]
        earlier = EarlierCt(patient.earlier_ct, target) if patient.earlier_ct else None
        del patient, target  # four channels at full size are a gigabyte
        prediction = Prediction(scan, atlases, entries, atlases.on_scale(settings), steps)
        labels, of_ct = {"asm": scan.mr.like(prediction.asm(chosen))}, dict[str, Any]()
        estimate = checked(prediction.estimate(chosen), prediction.inputs(chosen), chosen)
        if not chosen.bone_only:
            estimate = replace(estimate, values=rescaled(estimate.values, atlases.kvp, settings.attenuation.kvp))
        if earlier:
            estimate, labels["sources"], of_ct["earlier_ct"] = earlier.merged(estimate)
        findings += estimate.findings
        record: dict[str, Any] = {
            "verdict": verdict_of(findings),
            "patient": whose,
            "version": __version__,
            "fingerprint": fingerprint,
            "method": method,
            "settings": settings.as_dict(),
            "inputs": inputs,
            "atlases": list(prediction.inputs(chosen).atlas_ids),
            "atlases_of_unknown_kvp": sum(not e.kvp for e in entries) * GRAPH["register"].runs_for(chosen),
            **of_ct,
            "lung_volume_ml": round(volume_ml(scan.lungs), 1),
            "findings": [asdict(finding) for finding in findings],
            "stages": steps.times,
        }

        def write_images() -> None:
            images = result_images(scan, estimate, labels, grid, settings)
            home, failed = image_folder(folder, record), has_failed(record)
            list(each(lambda name: write_image(images[name].marked(failed), home / f"{name}.nii.gz"), images))
            write_image(scan.mr.rounded(), folder / RESULT_MR)
            write_image(scan.mr.like(fat_water_hu(scan, STANDARD_KVP)).rounded(), folder / RESULT_DIXON)

        def write_report() -> None:
            from sapct.report.run_report import run_report  # matplotlib is slow to import

            upright = result_images(scan, estimate, labels, scan.mr.grid, settings)
            (folder / REPORT).write_text(
                run_report(record, {"mr": scan.mr, **scan.sequences, **upright}), encoding="utf-8"
            )

        with steps.timed("write"):
            together(write_images, write_report)
        (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return record


def _seen_before(mr_sha256: str, library: Library, entries: Sequence[Entry], method: str) -> list[Finding]:
    if own := [entry.alias for entry in entries if entry.mr_sha256 == mr_sha256]:
        return [Finding("target-in-library", _OWN.format(own[0]))]
    is_trained_on = mr_sha256 in library.read_model(method).get("patients", ())
    return [Finding("target-in-training", _TRAINED_ON)] if is_trained_on else []


def image_folder(out: Path, record: dict[str, Any]) -> Path:
    """Where a run's images are. Those of a failed run lie apart, so that no script takes them for a result."""
    return out / REJECTED if has_failed(record) else out


def result_images(
    scan: Scan, estimate: Estimate, labels: Mapping[str, Image], grid: Grid, settings: Settings
) -> dict[str, Image]:
    """The results on `grid`. Bone and μ come from the pseudo-CT as it is written, so the files agree exactly."""

    def mask(image: Image) -> Image:
        return Image(onto(image, grid).array >= 0.5, grid)

    def from_values() -> dict[str, Image]:
        if estimate.values.dtype == bool:
            return {"bone": mask(scan.mr.like(estimate.values))}
        hu = onto(scan.mr.like(estimate.values), grid, AIR_HU).rounded()
        # Looked up for each 16-bit value, since at full size every temporary array is hundreds of megabytes.
        mu = hu_to_mu(np.arange(2**16).astype(np.int16), settings.attenuation.kvp)[hu.array.view(np.uint16)]
        return {"pseudo_ct": hu, "mumap": hu.like(mu), "bone": hu.like(hu.array >= settings.bone.threshold_hu)}

    def others() -> dict[str, Image]:
        images = {"body": mask(scan.body), "lungs": mask(scan.lungs)}
        images |= {name: image.resampled(grid, labels=True) for name, image in labels.items()}
        if estimate.uncertainty is not None:
            images["uncertainty"] = onto(scan.mr.like(estimate.uncertainty), grid).rounded()
        return images

    first, second = together(from_values, others)
    return first | second
