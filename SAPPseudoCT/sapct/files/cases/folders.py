"""The patients that a library is built from: folders with images under known names, or a list."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sapct.errors import InputError
from sapct.files.cases.case import CASE_ROLES, CaseFiles, Roles, lacking, mr_like
from sapct.files.cases.csv_list import read_case_list
from sapct.files.formats import IMAGE_IO, image_extension
from sapct.files.limits import check_atlas_count
from sapct.files.tables import keyword
from sapct.storage.atomic import WRITTEN
from sapct.storage.destinations import is_library

_EXPECTED = f"ct and, for a pair, mr, each a file ending in {', '.join(IMAGE_IO)} or a folder of DICOM files"
_PARTS = ("features", "ct_label")  # BIC-MAC divides a case into these
_PAIR = 2
_DEEPEST = 4  # SynthRAD's cases lie under the archive's folder, the task and the region


def find_case(folder: Path | str) -> CaseFiles:
    """The images in one patient's folder, whose name is the case's id."""
    folder = Path(folder)
    images = images_in(folder)
    if "ct" not in images or not images.keys() & {"mr", "water"}:
        images = _pair_by_tags(folder, images) | images
    if missing := lacking(set(images)):
        raise InputError(f"{folder} has no {' and no '.join(missing)}: a case needs {_EXPECTED}")
    # A link keeps the name it was given; only "." and ".." need resolving.
    name = folder.resolve().name if folder.name in ("", "..") else folder.name
    case = CaseFiles(name, images.pop("mr", None), **images)
    others = (entry.name for entry in entries_of(folder) if entry.is_dir() or image_extension(entry))
    if case.ct_only and (other := mr_like(others)):
        raise InputError(f"{folder} has no mr; call {other} so, or move it away to use the CT alone")
    return case


def find_cases(path: Path | str) -> list[CaseFiles]:
    """The patients in a CSV file, in a folder or in one patient's folder, sorted by id."""
    path = Path(path)
    cases = read_case_list(path) if path.is_file() else list(map(find_case, _case_folders(path, _DEEPEST)))
    if path.is_dir():
        cases += _archived(path, cases)
    if not cases and not images_in(path):
        raise InputError(f"{path} holds no cases: it needs a folder for each patient with {_EXPECTED}")
    cases = cases or [find_case(path)]
    check_atlas_count(len(cases), path)
    name, count = Counter(case.id for case in cases).most_common(1)[0]
    if count > 1:
        places = " and ".join(str(case.ct) for case in cases if case.id == name)
        raise InputError(f"{path} has {count} cases named {name!r} ({places}); each needs a name of its own")
    return sorted(cases, key=lambda case: case.id)


def _archived(folder: Path, named: Sequence[CaseFiles]) -> list[CaseFiles]:
    """CT-only cases for the DICOM studies that are in no named case, each called after its place in the folder."""
    if not named and images_in(folder):
        return []
    from sapct.files.dicom.archive import ct_studies  # pydicom is slow to import

    taken = {above for case in named for above in case.ct.parents}
    places = [one for one in entries_of(folder) if one.is_dir() and one not in taken and not is_output(one)]
    if any(case.ct.parent == folder for case in named):
        return []
    studies = [study for place in (places if named else [folder]) for study in ct_studies(place)]
    cases = []
    for study in studies:
        place, files = study, _pair_by_tags(study, {})
        # With a single patient, the outermost folder of their study is that of all cases.
        while place == folder and files and len(inner := entries_of(place)) == 1 and inner[0].is_dir():
            place = inner[0]
        name = "_".join(place.relative_to(folder).parts) or place.resolve().name
        files = {role: place if path == study else path for role, path in (files | {"ct": study}).items()}
        cases.append(CaseFiles(name, files.pop("mr", None), **files))
    return cases


def _pair_by_tags(folder: Path, named: dict[str, Path]) -> dict[str, Path]:
    """What a case lacks by name, from the tags of its DICOM series."""
    from sapct.files.dicom.archive import ct_studies, has_t1_weighted  # pydicom is slow to import
    from sapct.files.dicom.roles import by_tags

    has_mr = bool(named.keys() & {"mr", "water"})
    if not (has_mr or has_t1_weighted(folder)):
        return {}
    found = {} if has_mr else {role: path for role, path in by_tags(folder).items() if role in CASE_ROLES}
    return found | ({"ct": folder} if "ct" not in named and ct_studies(folder) == [folder] else {})


def _case_folders(folder: Path, depth: int) -> Iterator[Path]:
    """Yield the case folders. A folder without images is searched only if none of its siblings is a case."""
    folders = [entry for entry in entries_of(folder) if entry.is_dir() and not is_output(entry)]
    if _rank(folder) > max(map(_rank, folders), default=0):
        yield folder
    elif cases := [entry for entry in folders if images_in(entry)]:
        yield from cases
    elif depth > 1:
        for entry in folders:
            yield from _case_folders(entry, depth - 1)


def is_output(folder: Path) -> bool:
    """Whether the folder is a library or a study's results, whose mr and ct files must not be taken for cases."""
    return is_library(folder) or ((folder / WRITTEN).exists() and _rank(folder) < _PAIR)


def _rank(folder: Path) -> int:
    """A pair outranks a CT alone, which may be just a part of it; that outranks a folder that is no case."""
    roles = set(images_in(folder))
    return 0 if lacking(roles) else _PAIR if roles & {"mr", "water"} else 1


def images_in(folder: Path, known: Roles = CASE_ROLES, *, once: bool = True) -> dict[str, Path]:
    """The files and folders that have a channel's name. With `once`, two for one channel are refused."""
    images: dict[str, Path] = {}
    entries = entries_of(folder)
    entries += [
        inner for part in entries if keyword(part.name) in _PARTS and part.is_dir() for inner in entries_of(part)
    ]
    for entry in entries:
        extension = "" if entry.is_dir() else image_extension(entry)
        role = known.get(keyword(entry.name.lower().removesuffix(extension)))
        if role and (extension or entry.is_dir()):
            if once and role in images:
                raise InputError(f"{folder} has two {role} images, {images[role].name} and {entry.name}; keep one")
            images[role] = entry
    return images


def entries_of(folder: Path) -> list[Path]:
    try:
        visible = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
        return sorted(visible, key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder} cannot be read as a folder: {error.strerror}") from error
