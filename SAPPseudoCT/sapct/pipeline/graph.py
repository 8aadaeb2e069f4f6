"""The stages as a user steps through them. Only the standard library is needed, so Slicer builds its panel from it."""

from dataclasses import dataclass

from sapct.settings import Settings
from sapct.synthesis.methods import METHODS, Method


@dataclass(frozen=True)
class Stage:
    name: str
    title: str
    after: tuple[str, ...] = ()
    """The steps whose results it reads."""
    sections: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()

    def shown_sections(self, method: Method) -> tuple[str, ...]:
        """The settings that are offered at this step. Each section belongs to one step."""
        placed = {name for step in STAGES.values() for name in step.sections}
        if self.name == "regress":
            return tuple(name for name in method.sections if name not in placed)
        if self.after:
            return self.sections
        # A section that nothing claims could bear on anything, so it goes with the first step.
        placed |= {*_NOT_OF_A_RUN, *(name for one in METHODS.values() for name in one.sections)}
        return (*self.sections, *(name for name in Settings().sections() if name not in placed))

    def used_sections(self, method: Method) -> tuple[str, ...]:
        """The settings that its result depends on, beyond those of the steps before it."""
        if self.name == "regress":
            return (*method.sections, "attenuation")
        return self.shown_sections(method) if self.applies_to(method) else ()

    def applies_to(self, method: Method) -> bool:
        if self.name in ("register", "select"):
            return method.registers != "nothing"
        return method.corrected or self.name != "correct"


_NOT_OF_A_RUN = ("alignment", "learning", "simulation")

STAGES = {
    step.name: step
    for step in (
        Stage("preprocess", "Preprocess", (), ("preprocess",), ("mr", "nac_pet")),
        Stage("body", "Body", ("preprocess",), ("body",)),
        Stage("lungs", "Lungs", ("body",), ("lungs",)),
        Stage("register", "Register", ("preprocess",), ("registration",)),
        Stage("select", "Select atlases", ("lungs", "register"), ("intensity", "selection"), ("water", "fat")),
        Stage("regress", "Regress", ("select",), inputs=("out_phase", "pet")),
        Stage("correct", "Lesions and gas", ("regress",), ("corrections",)),
        Stage("mumap", "μ-map", ("correct",), ("attenuation", "bone")),
    )
}
LAST_STAGE = "mumap"


def stages_until(name: str) -> list[str]:
    names = list(STAGES)
    return names[: names.index(name) + 1]
