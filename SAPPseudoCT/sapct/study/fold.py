"""One turn of a study: a patient with a CT as the target of a library's atlases."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from sapct.attenuation import rescaled
from sapct.errors import InputError, NoAtlasError
from sapct.library.atlas import Atlas
from sapct.library.manifest import Entry
from sapct.library.storage import Library
from sapct.pipeline.atlases import AtlasSet
from sapct.pipeline.prediction import Prediction
from sapct.pipeline.runner import StageRunner
from sapct.progress import Progress, silent
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.storage.stage_cache import StageCache
from sapct.study.extras import Extras
from sapct.study.tasks import Advance, Tasks
from sapct.synthesis.methods import METHODS, Method
from sapct.version import code_hash

_PERCENT = 100


@dataclass(frozen=True, eq=False)
class Fold:
    """It holds no image, so it is cheap to keep and to send to a worker."""

    library: Library
    entry: Entry
    atlases: Sequence[Entry]
    settings: Settings
    cache: StageCache
    training: Sequence[Entry] | None
    """The atlases that its models are trained on; None for the library's own. Folds that share them hold out none."""
    cohort: Library | None = None
    """Where `entry` is, if the patient is not one of the library's."""
    extras: Extras = field(default_factory=Extras)

    @cached_property
    def key(self) -> str:
        """A hash of all that a result of this fold can depend on."""
        return digest(
            code_hash(),
            self._contents(),
            self.settings,
            self.library.manifest.settings,
            list(map(self.library.model_hash, METHODS)) if self.training is None else [one.id for one in self.training],
            self.extras.key,
        )

    @property
    def patient(self) -> Atlas:
        home = self.cohort or self.library
        patient = home.patient(self.entry)
        return replace(patient, ct=patient.ct.like(rescaled(patient.ct.array, home.kvp, self.library.kvp)))

    def prediction(self, progress: Progress = silent, patient: Atlas | None = None) -> Prediction:
        """The pipeline for the held-out patient, which is given their MR scan and never their CT."""
        return Prediction(
            (patient or self.patient).scan,
            self.library,
            self.atlases,
            self.settings,
            StageRunner(self.cache, progress),
            self.training,
        )

    def registration_seconds(self, measure: Callable[[], float | None]) -> float | None:
        """The registration time as first measured; a later measurement would time only the cache."""
        return self.cache.result("seconds", (self._contents("mr"), self.settings.registration), measure)[0]

    def training_seconds(self, method: Method, measure: Callable[[], float | None]) -> float | None:
        """The same for the training of a method's model."""
        if self.training is None:
            return None
        key = AtlasSet(self.library, self.training, self.settings, StageRunner()).model_key(method.name)
        return self.cache.result("seconds", key, measure)[0]

    def _contents(self, *images: str) -> list[tuple[str, str]]:
        own = self.entry.id, (self.cohort or self.library).content_hash(self.entry, *images)
        return [own, *((entry.id, self.library.content_hash(entry, *images)) for entry in self.atlases)]


def folds(
    library: Library, entries: Sequence[Entry], cases: Iterable[str] | None, settings: Settings, cache: StageCache
) -> list[Fold]:
    """One for each of `cases`, by default all pairs of `entries`, with the rest of `entries` as its atlases."""
    if len(entries) < 2:
        raise InputError(f"leave-one-out needs at least two atlases, and {library.folder} offers {len(entries)}")
    named = entries if cases is None else [library.entry(case) for case in cases]
    pairs = [entry for entry in entries if not entry.ct_only]
    if cases is not None and (alone := next((entry for entry in named if entry.ct_only), None)):
        raise InputError(f"{alone.id} cannot be held out: it is a CT alone, and a test needs a real MR")
    held_out = [entry for entry in pairs if entry in named]
    if not held_out:
        raise InputError(f"no MR/CT pair of {library.folder} is left to hold out")
    groups = {entry.id: place % settings.plus.folds for place, entry in enumerate(pairs)}
    return [
        Fold(
            library,
            one,
            [entry for entry in entries if entry != one],
            settings,
            cache,
            [entry for entry in entries if groups.get(entry.id) != groups[one.id]],
        )
        for one in held_out
    ]


def train_models(turns: Sequence[Fold], method: Method, tasks: Tasks) -> None:
    """Train each model once, before the folds that share it."""
    distinct = {tuple(entry.id for entry in fold.training or ()): fold for fold in turns}
    tasks.run("learn", partial(_train, method=method), list(distinct.values()), _PERCENT)


def _train(fold: Fold, advance: Advance, method: Method) -> None:
    def progress(stage: str, done: int, total: int) -> None:
        if stage == "learn" and total > 1 and done * _PERCENT // total > (done - 1) * _PERCENT // total:
            advance(done * _PERCENT // total)

    def measure() -> float | None:
        stages = StageRunner(fold.cache, progress)
        AtlasSet(fold.library, fold.training or (), fold.settings, stages).train(method)
        return None if stages.times[-1]["reused"] else stages.times[-1]["seconds"]

    fold.training_seconds(method, measure)


def register_pairs(turns: Sequence[Fold], tasks: Tasks) -> None:
    """Register all pairs first. Folds share them for the average atlas, and two workers would repeat the work."""
    tasks.run("register", _register, turns, len(turns[0].atlases))


def _register(fold: Fold, advance: Advance) -> None:
    def measure() -> float | None:
        prediction, start = (
            fold.prediction(lambda stage, done, total: advance(done) if stage == "register" else None),
            time.perf_counter(),
        )
        # If no atlas can be registered, each method says so in its turn.
        with suppress(NoAtlasError):
            _ = prediction.registered
        return None if all(stage["reused"] for stage in prediction.stages.times) else time.perf_counter() - start

    fold.registration_seconds(measure)
