"""Making atlases of MR/CT pairs and of CTs alone, and putting them into a library."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sapct.attenuation import check_kvp
from sapct.errors import InputError, RegistrationError
from sapct.files.cases.case import CaseFiles
from sapct.files.cases.folders import find_cases
from sapct.files.limits import check_atlas_count
from sapct.header import STANDARD_KVP
from sapct.image import Image
from sapct.library.manifest import ATLASES, MANIFEST, MODELS, Entry, Manifest, within, write_manifest
from sapct.library.storage import Library
from sapct.numerics.parallel import each
from sapct.pipeline.atlases import AtlasSet
from sapct.pipeline.case_atlas import make_atlas, marks_of, read_case
from sapct.pipeline.runner import StageRunner
from sapct.progress import Progress, silent
from sapct.settings import Settings
from sapct.storage.destinations import check_outside_library
from sapct.storage.locks import writing_to
from sapct.synthesis.methods import METHODS, Need

_SECTIONS = ("preprocess", "body", "lungs", "alignment", "learning")


def build_library(
    cases: Path | str | Sequence[CaseFiles],
    library: Path | str,
    *,
    settings: Settings | None = None,
    kvp: int | None = None,
    same_patient: bool = False,
    progress: Progress = silent,
) -> Library:
    """Build an atlas library from MR/CT pairs and CTs alone, or finish one that was interrupted.

    Each MR is preprocessed and its CT aligned to it; a CT alone has an MR simulated. Then the methods that have a
    model are trained. A pair that cannot be aligned, or a CT alone that is of no use, is left out, and named in the
    manifest's `left_out`.

    Args:
        cases: A folder of patients' folders, a CSV list, or the cases that `find_cases` returns.
        library: A new or empty folder, or a library that was built with the same settings.
        settings: The library keeps the sections `preprocess`, `body`, `lungs`, `alignment` and `learning`.
        kvp: The tube voltage of CTs whose header gives none; by default `attenuation.kvp`, if that was changed.
        same_patient: Each case's images are of one person, even if their DICOM tags differ.
        progress: Called with a stage's name, the steps done and their total.

    Returns:
        The library.

    Raises:
        InputError: A pair's image is unreadable, its tags are of two patients, a patient is given twice, no case is
            of use, or the folder holds other files or a library with other settings.

    Example:
        >>> library = sapct.build_library("cases", "library", settings=sapct.read_settings("settings.toml"))
        >>> [entry.id for entry in library.entries()]
        ['phantom-1', 'phantom-2', 'phantom-3']
    """
    folder, cases = Path(library), find_cases(Path(cases)) if isinstance(cases, Path | str) else cases
    settings = settings or Settings()
    kvp = kvp or settings.attenuation.stated_kvp
    shaping = {name: values for name, values in settings.as_dict().items() if name in _SECTIONS}
    if folder.is_dir() and not (folder / MANIFEST).exists() and any(folder.glob("[!.]*")):
        raise InputError(f"{folder} holds other files; a library needs a new or empty folder")
    if not (folder / MANIFEST).exists():
        check_outside_library(folder)
    with writing_to(folder), _begun(folder, Manifest(shaping, kvp=kvp)):
        built = Library(folder)
        if built.settings != Settings().changed(shaping):
            raise InputError(f"{folder} is a library with other settings; choose another folder, or use `library add`")
        _add(built, cases, kvp, same_patient, progress)
        _train(built, progress)
        if not built.manifest.atlases:
            reasons = "; ".join(f"{name}: {why}" for name, why in built.manifest.left_out.items())
            raise InputError(f"no case could be made an atlas ({reasons})")
    return built


@contextmanager
def _begun(folder: Path, empty: Manifest) -> Iterator[None]:
    """Start a library if there is none, and take that back if bad input leaves it without an atlas."""
    if new := not (folder / MANIFEST).exists():
        write_manifest(empty, folder)
    try:
        yield
    except InputError:
        if new and not (folder / ATLASES).exists():
            (folder / MANIFEST).unlink()
        raise


def add_atlases(
    library: Path | str,
    cases: Sequence[CaseFiles],
    *,
    kvp: int | None = None,
    same_patient: bool = False,
    progress: Progress = silent,
) -> Library:
    """Add cases with the settings that the library was built with. They are used at once.

    A library that has a network keeps it until `train_library` is called.

    `kvp` is the tube voltage of CTs whose header gives none; by default the one that the build was given.
    """
    with writing_to(Library(Path(library)).folder):
        changed = Library(Path(library))
        _add(changed, cases, kvp, same_patient, progress)
        if not any(map(changed.read_model, METHODS)):
            _train(changed, progress)
    return changed


def remove_atlases(library: Path | str, atlas_ids: Iterable[str], *, progress: Progress = silent) -> Library:
    """Remove atlases from a library by id, and train its models again on the rest."""
    with writing_to(Library(Path(library)).folder):
        changed = Library(Path(library))
        changed.tidy()
        changed.remove(atlas_ids)
        _train(changed, progress)
    return changed


def train_library(library: Path | str, *, effort: float | None = None, progress: Progress = silent) -> Library:
    """Train a library's network, or go on with a training that was interrupted.

    If atlases were added since the last training, it starts from those weights and is shorter. Else it starts anew.

    Args:
        library: The library's folder. It may have been built by any release.
        effort: The training's length, relative to the default. The library keeps it as `learning.effort`.
        progress: Called with a stage's name, the steps done and their total.

    Returns:
        The library.

    Raises:
        InputError: The folder is no library, has under two atlases, or cannot be written.

    Example:
        >>> sapct.share_library("library", "copy")
        >>> sapct.train_library("copy", effort=0).settings.learning.effort
        0.0
    """
    with writing_to(Library(Path(library)).folder):
        changed = Library(Path(library))
        if len(changed.entries()) < 2:
            raise InputError(f"{changed.folder} needs at least two atlases to train on")
        if effort is not None:
            changed.change_settings({"learning.effort": effort})
        _train(changed, progress, again=True)
    return changed


def _add(library: Library, cases: Sequence[CaseFiles], kvp: int | None, same_patient: bool, progress: Progress) -> None:
    for case in cases:
        if case.ct.exists() and case.ct.resolve().is_relative_to((library.folder / ATLASES).resolve()):
            raise InputError(f"{case.ct.parent} is one of the library's own atlases; give the patient's source files")
    library.tidy()
    check_atlas_count(len({case.id for case in cases} | {entry.id for entry in library.entries()}), library.folder)
    # Every file is read before any is used, so that a bad one stops the work at once and changes nothing.
    known = {entry.id: (entry.folder, entry.mr_sha256) for entry in library.manifest.atlases}
    new, useless, voltages = [], {}, dict[str, float | None]()

    def check(case: CaseFiles) -> tuple[str, str] | str:
        try:
            patient, ct = read_case(case, same_patient)
            voltages[case.id] = ct.kvp or kvp or library.manifest.kvp
            check_kvp(voltages[case.id] or STANDARD_KVP, case.ct)
        except InputError as error:
            return _why_left_out(case, error)
        return marks_of(patient, ct)

    progress("check", 0, len(cases))
    for done, (case, marks) in enumerate(zip(cases, each(check, cases), strict=True), 1):
        progress("check", done, len(cases))
        twin = next((name for name, other in known.items() if other[1] == marks[1] and name != case.id), None)
        if isinstance(marks, str) or (twin is not None and case.ct_only):
            useless[case.id] = marks if isinstance(marks, str) else f"its CT is that of {twin!r}"
            continue
        if twin is not None:
            raise InputError(f"{case.ct.parent} has the same MR as {twin!r}; a patient may be in a library only once")
        if known.get(case.id, marks)[0] != marks[0]:
            raise InputError(
                f"{library.folder} has another atlas named {case.id!r}; remove it, or rename {case.ct.parent}"
            )
        if case.id not in known:
            known[case.id] = marks
            new.append(case)
    for name in sorted(useless.keys() - known.keys()):
        library.leave_out(name, useless[name])
    for entry in library.entries():
        if not entry.kvp and (voltage := voltages.get(entry.id)):
            library.set_kvp(entry.id, voltage)

    def attempt(case: CaseFiles) -> tuple[Entry, dict[str, Image]] | str:
        try:
            return make_atlas(case, voltages[case.id], library.settings)
        except RegistrationError as error:
            return str(error)
        except InputError as error:
            if case.ct_only:
                return _why_left_out(case, error)
            raise InputError(f"case {case.id}: {error} (any finished atlases are kept)") from error.__cause__

    progress("align", 0, len(new))
    for done, (case, outcome) in enumerate(zip(new, each(attempt, new), strict=True), 1):
        from sapct.report.pictures import alignment_picture  # matplotlib is slow to import

        if isinstance(outcome, str):
            library.leave_out(case.id, outcome)
        else:
            entry, images = outcome
            library.add(entry, images, alignment_picture(images["mr"], images["ct"]))
        progress("align", done, len(new))


def _why_left_out(case: CaseFiles, error: InputError) -> str:
    """Among an archive's many CTs some are always bad, and must not stop the rest. A pair is worth mending."""
    if not case.ct_only:
        raise error
    return str(error).replace(f"{case.ct.parent}{os.sep}", "")


def _train(library: Library, progress: Progress, *, again: bool = False) -> None:
    """Train each model, unless it was trained on these very atlases."""
    atlases = AtlasSet(library, library.entries(), library.settings, StageRunner(None, progress))
    atlases.checkpoints = within(library.folder, MODELS)
    patients = [entry.mr_sha256 for entry in atlases.entries]
    for name, method in METHODS.items():
        last = library.read_model(name)
        if Need.MODEL in method.needs and (again or str(last.get("key")) != atlases.model_key(name)):
            atlases.earlier = {name: last} if set() < set(last.get("patients", ())) < set(patients) else {}
            arrays = atlases.train(method)
            library.write_model(name, arrays and arrays | {"key": atlases.model_key(name), "patients": patients})
    library.settle()
