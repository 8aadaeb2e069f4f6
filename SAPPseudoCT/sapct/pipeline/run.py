"""From a patient's MR to the files of a pseudo-CT."""

import gc
import importlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from sapct.attenuation import rescaled
from sapct.files.origin import RESULT_DIXON, RESULT_MR, RUN_RECORD
from sapct.findings import Finding
from sapct.header import STANDARD_KVP
from sapct.image import Grid
from sapct.library.manifest import Entry
from sapct.library.optional import open_library
from sapct.library.storage import Library
from sapct.manual import Tissues
from sapct.numerics.parallel import each, together
from sapct.pipeline.atlases import AtlasSet
from sapct.pipeline.by_hand import with_bone_mask, with_corrections, with_solid
from sapct.pipeline.earlier_ct import EarlierCt
from sapct.pipeline.graph import GRAPH
from sapct.pipeline.patient import Patient
from sapct.pipeline.prediction import Prediction
from sapct.pipeline.result import FILES, Images, on_grid, result_images, write_record, write_result
from sapct.pipeline.runner import StageRunner
from sapct.pipeline.target import Target
from sapct.preprocess.lungs import volume_ml
from sapct.progress import Progress, silent
from sapct.quality.bone_mask import judged_with_mask
from sapct.quality.estimate import checked
from sapct.quality.verdict import verdict_of
from sapct.registration import require_engine
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.storage.results import results_folder
from sapct.storage.stage_cache import StageCache
from sapct.synthesis.methods import check_library, default_method, method_named
from sapct.synthesis.tissue_classes import fat_water_hu
from sapct.version import __version__, code_hash

_OWN = "This patient is the library's atlas {}, so the result flatters the method; exclude that atlas."
_ADDED = "The network has not been trained on {} of the library's atlases; `sapct library train` goes on with them."
_TRAINED_ON = (
    "The library's network was trained on this patient, so the result flatters the method. "
    "`sapct compare --cases` trains one without them."
)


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
    with results_folder(out, RUN_RECORD, FILES, fingerprint, overwrite, sources) as folder:
        steps = StageRunner(StageCache(Path(stages) if stages else out / "stages"), progress)
        target = Target(patient, settings, steps)

        def meanwhile(atlases: Library) -> None:
            """Prepare the intensity scale and import the report code while the masks are found on one core."""
            if entries and GRAPH["landmarks"].runs_for(chosen):
                _ = AtlasSet(atlases, entries, settings, steps).intensity_scale
            importlib.import_module("sapct.report.run_report")

        (scan, found), _ = together(partial(attrgetter("scan", "findings"), target), partial(meanwhile, atlases))
        grid, inputs = target.result_grid, patient.record()
        if label:
            inputs = {role: one | {"name": role} for role, one in inputs.items()}
        known = set(atlases.read_model(method).get("patients", ()))
        findings = [*_seen_before(patient.mr_sha256, entries, known), *_added_since(atlases.entries(), known), *found]
        earlier = EarlierCt(patient.earlier_ct, target) if patient.earlier_ct else None
        erased, bone_mask, corrections = target.erased_lung, patient.bone_mask, patient.corrections
        del patient, target  # four channels at full size are a gigabyte
        prediction = Prediction(scan, atlases, entries, atlases.on_scale(settings), steps)
        labels, more = {"asm": scan.mr.like(prediction.asm(chosen))}, dict[str, Any]()
        estimate = checked(prediction.estimate(chosen), prediction.inputs(chosen), chosen)
        if not chosen.bone_only:
            estimate = replace(estimate, values=rescaled(estimate.values, atlases.kvp, settings.attenuation.kvp))
        if earlier:
            estimate, labels["sources"], more["earlier_ct"] = earlier.merged(estimate)
        if erased and not chosen.bone_only:
            estimate = replace(estimate, values=with_solid(estimate.values, erased))
        findings += estimate.findings
        used = list(prediction.inputs(chosen).atlas_ids)
        del prediction, atlases  # the fusion and the network's opinion; the full-size results need their room
        gc.collect()
        lungs, mr = scan.lungs.array, scan.mr.rounded()
        lung_hu = round(float(estimate.values[lungs].mean())) if lungs.any() and not chosen.bone_only else None
        dixon = scan.mr.like(fat_water_hu(scan, STANDARD_KVP)).rounded()
        on: Callable[[Grid], Images] = partial(result_images, scan, estimate, labels, settings=settings)
        if bone_mask or corrections:
            images, tissues = on(grid), Tissues(mr, dixon, settings.bone.threshold_hu, lung_hu)
            if bone_mask:
                own = scan.mr.like(estimate.bone(tissues.bone_hu))
                findings = judged_with_mask(findings, bone_mask, own, scan.body, scan.lungs)
                images = with_bone_mask(images, bone_mask, tissues, settings)
            if corrections:
                images, more["corrections"], notes = with_corrections(images, corrections, tissues, settings)
                findings += notes
            on = partial(on_grid, images, settings=settings)
        record: dict[str, Any] = {
            "verdict": verdict_of(findings),
            "patient": whose,
            "version": __version__,
            "fingerprint": fingerprint,
            "method": method,
            "settings": settings.as_dict(),
            "inputs": inputs,
            "atlases": used,
            "atlases_of_unknown_kvp": sum(not e.kvp for e in entries) * GRAPH["register"].runs_for(chosen),
            **more,
            "lung_volume_ml": round(volume_ml(scan.lungs), 1),
            "lung_mean_hu": lung_hu,
            "findings": [asdict(finding) for finding in findings],
            "stages": steps.times,
        }
        with steps.timed("write"):
            pictured = {"mr": scan.mr, **scan.sequences}
            kept = {RESULT_MR: mr, RESULT_DIXON: dixon}
            write_result(folder, record, partial(on, grid), lambda: on(scan.mr.grid) | pictured, kept)
        write_record(folder, record)
    return record


def _seen_before(mr_sha256: str, entries: Sequence[Entry], known: set[str]) -> list[Finding]:
    if own := [entry.alias for entry in entries if entry.mr_sha256 == mr_sha256]:
        return [Finding("target-in-library", _OWN.format(own[0]))]
    return [Finding("target-in-training", _TRAINED_ON)] if mr_sha256 in known else []


def _added_since(entries: Sequence[Entry], known: set[str]) -> list[Finding]:
    """`known` are the patients whom the network was trained on."""
    count = sum(entry.mr_sha256 not in known for entry in entries)
    return [Finding("added-since-training", _ADDED.format(count))] if known and count else []
