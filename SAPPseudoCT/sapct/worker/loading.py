"""A patient's folder as volumes for Slicer: stitched, split into channels, and with the PET in SUV."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from sapct.channels import CHANNELS, Content, holding
from sapct.errors import InputError
from sapct.files.cases.folders import images_in
from sapct.files.cases.patients import PatientFiles
from sapct.files.dicom.archive import best_ct, ct_studies
from sapct.files.dicom.roles import scanners_mumap
from sapct.files.dicom.study_tags import study_json
from sapct.files.dicom.volume import tolerantly
from sapct.files.identity import check_person
from sapct.files.images import read_ct
from sapct.files.origin import OF_A_VOLUME
from sapct.image import Image
from sapct.pipeline.patient import READERS, Patient


@dataclass
class Loaded:
    images: dict[str, Image] = field(default_factory=dict)
    tags: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The fields of each image's header that it keeps in the scene."""
    sha256: dict[str, str] = field(default_factory=dict)
    """Of the MR, as a run's record has it."""
    dicom: dict[str, Path] = field(default_factory=dict)
    """A file of the PET's series and of the scanner's own μ-map, whose tags an export needs."""
    notes: list[str] = field(default_factory=list)

    def add(self, role: str, read: Callable[[], Image]) -> None:
        """An optional image that is of no use must not keep the others out."""
        try:
            image = read()
            check_person({"the MR": self.images["mr"].header, "this image": image.header})
        except InputError as error:
            self.notes.append(f"{CHANNELS[role].title} was left out: {error}.")
        else:
            self.keep(role, image)

    @tolerantly()
    def keep(self, role: str, image: Image) -> None:
        self.images[role] = image
        if header := image.header:
            self.notes += [note.message for note in header.notes if note.message not in self.notes]
            self.tags[role] = {name: getattr(header, name) for name in OF_A_VOLUME}
            self.tags[role]["study"] = study_json(header.files[0]) if header.files else ""


def load(source: PatientFiles) -> Loaded:
    files = source.files()
    patient = Patient.read(
        same_patient=False, **{one: files.pop(one) for one in holding(Content.DIXON) if one in files}
    )
    loaded = Loaded(sha256={"mr": patient.record()["mr"]["sha256"]}, notes=[one.message for one in patient.findings])
    for role, image in patient.images.items():
        loaded.keep(role, image)
    for role, path in files.items():
        loaded.add(role, partial(READERS[role], path))
    if isinstance(folder := source.source, Path) and folder.is_dir():
        if named := images_in(folder).get("ct"):
            loaded.add("ct", lambda: read_ct(named))
        elif ct_studies(folder) == [folder]:
            loaded.add("ct", lambda: read_ct(best_ct(folder)))
        if mumap := scanners_mumap(folder):
            loaded.dicom["mumap"] = mumap
    if (pet := loaded.images.get("pet")) and pet.header and pet.header.files:
        loaded.dicom["pet"] = pet.header.files[0]
    return loaded


@contextmanager
def gathered(files: Sequence[str], parent: Path) -> Iterator[Path]:
    """A folder of just these files, each named by its place in the list. A database keeps them anywhere."""
    with tempfile.TemporaryDirectory(prefix="study-", dir=parent) as folder:
        for number, file in enumerate(files):
            shutil.copyfile(file, Path(folder, str(number)))
        yield Path(folder)
