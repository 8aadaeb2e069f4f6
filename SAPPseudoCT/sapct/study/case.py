"""Every method on one held-out patient. Each part is written as soon as it is done, and is not made twice."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sapct.errors import NoResultError
from sapct.files.images import write_image
from sapct.findings import Finding
from sapct.image import Image
from sapct.numerics.parallel import each
from sapct.pipeline.prediction import Prediction
from sapct.storage.atomic import remove_unfinished, replacing
from sapct.study.curve import curve
from sapct.study.fold import Fold
from sapct.study.scores import Reference
from sapct.study.tasks import Advance
from sapct.synthesis.inputs import Estimate
from sapct.synthesis.methods import Method, Need

IMAGES, PART = "images", "part.json"
Record = dict[str, Any]


def study_case(fold: Fold, advance: Advance, out: Path, methods: Sequence[Method], curves: Sequence[Method]) -> Record:
    """One of the `cases` of `study.json`."""
    case = _Case(fold, out)
    record = {"id": fold.entry.id, **case.part(".", case.truth), "methods": {}, "curves": {}, "tuned": {}}
    for done, method in enumerate(methods, 1):
        result = record["methods"][method.name] = case.part(method.name, partial(case.result, method))
        if method in curves and result["scores"]:
            points = fold.cache.result("curve", (fold.key, method.name), partial(case.curve, method))[0]
            record["curves"][method.name] = points
        advance(done)
    return record


def case_folder(fold: Fold) -> Path:
    return Path(IMAGES, fold.key[:16])


def remove_other_cases(out: Path, kept: Sequence[Fold]) -> None:
    """Delete the images that earlier studies wrote into `out`. A file that the user saved among them stays."""
    for case in set((out / IMAGES).glob("[0-9a-f]" * 16)) - {out / case_folder(fold) for fold in kept}:
        for part in (*case.glob(f"*/{PART}"), *case.glob(PART)):
            with suppress(OSError, ValueError, KeyError, TypeError):
                for role in json.loads(part.read_bytes())["images"]:
                    (part.parent / Path(f"{role}.nii.gz").name).unlink(missing_ok=True)
                part.unlink()
                remove_unfinished(part.parent)
                part.parent.rmdir()


class _Case:
    """One held-out patient's results.

    Images are read only if a part is missing, so a finished patient costs no time.
    """

    def __init__(self, fold: Fold, out: Path) -> None:
        self.fold, self.out = fold, out
        self._setups: dict[str, dict[str, float | None]] = {}

    @cached_property
    def prediction(self) -> Prediction:
        return self.fold.prediction(patient=self.reference.patient)

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.fold.patient, self.fold.settings, self.fold.extras)

    def part(self, name: str, make: Callable[[], tuple[Record, dict[str, Image]]]) -> Record:
        """A folder of images, with a record that is written last."""
        folder = case_folder(self.fold) / name
        try:
            record = json.loads((self.out / folder / PART).read_bytes())
            if record["images"] and all((self.out / path).is_file() for path in record["images"].values()):
                return record
        except (OSError, ValueError, KeyError):
            pass
        record, images = make()
        paths = record["images"] = {role: (folder / f"{role}.nii.gz").as_posix() for role in images}
        (self.out / folder).mkdir(parents=True, exist_ok=True)
        remove_unfinished(self.out / folder)
        list(each(lambda role: write_image(images[role], self.out / paths[role]), images))
        with replacing(self.out / folder / PART) as temporary:
            temporary.write_text(json.dumps(record), encoding="utf-8")
        return json.loads(json.dumps(record))

    def truth(self) -> tuple[Record, dict[str, Image]]:
        reference = self.reference
        images = {"mr": reference.patient.scan.mr, "ct": reference.ct, "bone": reference.bone, "mask": reference.mask}
        return {"lungs": reference.lung_facts()}, images

    def result(self, method: Method) -> tuple[Record, dict[str, Image]]:
        try:
            if method.name in self.fold.extras.rivals:
                kvp = self.fold.settings.attenuation.kvp
                return self._scored(self.fold.extras.rival(method.name, self.reference.patient, kvp), {})
            if method.preparation not in self._setups:
                self._setups[method.preparation] = self._set_up(method)
            start = time.perf_counter()
            estimate = self.prediction.estimate(method)
        except NoResultError as error:
            # One patient whom no atlas fits must not cost the others' results.
            failure = Finding("failed", f"{method.name} has no result for {self.fold.entry.id}: {error}")
            return {"scores": {}, "lesions": [], "seconds": {}, "findings": [asdict(failure)]}, {}
        synthesis = None if self._seconds("regress") is None else time.perf_counter() - start
        measured = {**self._setups[method.preparation], "synthesis": synthesis}
        seconds = self.fold.cache.result("seconds", (self.fold.key, method.name), lambda: measured)[0]
        return self._scored(estimate, seconds)

    def _scored(self, estimate: Estimate, seconds: Record) -> tuple[Record, dict[str, Image]]:
        scores, images = self.reference.score(estimate)
        findings = [asdict(one) for one in estimate.findings]
        return {"scores": scores, "lesions": self.reference.lesions, "seconds": seconds, "findings": findings}, images

    def curve(self, method: Method) -> list[Record]:
        return curve(method, self.prediction.inputs(method), self.reference, int(self.fold.entry.folder, 16))

    def _set_up(self, method: Method) -> dict[str, float | None]:
        """Register and warp ahead of the first method of a kind, which would otherwise be timed with them."""
        if not method.needs:
            return {"registration": 0.0, "template": 0.0}
        if Need.MODEL in method.needs:
            # Such a method registers for itself. Its model is made once for many patients, like the template.
            start = time.perf_counter()
            self.prediction.inputs(method)
            registration = None if self._seconds("register") is None else time.perf_counter() - start
            return {"registration": registration, "template": self.fold.training_seconds(method, lambda: None)}
        atlases, start = self.prediction.inputs(method).atlases, time.perf_counter()
        for _ in atlases:
            pass
        warping = time.perf_counter() - start
        if Need.TEMPLATE in method.needs:
            registration, template = self._seconds("register"), self._seconds("template")
        else:
            registration, template = self.fold.registration_seconds(lambda: None), 0.0
        return {"registration": registration and registration + warping, "template": template}

    def _seconds(self, stage: str) -> float | None:
        """The duration of the last stage of that name; None if it was not run, or came from the cache."""
        runs = [record for record in self.prediction.stages.times if record["name"] == stage]
        return runs[-1]["seconds"] if runs and not runs[-1]["reused"] else None
