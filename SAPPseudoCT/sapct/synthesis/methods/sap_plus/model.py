"""The `learn` stage: which of a library's patients train the corrector, and when the library's own will do."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import count

import numpy as np

from sapct.errors import NoAtlasError
from sapct.library.manifest import Entry
from sapct.library.storage import Library
from sapct.numerics.parallel import each
from sapct.storage.hashes import digest
from sapct.synthesis.methods.sap_plus.corrector import EDITION, Corrector
from sapct.synthesis.methods.sap_plus.features import IN_PHASE, OPPOSED, WATER_FAT, Layout
from sapct.synthesis.methods.sap_plus.inputs import PlusInputs
from sapct.synthesis.methods.sap_plus.training import PARTS, Lesson, lesson, train
from sapct.synthesis.supply import LibrarySupply


def corrector_key(library: Library, entries: Sequence[Entry]) -> str:
    return digest(EDITION, library.settings.learning, [library.content_hash(entry) for entry in entries])


def kept_corrector(library: Library, entries: Sequence[Entry]) -> Corrector | None:
    """The library's own, if it is whole and was learned from exactly these atlases. An excluded one must not leak."""
    with suppress(TypeError, ValueError):
        return Corrector(**library.read_corrector(corrector_key(library, entries)))
    return None


def corrector_of(supply: LibrarySupply) -> Corrector | None:
    """The corrector for these atlases, trained now if need be. None if no atlas can be registered to another."""
    return kept_corrector(supply.library, supply.entries) or supply.trained("sap-plus", lambda: _trained(supply))


def keep_corrector(supply: LibrarySupply) -> None:
    """Train the corrector and put it into the library, so that no run has to wait for it."""
    library, entries = supply.library, supply.entries
    if not kept_corrector(library, entries) and (corrector := corrector_of(supply)):
        library.write_corrector(corrector_key(library, entries), asdict(corrector))


def _trained(supply: LibrarySupply) -> Corrector | None:
    library, entries = supply.library, supply.entries
    if len(entries) < 2:
        return None
    settings = library.settings.learning
    # A fixed number of patients and of atlases for each keeps the time from growing with the library's square.
    places = np.unique(np.linspace(0, len(entries), settings.patients, endpoint=False).astype(int)).tolist()
    step_mm = np.median([library.image(entries[place], "lungs").grid.voxel_mm for place in places], axis=0)
    layout = Layout(max(_dixon(entries[place]) for place in places))
    done = count(1)

    def tick() -> None:
        supply.progress("learn", next(done), len(places) + PARTS + 1)

    def one(place: int) -> Lesson | None:
        patient, others = library.patient(entries[place]), [*entries[place + 1 :], *entries[:place]]
        for start in range(0, len(others), settings.atlases):
            # Patients who show other parts of the body cannot be registered; then the next ones are tried.
            with suppress(NoAtlasError):
                inputs = PlusInputs.of(supply.for_training(patient.scan, others[start : start + settings.atlases]))
                return lesson(inputs, patient, step_mm, layout, settings.samples // len(places))
        return None

    lessons = []
    for result in each(one, places):
        lessons += [result] if result else []
        tick()
    return (
        train(lessons, step_mm, layout, settings.steps, library.settings.bone.threshold_hu, tick) if lessons else None
    )


def _dixon(entry: Entry) -> int:
    return WATER_FAT if "fat" in entry.images else OPPOSED if "opposed_ratio" in entry.images else IN_PHASE
