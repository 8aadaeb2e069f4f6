"""The stages of a run, and what each depends on.

The engine's cache keys, and Slicer's rows of stages with their stale marks, all come from `Dependencies.key`. This
module needs only the standard library.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sapct.channels import Content, holding
from sapct.settings import Settings
from sapct.synthesis.methods import DEFAULT_METHOD, METHODS, Method, Need
from sapct.version import code_hash

EVERY_IMAGE: tuple[str, ...] = ()


@dataclass(frozen=True)
class Stage:
    """One node of the graph. A stage without a title has no row of its own in Slicer."""

    name: str
    title: str = ""
    after: tuple[str, ...] = ()
    """The stages whose results it reads."""
    sections: tuple[str, ...] = ()
    """The sections of the settings that it reads."""
    inputs: tuple[str, ...] = ()
    """The patient's inputs that it reads."""
    atlas_images: tuple[str, ...] | None = None
    """The images that it reads of each atlas: some, `EVERY_IMAGE` or None."""
    runs_for: Callable[[Method], bool] = lambda method: True
    of_method: Callable[[Method], object] = lambda method: None
    """Gives the property of the method that the stage's result depends on."""
    method_sections: Callable[[Method], tuple[str, ...]] = lambda method: ()
    """The method's own sections that it reads too."""

    def read_sections(self, method: Method) -> tuple[str, ...]:
        return *self.sections, *self.method_sections(method)


def _needing(*needs: Need) -> Callable[[Method], bool]:
    return lambda method: any(need in method.needs for need in needs)


_USES_ATLASES = _needing(Need.ATLASES, Need.TEMPLATE)
_CHANNELS = holding(Content.DIXON, Content.MR)[1:]

GRAPH = {
    stage.name: stage
    for stage in (
        Stage("preprocess", "Preprocess", (), ("preprocess",), ("mr", "nac_pet", "pet")),
        Stage("body", "Body", ("preprocess",), ("body",), ("body_mask",)),
        Stage("lungs", "Lungs", ("body",), ("lungs",), ("lung_mask", "lung_seeds")),
        # The MR with its voids and effusions filled in, which is what atlases are registered to.
        Stage("fill", after=("lungs",)),
        Stage(
            "landmarks",
            sections=("intensity",),
            atlas_images=("mr", "body", "lungs"),
            runs_for=lambda method: method.needs in (Need.ATLASES, Need.TEMPLATE),
        ),
        Stage(
            "template",
            after=("landmarks",),
            sections=("registration",),
            atlas_images=EVERY_IMAGE,
            runs_for=_needing(Need.TEMPLATE),
        ),
        Stage("learn", atlas_images=EVERY_IMAGE, runs_for=_needing(Need.MODEL), of_method=lambda method: method.name),
        Stage("register", "Register", ("fill", "template"), ("registration",), (), ("mr",), _USES_ATLASES),
        Stage(
            "select",
            "Select atlases",
            ("fill", "body", "lungs", "landmarks", "register", "learn"),
            ("intensity", "selection"),
            _CHANNELS,
            EVERY_IMAGE,
            _USES_ATLASES,
            lambda method: method.preparation,
            lambda method: method.prepare_sections,
        ),
        Stage(
            "regress",
            "Regress",
            ("fill", "body", "lungs", "select", "learn"),
            ("attenuation",),
            (*_CHANNELS, "pet"),
            of_method=lambda method: method.name,
            method_sections=lambda method: method.sections,
        ),
        Stage("correct", "Lesions and gas", ("regress",), ("corrections",), runs_for=lambda method: bool(method.rules)),
        # The patient's earlier CT, if there is one: its bones on the MR, and then in the method's result.
        Stage("place", after=("fill", "body"), sections=("earlier_ct",), inputs=("earlier_ct",)),
        Stage("merge", after=("place", "regress", "correct"), sections=("corrections", "attenuation", "bone")),
        Stage("mumap", "μ-map", ("merge",), ("earlier_ct", "attenuation", "bone"), ("bone_mask", "corrections")),
        Stage(
            "score", after=("fill", "body"), sections=("alignment", "bone", "attenuation"), inputs=("ct", "pseudo_ct")
        ),
    )
}
STAGES = {name: stage for name, stage in GRAPH.items() if stage.title}
"""The stages that a user steps through in Slicer, in order."""
LAST_STAGE = "mumap"


@dataclass(frozen=True)
class Dependencies:
    """Fingerprints of all that the stages of one run can depend on. Any JSON value serves as a fingerprint."""

    settings: Settings
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """The fingerprint of each given patient input, by name."""
    method: Method = METHODS[DEFAULT_METHOD]
    atlases: Callable[[tuple[str, ...]], Any] = lambda images: None
    """Gives the fingerprint of these images of the atlases in use."""
    results: Mapping[str, Any] = field(default_factory=dict)
    """Fingerprints of finished stages' results. Later stages depend on these instead of those stages' keys."""

    def key(self, name: str) -> str:
        """A hash that changes whenever the stage's result may: with an input, a setting, an atlas or the code."""
        return self.keys(name)[name]

    def keys(self, *names: str) -> dict[str, str]:
        """The keys of these stages and of those that they follow."""
        keys: dict[str, str] = {}

        def visit(stage: Stage) -> str:
            if stage.name not in keys:
                parts = (
                    [
                        code_hash(),
                        stage.name,
                        [self.results.get(earlier) or visit(GRAPH[earlier]) for earlier in stage.after],
                        [vars(getattr(self.settings, section)) for section in stage.read_sections(self.method)],
                        [self.inputs.get(role) or None for role in stage.inputs],
                        None if stage.atlas_images is None else self.atlases(stage.atlas_images),
                        stage.of_method(self.method),
                    ]
                    if stage.runs_for(self.method)
                    else None
                )
                keys[stage.name] = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
            return keys[stage.name]

        for name in names:
            visit(GRAPH[name])
        return keys


def stages_until(name: str) -> list[str]:
    names = list(STAGES)
    return names[: names.index(name) + 1]


def offered_sections(stage: Stage, method: Method) -> tuple[str, ...]:
    """The settings that Slicer offers at a stage. Each section appears once: at the last stage that lists it."""
    homes = {section: one.name for one in STAGES.values() for section in one.method_sections(method)}
    homes |= {section: one.name for one in STAGES.values() for section in one.sections}
    return tuple(section for section in stage.read_sections(method) if homes[section] == stage.name)
