"""What an interactive program asks of the engine. Arguments are plain JSON values; images travel as files."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sapct.channels import MASKS
from sapct.errors import InputError, RegistrationError
from sapct.evaluation.scores import evaluate
from sapct.files.cases.case import CaseFiles
from sapct.files.cases.patients import PatientFiles, find_patients
from sapct.files.corrections import read_corrections
from sapct.files.identity import check_person
from sapct.files.images import read_ct, read_image, read_mask, read_suv, write_image
from sapct.files.origin import RESULT_DIXON, RESULT_IMAGES, RESULT_MR, RUN_RECORD, image_folder
from sapct.image import Image
from sapct.library.manifest import MANIFEST
from sapct.library.optional import open_library
from sapct.manual import BONE_ONLY_HU
from sapct.pipeline.building import add_atlases, build_library
from sapct.pipeline.demo import make_demo
from sapct.pipeline.graph import GRAPH, LAST_STAGE, stages_until
from sapct.pipeline.patient import Patient
from sapct.pipeline.prediction import Prediction
from sapct.pipeline.result import REPORT
from sapct.pipeline.revision import revise
from sapct.pipeline.run import run
from sapct.pipeline.runner import StageRunner
from sapct.pipeline.target import Target
from sapct.preprocess.lungs import volume_ml
from sapct.progress import Progress
from sapct.registration import require_engine
from sapct.registration.alignment import align_ct
from sapct.settings import Settings
from sapct.storage.stage_cache import StageCache
from sapct.synthesis.methods import Method, check_library, method_named
from sapct.worker import loading


class Session:
    """Works in `folder`. `announce(step, images={name: path}, ...)` is called as soon as a step is done."""

    def __init__(self, folder: Path, progress: Progress, announce: Callable[..., None]) -> None:
        self.folder, self.progress, self.announce = folder, progress, announce

    def advance(
        self,
        until: str,
        inputs: Mapping[str, str],
        method: str,
        settings: Mapping[str, Any],
        library: str = "",
        exclude: Sequence[str] = (),
        seeds: Sequence[Sequence[float]] = (),
        known: Sequence[str] = (),
    ) -> None:
        """Run the steps up to `until`. The caller has the images of those in `known`, so they are not written."""
        target, chosen = self._target(inputs, settings, seeds), method_named(method)
        if "register" in stages_until(until) and GRAPH["register"].runs_for(chosen):
            check_library(chosen, given=bool(library))
            require_engine(target.settings.registration)
        prediction = None
        for step in stages_until(until):
            if step == "register":
                atlases = open_library(library, target.settings.attenuation.kvp)
                on_scale = atlases.on_scale(target.settings)
                prediction = Prediction(target.scan, atlases, atlases.entries(exclude), on_scale, target.stages)
            if step == LAST_STAGE:
                self._finish(target, library, method, exclude)
            elif step not in known:
                images, facts = _predicted(step, prediction, chosen) if prediction else _found(step, target)
                self.announce(step, images=self._written(images), **facts)

    def score(self, inputs: Mapping[str, str], settings: Mapping[str, Any], ct: str, pseudo_ct: str) -> None:
        """Align the patient's real CT to their MR, and measure the pseudo-CT against it."""
        target, reference = self._target(inputs, settings), read_ct(Path(ct))
        check_person({**target.patient.headers, ct: reference.header})
        mr, body, chosen = target.scan.mr, target.body, target.settings
        with target.stages.timed("align"):
            try:
                aligned = align_ct(mr, body, reference, chosen.alignment, chosen.preprocess.spacing_mm)
            except RegistrationError as error:
                raise InputError(f"{ct} cannot be aligned to the MR: {error}") from error
        with target.stages.timed("score"):
            evaluation = evaluate(
                replace(aligned.ct, header=reference.header),
                read_ct(Path(pseudo_ct)),
                body.like(body.array & aligned.covered.array),
                bone_hu=chosen.bone.threshold_hu,
                cortical_hu=chosen.bone.cortical_hu,
                kvp=chosen.attenuation.stated_kvp,
                align=False,
            )
        images = {"aligned_ct": aligned.ct, "difference": evaluation.difference}
        self.announce("score", images=self._written(images), scores=evaluation.scores)

    def add(self, library: str, name: str, inputs: Mapping[str, str], settings: Mapping[str, Any]) -> None:
        """Put one case into a library, which is made with `settings` if it does not exist."""
        files = {role: Path(path) for role, path in inputs.items()}
        cases = [CaseFiles(name, files.pop("mr", None), **files)]
        if Path(library, MANIFEST).exists():
            changed = add_atlases(library, cases, progress=self.progress)
        else:
            changed = build_library(cases, library, settings=Settings().changed(settings), progress=self.progress)
        if name in changed.manifest.left_out:
            raise InputError(f"{name} was left out: {changed.manifest.left_out[name]}")

    def load(self, folder: str = "", files: Sequence[str] = ()) -> None:
        """Read a patient from their folder, or from the files of a DICOM study."""
        self.progress("read", 0, 1)
        if folder:
            loaded = loading.load(PatientFiles("", Path(folder)))
        else:
            with loading.gathered(files, self.folder) as copies:
                loaded = loading.load(PatientFiles("", copies))
            loaded.dicom = {role: Path(files[int(copy.name)]) for role, copy in loaded.dicom.items()}
        self._announce(loaded)

    def load_pet(self, file: str) -> None:
        """Read the series of this DICOM file in SUV."""
        loaded = loading.Loaded(dicom={"pet": Path(file)})
        loaded.keep("pet", read_suv(file))
        self._announce(loaded)

    def open(self, result: str, patients: str, name: str) -> None:
        """One patient of a batch, with the results in their folder."""
        folder, record = Path(result), json.loads(Path(result, RUN_RECORD).read_bytes())
        source = next((one for one in find_patients(Path(patients), folder.parent) if one.id == name), None)
        if not source:
            raise InputError(f"{patients} has no patient {name!r}; choose the patients that the batch was run on")
        self.progress("read", 0, 1)
        loaded = loading.load(source)
        if any(record["inputs"].get(role, {}).get("sha256") != own for role, own in loaded.sha256.items()):
            raise InputError(f"the results in {folder} are not of the MR that {patients} has for {name!r}")
        self._announce(loaded)
        images = _images_in(folder, record) | {"preprocessed": str(folder / RESULT_MR)}
        self.announce(LAST_STAGE, images=images, atlases=record["atlases"], record=record, report=str(folder / REPORT))

    def revise(self, record: Mapping[str, Any], images: Mapping[str, str], out: str, overwrite: bool) -> None:
        """Write a run's results anew, with the `corrections` among its images and the `review` in its record."""
        self.progress("write", 0, 1)
        read = {role: _READERS.get(role, _whole_numbers)(Path(path)) for role, path in images.items()}
        revise(record, read, read.pop("preprocessed"), read.pop("dixon_ct", None), Path(out), overwrite=overwrite)

    def correct_pet(
        self, record: Mapping[str, Any], images: Mapping[str, str], pet: str, out: str, **options: Any
    ) -> None:
        """Correct a PET with a run's revised μ-map, into a folder for DICOM or, without `out`, for the scene."""
        from sapct.export.corrected_pet import correct_pet  # pydicom is slow to import

        revised, file = self.folder / "revised", self.folder / "steps" / "corrected_pet.nii"
        self.revise(record, images, str(revised), overwrite=True)
        mumap, settings = image_folder(revised, record) / "mumap.nii.gz", Settings().changed(options.pop("settings"))
        options |= {"settings": settings, "overwrite": not out, "progress": self.progress}
        change = correct_pet(pet, mumap, out or file, **options)
        self.announce("corrected_pet", images={} if out else {"corrected_pet": str(file)}, change=change)

    def demo(self, out: str) -> None:
        make_demo(Path(out), self.progress)

    def _target(
        self, inputs: Mapping[str, str], settings: Mapping[str, Any], seeds: Sequence[Sequence[float]] = ()
    ) -> Target:
        images = tuple((role, path, Path(path).stat().st_mtime_ns) for role, path in inputs.items())
        patient = _patient(tuple(image for image in images if image[0] not in MASKS))
        masks: dict[str, Any] = {role: read_mask(Path(inputs[role])) for role in MASKS if role in inputs}
        paths = {role: Path(path) for role, path in inputs.items()}
        patient = patient.changed(**masks, lung_seeds=[(x, y, z) for x, y, z in seeds], paths=paths)
        return Target(
            patient, Settings().changed(settings), StageRunner(StageCache(self.folder / "stages"), self.progress)
        )

    def _finish(self, target: Target, library: str, method: str, exclude: Sequence[str]) -> None:
        """Write the results with `run`, as the command line does. The earlier stages come from the cache."""
        out = self.folder / "result"
        record = run(
            target.patient,
            library,
            out,
            method=method,
            settings=target.settings,
            exclude=exclude,
            stages=self.folder / "stages",
            overwrite=True,
            progress=self.progress,
        )
        # The masks stay on the working grid, where a correction is used voxel for voxel.
        images = {name: path for name, path in _images_in(out, record).items() if name not in ("body", "lungs")}
        self.announce(LAST_STAGE, images=images, atlases=record["atlases"], record=record, report=str(out / REPORT))

    def _announce(self, loaded: loading.Loaded) -> None:
        dicom = {role: str(path) for role, path in loaded.dicom.items()}
        self.announce("load", images=self._written(loaded.images), tags=loaded.tags, dicom=dicom, notes=loaded.notes)

    def _written(self, images: Mapping[str, Image | None]) -> dict[str, str]:
        paths = {}
        for name, image in images.items():
            if image:
                path = self.folder / "steps" / f"{name}.nii"
                write_image(image, path)
                paths[name] = str(path)
        return paths


def _images_in(out: Path, record: Mapping[str, Any]) -> dict[str, str]:
    paths = {name: image_folder(out, record) / f"{name}.nii.gz" for name in RESULT_IMAGES if name != "corrections"}
    return {name: str(path) for name, path in (paths | {"dixon_ct": out / RESULT_DIXON}).items() if path.is_file()}


def _whole_numbers(path: Path) -> Image:
    return read_image(path).rounded()


_READERS: dict[str, Callable[[Path], Image]] = dict.fromkeys(("body", "lungs", "bone"), read_mask)
_READERS["corrections"] = read_corrections


@lru_cache(maxsize=1)
def _patient(files: tuple[tuple[str, str, int], ...]) -> Patient:
    """Read a patient, cached between requests so that placing a lung seed does not read the images again."""
    return Patient.read(same_patient=False, **{role: path for role, path, _ in files})


def _found(step: str, target: Target) -> tuple[dict[str, Image], dict[str, Any]]:
    if step == "preprocess":
        return {"preprocessed": target.mr.rounded()}, {}
    mask = target.body if step == "body" else target.lungs
    return {step: mask}, {"volume_ml": volume_ml(mask)}


def _predicted(step: str, prediction: Prediction, method: Method) -> tuple[dict[str, Image], dict[str, Any]]:
    like = prediction.scan.mr.like
    if step == "register":
        prediction.inputs(method)
        return {}, {}
    if step == "select":
        return {"asm": like(prediction.asm(method))}, {"atlases": list(prediction.inputs(method).atlas_ids)}
    values = (prediction.regressed(method) if step == "regress" else prediction.estimate(method)).values
    return {"draft": like(values * np.int16(BONE_ONLY_HU) if method.bone_only else values)}, {}
