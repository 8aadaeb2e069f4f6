"""The `pose` and `register` stages: the two halves of each atlas's registration, each stored by itself."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sapct.errors import RegistrationError
from sapct.image import Array, Image
from sapct.library.manifest import Entry
from sapct.numerics.parallel import each
from sapct.pipeline.thumbnails import thumbnail
from sapct.registration import Registrar
from sapct.registration.fast.rough import RoughFit, likeliest
from sapct.registration.warp import Warp
from sapct.storage.hashes import digest
from sapct.synthesis.methods import Method
from sapct.synthesis.supply import Candidate

if TYPE_CHECKING:
    from sapct.pipeline.atlases import AtlasSet


ANY_WITH_ATLASES = Method("", "")
"""Stands in for any method that needs atlases, in the keys of the stages that they share."""


class StoredRegistrar:
    """Registers a library's atlases to one MR. Where that fails, the reason takes the result's place."""

    def __init__(self, mr: Image, atlases: "AtlasSet") -> None:
        self.registrar = Registrar(mr, atlases.settings.registration)
        self._atlases, self._results = atlases, {"fill": digest(mr)}

    def merits(self, entries: Sequence[Entry]) -> Array:
        """[atlas, height of the target]: how well each may serve."""
        library = self._atlases.library

        def ranked() -> Array:
            return np.array(list(each(lambda one: self.registrar.rough.merits(thumbnail(library, one, "mr")), entries)))

        return self._atlases.stages.cache.result("rank", list(map(self._key, entries)), ranked)[0]

    def rough(self, entries: Sequence[Entry], *, search: bool, mirror: bool = True) -> list[tuple[RoughFit, ...] | str]:
        """The rough fits of each atlas and, with `mirror`, of its mirror image."""

        def one(entry: Entry) -> tuple[RoughFit, ...]:
            small = thumbnail(self._atlases.library, entry, "mr")
            return self.registrar.rough(small, (False, True)[: 1 + mirror], search=search)

        jobs = [((self._key(entry), search, mirror), partial(attempt, one, entry)) for entry in entries]
        return self._atlases.stages.run_each("pose", jobs)

    def refined(self, candidates: Sequence[Candidate]) -> list[tuple[Entry, Warp | str]]:
        def one(entry: Entry, fit: RoughFit) -> Warp:
            return self.registrar.refine(self._atlases.library.image(entry, "mr"), fit.warp)

        jobs = [
            (
                (self._key(entry), asdict(fit.warp.pose), digest(fit.lncc.tobytes().hex())),
                partial(attempt, one, entry, fit),
            )
            for entry, fit in candidates
        ]
        outcomes = self._atlases.stages.run_each("register", jobs)
        return [(one.entry, outcome) for one, outcome in zip(candidates, outcomes, strict=True)]

    def likeliest(self, entries: Sequence[Entry]) -> list[tuple[Entry, Warp | str]]:
        """One registration of each atlas. One with lungs is not mirrored, since heart and liver are not symmetric."""
        candidates, failed = [], list[tuple[Entry, Warp | str]]()
        for entry, fits in zip(entries, self.rough(entries, search=True), strict=True):
            if isinstance(fits, str):
                failed.append((entry, fits))
            else:
                allowed = [fit for fit in fits if not (fit.warp.pose.mirrored and entry.lung_volume_ml)]
                candidates.append(Candidate(entry, likeliest(allowed)))
        return [*self.refined(candidates), *failed]

    def _key(self, entry: Entry) -> str:
        return replace(self._atlases.dependencies(ANY_WITH_ATLASES, [entry]), results=self._results).key("register")


def attempt[Result](register: Callable[..., Result], *arguments: object) -> Result | str:
    """The result, or why there is none. A failure is stored too, so that it is not tried again."""
    try:
        return register(*arguments)
    except RegistrationError as error:
        return str(error)
