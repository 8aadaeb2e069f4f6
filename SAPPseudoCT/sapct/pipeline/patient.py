"""A patient's images, as a run or a library is given them."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sapct.channels import MASKS, OF_A_PATIENT, Content, holding
from sapct.errors import InputError
from sapct.files.corrections import read_corrections
from sapct.files.dixon import read_dixon
from sapct.files.identity import check_examination, check_person, marks_of
from sapct.files.images import read_activity, read_ct, read_mask, read_sequence, read_suv
from sapct.files.limits import check_size
from sapct.files.seeds import read_seeds
from sapct.files.sources import files_hash, source_files
from sapct.findings import Finding, Point
from sapct.header import Header
from sapct.image import Image
from sapct.numerics.parallel import each
from sapct.storage.hashes import digest, unordered_hash

Source = Path | str | Sequence[Path | str] | None
"""A file or folder or, for an MR channel, one for each station."""

_SAME_VIEW = 0.9
_SMALLEST_VIEW_MM = 20.0
_DIXON = holding(Content.DIXON)
_BY_HAND = (*MASKS, "corrections")
_BY_CONTENT = {
    Content.MR: read_sequence,
    Content.SUV: read_suv,
    Content.ACTIVITY: partial(read_activity, uncorrected=True),
}
READERS: dict[str, Any] = {name: read for content, read in _BY_CONTENT.items() for name in holding(content)}
READERS |= dict.fromkeys(MASKS, read_mask)
READERS |= {"corrections": read_corrections, "lung_seeds": read_seeds, "earlier_ct": read_ct}


class Patient:
    """A patient's images in memory, each on its own grid.

    Args:
        mr: The in-phase MR.
        lung_seeds: Points in the lungs, in LPS millimetres.
        paths: Where each input came from, for messages and the run's record.
        sources: The files or folders of each input, where its path does not name them all, as with stations.
        findings: What was done to the images as they were read.
        same_patient: The images are of one person and examination, even if their DICOM tags differ.
        images: Any of `sapct.channels.OF_A_PATIENT`, such as `water`, `pet` (in SUV) or `earlier_ct` (in HU). A
            `body_mask`, `lung_mask` or `bone_mask` replaces the automatic one, and `corrections` is a label map of
            `sapct.labels.Label`. Each is also an attribute, None if it is not given.

    Raises:
        InputError: The images' tags are of different patients or examinations, the MR's size is implausible, or
            another MR channel or a mask does not show its region.
        TypeError: An input has an unknown name.

    Example:
        >>> patient = sapct.Patient(sapct.read_mr("patient/mr.nii.gz"), pet=sapct.read_suv("patient/pet.nii.gz"))
        >>> list(patient.images), patient.water
        (['mr', 'pet'], None)
    """

    def __init__(
        self,
        mr: Image,
        *,
        lung_seeds: Sequence[Point] = (),
        paths: Mapping[str, Path] | None = None,
        sources: Mapping[str, Sequence[Path]] | None = None,
        findings: Sequence[Finding] = (),
        same_patient: bool = False,
        **images: Image | None,
    ) -> None:
        _check_names(images, (*OF_A_PATIENT, *_BY_HAND))
        self.mr, self.lung_seeds, self.paths = mr, lung_seeds, dict(paths or {})
        self._sources = dict(sources or {})
        self.images = {role: image for role, image in {"mr": mr, **images}.items() if image}
        notes = [note for image in self.images.values() if image.header for note in image.header.notes]
        self.same_patient = same_patient
        if not same_patient:
            notes += check_examination(self.headers)
            if ct := self.images.get("earlier_ct"):
                check_person(self.headers | {f"{self.name('earlier_ct')} (earlier_ct)": ct.header})
        self.findings = tuple(dict.fromkeys((*findings, *notes)))
        self._check_geometry()

    def __getattr__(self, role: str) -> Image | None:
        if role not in (*OF_A_PATIENT, *_BY_HAND):
            raise AttributeError(role)
        return self.images.get(role)

    def changed(self, **inputs: Any) -> "Patient":
        """A copy with some other inputs, named as for the constructor."""
        own: dict[str, Any] = {"lung_seeds": self.lung_seeds, "paths": self.paths, "findings": self.findings}
        own["sources"] = {role: files for role, files in self._sources.items() if role not in inputs}
        own |= {"same_patient": self.same_patient} | self.images | inputs
        return Patient(**own)

    @property
    def headers(self) -> dict[str, Header | None]:
        """The header of each of today's images that has one, by the name that a message gives it."""
        todays = {role: image for role, image in self.images.items() if role != "earlier_ct"}
        return {f"{self.name(role)} ({role})": image.header for role, image in todays.items() if image.header}

    def _check_geometry(self) -> None:
        grid = self.mr.grid
        check_size(grid.size, grid.spacing, self.name("mr"))
        if grid.extent.max() < _SMALLEST_VIEW_MM:
            raise InputError(f"{self.name('mr')} is only {grid.extent.max():.2g} mm long; is its voxel size in metres?")
        view = grid.with_spacing(grid.extent / 10)
        for role in _DIXON[1:]:
            channel = self.images.get(role)
            if channel and channel.field_of_view(view)[self.mr.field_of_view(view)].mean() < _SAME_VIEW:
                raise InputError(f"{self.name(role)} does not show the same region as {self.name('mr')}")
        for role in (*holding(Content.MR), *_BY_HAND):
            if (image := self.images.get(role)) and not image.field_of_view(view).any():
                raise InputError(f"{self.name(role)} lies outside {self.name('mr')}")

    @classmethod
    def read(cls, mr: Source = None, *, same_patient: bool = False, **others: Source) -> "Patient":
        """Read a patient's images from files or DICOM folders, and stitch their stations.

        Args:
            mr: The in-phase MR, or a list with one for each station. `water` and `fat` together can stand in for it.
            same_patient: The images are of one person and examination, even if their DICOM tags differ.
            others: The other channels and masks, named as for the constructor, and `lung_seeds`, a Slicer markups file.

        Returns:
            The patient.

        Raises:
            InputError: There is no MR, or a file is unreadable, is not of the kind given, is another patient's, or
                shows another region.
            TypeError: An input has an unknown name.

        Example:
            >>> patient = sapct.Patient.read("patient/mr.nii.gz", pet="patient/pet.nii.gz")
            >>> patient.mr.grid.spacing
            (7.0, 7.0, 8.0)
        """
        _check_names(others, (*_DIXON, *READERS))
        files = {
            role: [Path(source)] if isinstance(source, Path | str) else list(map(Path, source))
            for role, source in {"mr": mr, **others}.items()
            if source
        }
        read: dict[str, Any] = {role: READERS[role](*files[role]) for role in files if role not in _DIXON}
        channels, findings = read_dixon({role: files[role] for role in files if role in _DIXON})
        read |= channels
        paths = {role: given[0] if len(given) == 1 else given[0].parent for role, given in files.items()}
        return cls(**read, paths=paths, sources=files, findings=findings, same_patient=same_patient)

    def name(self, role: str) -> str:
        """The path of an input, for messages. A Dixon channel without its own path gets that of its source."""
        sources = (role, *_DIXON) if role in _DIXON else (role,)
        return str(next((self.paths[source] for source in sources if source in self.paths), role))

    @cached_property
    def hashes(self) -> dict[str, str]:
        """The SHA-256 of the content of each input that is given."""
        given = {**self.images, "lung_seeds": self.lung_seeds}
        roles = [role for role, value in given.items() if value]
        return dict(zip(roles, each(lambda role: digest(given[role]), roles), strict=True))

    @cached_property
    def mr_sha256(self) -> str:
        """What tells this MR from others."""
        return unordered_hash(self.mr.array)

    def files(self, role: str) -> list[Path]:
        """All the files that an input was read from; none if it was made in memory."""
        if (image := self.images.get(role)) and image.header and image.header.files:
            return list(filter(Path.is_file, image.header.files))
        return source_files(self._sources.get(role, [self.paths.get(role)]))

    def identity(self, label: str | None = None) -> dict[str, Any]:
        """For a run's record: the ID and study date, or only `label`; and the marks for later checks."""
        headers = [header for header in self.headers.values() if header]
        tagged = next((header for header in headers if header.patient_id or header.study_date), Header())
        shown = {"label": label} if label else {"id": tagged.patient_id, "study_date": tagged.study_date}
        return shown | {"marks": marks_of(headers)}

    def record(self) -> dict[str, dict[str, str]]:
        """Each input's name and the hash of all its files; for an image made in memory, the hash of its content."""
        return {
            role: {
                "name": self.paths[role].name if role in self.paths else role,
                "sha256": files_hash(files) if (files := self.files(role)) else content,
            }
            for role, content in self.hashes.items()
        }


def _check_names(given: Mapping[str, object], known: Sequence[str]) -> None:
    if unknown := given.keys() - set(known):
        raise TypeError(f"a patient has no input {min(unknown)!r}; choose from {', '.join(known)}")
