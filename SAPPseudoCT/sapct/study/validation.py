"""A library, and other programs' results, against patients who are not in it."""

import re
import shutil
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sapct.errors import InputError
from sapct.files.cases.case import CaseFiles
from sapct.files.cases.folders import find_cases
from sapct.files.identity import check_examination
from sapct.files.sources import files_hash, files_under
from sapct.findings import Finding
from sapct.image import Image
from sapct.library.storage import Library
from sapct.numerics.filters import blur
from sapct.numerics.parallel import each
from sapct.numerics.resampling import onto
from sapct.pet.bias.case import check_names
from sapct.pipeline.building import build_library
from sapct.pipeline.case_atlas import marks_of, read_case
from sapct.progress import Progress, silent
from sapct.settings import Settings
from sapct.storage.hashes import digest, unordered_hash
from sapct.storage.stage_cache import StageCache
from sapct.study.case import IMAGES, remove_other_cases, study_case
from sapct.study.comparison import chosen_methods
from sapct.study.extras import Extras, bic_mac_files, check_lesions, lesions_in, read_rival
from sapct.study.fold import Fold, register_pairs
from sapct.study.output import study_folder, study_record, write_study
from sapct.study.tasks import tasks_on
from sapct.synthesis.methods import METHODS, VALIDATED, Method, Need
from sapct.version import code_hash

_THUMBNAIL_MM, _SAME_SCAN = 6.0, 0.8
_IN_LIBRARY = "{} is the library's atlas {}, so the result would flatter it; take them out of the cases or the library"


def validate(
    cases: Path | str,
    library: Path | str,
    out: Path | str,
    *,
    methods: Iterable[str] = VALIDATED,
    rivals: Mapping[str, Path | str] | None = None,
    hold_out: int | None = None,
    same_patient: bool = False,
    settings: Settings | None = None,
    stages: Path | str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Score a library, with its network as it is, on MR/CT pairs that are not in it. Writes what `compare` writes.

    Args:
        cases: The test patients, as for `build_library`. One with a PET may have `lesions`, a label map or DICOM.
        library: The atlas library's folder.
        out: The folder for `study.json`, the CSV files, the images, `paper/` and `report.html`.
        methods: The names of the methods.
        rivals: Other programs' pseudo-CTs or a scanner's μ-maps, by name: a file or folder within each case's folder.
        hold_out: Test on only this many of the cases, and first build `library` from the others.
        same_patient: Each case's images are of one person, even if their DICOM tags differ.
        settings: The settings of every method. The patients are preprocessed and aligned as the library's were.
        stages: The folder in which stage results are cached; by default `out/stages`.
        scheduler: The address of a Dask scheduler whose workers see the same folders.
        overwrite: Whether to replace other results in `out`.
        progress: Called with a stage's name, the steps done and their total.

    Returns:
        The content of `study.json`.

    Raises:
        InputError: A test patient is in the library or has no MR, an image is unreadable or another patient's, no
            case has a rival's file, a name is not valid, or `out` holds other results.

    Example:
        >>> study = sapct.validate("patient", "library", "study", methods=["dixon", "msp"])
        >>> study["design"], study["summary"]["bone.dice"]["msp"]["n"]
        ('validation', 1)
    """
    out, given, rivals = Path(out).absolute(), settings or Settings(), rivals or {}
    chosen = [*chosen_methods(methods, given), *_rival_methods(rivals)]
    tested, building = _split(find_cases(Path(cases).absolute()), hold_out)
    extras = {case.id: _extras(case, rivals, given) for case in tested}
    for name, file in rivals.items():
        if not any(one.rivals[name].exists() for one in extras.values()):
            raise InputError(f"no case has {file}, the rival {name}; it was looked for in {tested[0].folder}")
    _check_own_folders([case for case in tested if rivals or extras[case.id].vois])
    if building:
        build_library(building, library, settings=given, same_patient=same_patient, progress=progress)
    atlases = Library(Path(library).absolute(), given.attenuation.kvp)
    settings, entries = atlases.on_scale(given), atlases.entries()
    sources = [
        (case.id, {role: files_hash(files_under([path])) for role, path in case.files.items()}) for case in tested
    ]
    aligned = f"aligned-{digest(code_hash(), sources, atlases.manifest.settings, given.attenuation.kvp)[:16]}"
    contents = [atlases.content_hash(entry) for entry in entries], [atlases.model_hash(one.name) for one in chosen]
    fingerprint = digest(
        aligned, contents, settings, [one.name for one in chosen], [one.key for one in extras.values()]
    )

    with tasks_on(scheduler, progress) as tasks, study_folder(out, fingerprint, overwrite) as folder:
        progress("read", 0, len(tested))
        for done, _ in enumerate(each(lambda case: _check(case, extras[case.id], atlases, same_patient), tested), 1):
            progress("read", done, len(tested))
        untrained = atlases.settings.changed({"learning.effort": 0})
        place = out / IMAGES / aligned
        cohort = build_library(
            tested, place, settings=untrained, kvp=given.attenuation.kvp, same_patient=True, progress=progress
        )
        _check_unlike(cohort, atlases)
        cache = StageCache(Path(stages or out / "stages").absolute())
        turns = [Fold(atlases, one, entries, settings, cache, None, cohort, extras[one.id]) for one in cohort.entries()]
        if any(method.needs == Need.ATLASES for method in chosen):
            register_pairs(turns, tasks)
        results = tasks.run("compare", partial(study_case, out=out, methods=chosen, curves=()), turns, len(chosen))
        findings = [
            Finding("pair-left-out", f"{one} is left out: {why}") for one, why in cohort.manifest.left_out.items()
        ]
        record = study_record("validation", results, chosen, atlases, settings, fingerprint, findings)
        write_study(record, folder, out, progress)
        if overwrite:
            remove_other_cases(out, turns)
            for other in (out / IMAGES).iterdir():
                if other != place and re.fullmatch("aligned-[0-9a-f]{16}", other.name):
                    shutil.rmtree(other)
    return record


def _rival_methods(rivals: Mapping[str, Path | str]) -> list[Method]:
    if rivals:
        check_names(list(rivals))
    for name, file in rivals.items():
        if name.casefold() in METHODS:
            raise InputError(f"the rival {name!r} has the name of one of sapct's methods; choose another")
        if Path(file).is_absolute() or ".." in Path(file).parts:
            raise InputError(
                f"the rival {name}={file} must be a name within each case's folder, as in {name}=sct.nii.gz"
            )
    return [Method(name, f"Given as {Path(file).as_posix()}", needs=Need.NOTHING) for name, file in rivals.items()]


def _split(cases: list[CaseFiles], hold_out: int | None) -> tuple[list[CaseFiles], list[CaseFiles]]:
    """The test patients, and those to build the library from. The former are spread evenly over the sorted ids."""
    pairs = [case for case in cases if not case.ct_only]
    if hold_out is None:
        if alone := next((case for case in cases if case.ct_only), None):
            raise InputError(f"the case {alone.id} has no MR, and a test needs one")
        return pairs, []
    if not 0 < hold_out <= min(len(pairs), len(cases) - 1):
        raise InputError(f"{hold_out} cannot be held out of {len(cases)} cases, of which {len(pairs)} have an MR")
    tested = [pairs[(2 * n + 1) * len(pairs) // (2 * hold_out)] for n in range(hold_out)]
    return tested, [case for case in cases if case not in tested]


def _extras(case: CaseFiles, rivals: Mapping[str, Path | str], settings: Settings) -> Extras:
    files = {name: case.folder / file for name, file in rivals.items()}
    vois = lesions_in(case.folder) if "pet" in case.files else None
    return Extras(vois, files, bic_mac_files(case.ct), settings.attenuation.kvp)


def _check_own_folders(cases: list[CaseFiles]) -> None:
    """In a shared folder, one patient's rival or lesions would be taken for another's."""
    owners: dict[Path, str] = {}
    for case in cases:
        if (other := owners.setdefault(case.folder, case.id)) != case.id:
            raise InputError(
                f"{other} and {case.id} share {case.folder}; rivals and lesions need a folder for each case"
            )


def _check(case: CaseFiles, extras: Extras, library: Library, same_patient: bool) -> None:
    """Refuse what can be refused before the long part of the work."""
    patient, ct = read_case(case, same_patient)
    marks = marks_of(patient, ct)[1], unordered_hash(ct.array)
    if own := next((entry for entry in library.entries() if entry.mr_sha256 in marks), None):
        raise InputError(_IN_LIBRARY.format(case.id, own.id))
    headers = {name: one for name, one in (patient.headers if patient else {}).items() if one and one.modality != "PT"}
    for path in filter(Path.exists, extras.rivals.values()):
        header = read_rival(path, extras.assumed_kvp, library.kvp).header
        if not same_patient:
            check_examination(headers | {str(path): header})
    check_lesions(extras, {} if same_patient else headers)


def _check_unlike(cohort: Library, library: Library) -> None:
    """A patient who was converted or cropped anew has another hash, but the same fine detail in the same place."""
    tested = {entry.id: _detail(cohort.image(entry, "mr")) for entry in cohort.entries()}
    for atlas in (entry for entry in library.entries() if not entry.ct_only):
        detail = _detail(library.image(atlas, "mr"))
        for name, own in tested.items():
            shared = detail.field_of_view(own.grid)
            if shared.mean() > 0.1:
                one, other = own.array[shared], detail.resampled(own.grid).array[shared]
                if one @ other > _SAME_SCAN * np.linalg.norm(one) * np.linalg.norm(other):
                    raise InputError(_IN_LIBRARY.format(name, atlas.id))


def _detail(mr: Image) -> Image:
    small = onto(mr, mr.grid.no_finer_than(_THUMBNAIL_MM))
    return small.like(small.array - blur(small.array, _THUMBNAIL_MM / small.grid.voxel_mm))
