"""One case's files as an atlas."""

from sapct.errors import InputError
from sapct.files.cases.case import CaseFiles
from sapct.files.identity import check_examination, check_person
from sapct.files.images import read_ct
from sapct.image import Image
from sapct.library.atlas import Atlas
from sapct.library.manifest import THUMBNAILS, Entry
from sapct.numerics.masks import dilate
from sapct.pipeline.ct_atlas import ct_atlas
from sapct.pipeline.patient import Patient
from sapct.pipeline.runner import StageRunner
from sapct.pipeline.target import Target
from sapct.pipeline.thumbnails import thumbnail_of
from sapct.preprocess.couch import ct_body
from sapct.preprocess.lungs import is_cut, volume_ml
from sapct.quality.verdict import failures
from sapct.registration.alignment import align_ct
from sapct.settings import Settings
from sapct.storage.hashes import digest, unordered_hash


def read_case(case: CaseFiles, same_patient: bool) -> tuple[Patient | None, Image]:
    """All but the CT, if there is an MR; and the CT."""
    from sapct.files.dicom.archive import best_ct  # pydicom is slow to import

    # A pair's CT that was found by its tags has the whole case's folder for a path.
    is_archived = case.ct.is_dir() and (case.ct_only or case.folder == case.ct.absolute())
    if case.ct_only:
        return None, read_ct(best_ct(case.ct) if is_archived else case.ct)
    patient = Patient.read(**case.without_ct, same_patient=True)
    ct = read_ct(best_ct(case.ct) if is_archived else case.ct)
    if not same_patient:
        check_person({**patient.headers, str(case.ct): ct.header})
        # A case's PET may be that of the PET/CT, in the CT's frame of reference.
        check_examination({name: one for name, one in patient.headers.items() if one and one.modality != "PT"})
    return patient, ct


def marks_of(patient: Patient | None, ct: Image) -> tuple[str, str]:
    """The name of a case's folder in the library, and what tells its patient from others."""
    hashes, own = (patient.hashes, patient.mr_sha256) if patient else ({}, unordered_hash(ct.array))
    return digest(hashes, ct)[:16], own


def make_atlas(case: CaseFiles, kvp: float | None, settings: Settings) -> tuple[Entry, dict[str, Image]]:
    """The manifest's entry, and the images to store."""
    patient, ct = read_case(case, same_patient=True)
    folder, mr_sha256 = marks_of(patient, ct)
    atlas, score = _pair(patient, ct, settings) if patient else (ct_atlas(ct, settings), 1.0)
    scan = atlas.scan
    images = {"mr": scan.mr.rounded(), "ct": atlas.ct.rounded(), "covered": atlas.covered}
    images |= {name: image for name, image in scan.images.items() if name != "mr"}
    lungs = round(volume_ml(scan.lungs), 1), is_cut(scan.lungs)
    entry = Entry(case.id, folder, list(images), mr_sha256, round(score, 3), *lungs, kvp, case.ct_only)
    return entry, images | {small: thumbnail_of(name, images[name]) for name, small in THUMBNAILS.items()}


def _pair(patient: Patient, ct: Image, settings: Settings) -> tuple[Atlas, float]:
    target = Target(patient, settings, StageRunner(), completed=False)
    scan = target.scan
    if failed := failures(target.findings):
        raise InputError(f"{patient.name('mr')}: {failed[0].message}")
    aligned = align_ct(scan.mr, scan.body, ct, settings.alignment, settings.preprocess.spacing_mm)
    voxel = scan.mr.grid.voxel_mm
    covered = scan.body.array & aligned.covered.array & dilate(ct_body(aligned.ct).array, voxel.min(), voxel)
    return Atlas("", scan, aligned.ct, scan.body.like(covered)), aligned.score
