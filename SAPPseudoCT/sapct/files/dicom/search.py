"""Which DICOM files a path stands for."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sapct.errors import InputError
from sapct.files.dicom.candidates import Candidate, candidates_of
from sapct.files.dicom.datasets import looks_like_dicom
from sapct.files.dicom.series import series_of, stacks_of
from sapct.files.dicom.slices import Slice, slices_in
from sapct.files.formats import IMAGE_IO

_INDEX = "DICOMDIR"
_STUDY = ("Modality", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID")
_FILES_TRIED = 3  # in a neighbouring folder, to learn whose series it holds


def holds_dicom(folder: Path) -> bool:
    return any(map(looks_like_dicom, _files(folder, "**/*")))


def candidates_at(path: Path, *, neighbours: bool = False) -> list[Candidate]:
    """The volumes in a folder and its subfolders, on the medium of a DICOMDIR, or in the folder of a file.

    Archives often give each series a folder. If that is so for a file, `neighbours` adds the folders beside its own
    that belong to the same study.
    """
    if path.is_dir() or path.name.upper() == _INDEX:
        slices = _slices(_files(path if path.is_dir() else path.parent, "**/*"))
        if not slices:
            raise InputError(f"{path} holds no DICOM images that say where they lie in the patient")
        candidates = candidates_of(stacks_of(slices), path)
    elif slices := slices_in(path):
        # The file that was named comes first, so it is kept rather than a copy of it.
        slices += _slices(file for file in _files(path.parent, "*") if file != path)
        if neighbours and len(set(map(series_of, slices))) == 1:
            slices += _of_the_same_study(slices[0])
        candidates = candidates_of(stacks_of(slices), path)
        candidates = candidates if any(c.is_named for c in candidates) else []
    elif looks_like_dicom(path):
        raise InputError(f"{path} is DICOM, but no greyscale slice that says where it lies in the patient")
    else:
        raise InputError(f"{path} is neither a DICOM slice nor a file ending in {', '.join(IMAGE_IO)}")
    if not candidates:
        raise InputError(f"{path} is a single 2-D slice; a 3-D volume is needed")
    return candidates


def _files(folder: Path, pattern: str) -> list[Path]:
    visible = (f for f in folder.glob(pattern) if not any(part.startswith(".") for part in f.relative_to(folder).parts))
    return sorted(file for file in visible if file.name.upper() != _INDEX and file.is_file())


def _slices(files: Iterable[Path]) -> list[Slice]:
    return [item for file in files for item in slices_in(file)]


def _of_the_same_study(named: Slice) -> Iterator[Slice]:
    own = named.path.parent.resolve()
    for folder in sorted(own.parent.glob("[!.]*/")) if named.get("StudyInstanceUID") else ():
        files: list[Path] = []
        with suppress(OSError, InputError):  # a folder that was not asked for must not stop the command
            found = _files(folder, "*") if folder != own else []
            tried = _slices(found[:_FILES_TRIED])
            files = found if any(all(item.get(key) == named.get(key) for key in _STUDY) for item in tried) else []
        yield from (item for item in _slices(files) if series_of(item) != series_of(named))
