"""The list of methods, which needs only the standard library so that help texts and widgets can show it.

Each method is a module here, named like the method, with these functions:

- `estimate(inputs: Inputs) -> Estimate`.
- `prepare(supply: AtlasSupply) -> Inputs`, if it needs a model. Other methods get the inputs that their needs name.
- `train(supply: LibrarySupply) -> dict[str, Array]`, if it needs a model. `supply.model` later gives those arrays.
"""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from enum import Flag, auto
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from sapct.errors import InputError
from sapct.settings.schema import unknown

if TYPE_CHECKING:
    from sapct.image import Array
    from sapct.synthesis.inputs import Estimate, Inputs
    from sapct.synthesis.supply import AtlasSupply, LibrarySupply


class Need(Flag):
    """What a method takes from the library."""

    NOTHING = 0
    ATLASES = auto()
    """Each atlas, warped onto the target."""
    TEMPLATE = auto()
    """The library's average atlas, warped onto the target."""
    MODEL = auto()
    """Something that it trains on the library."""


@dataclass(frozen=True)
class Method:
    """The declaration of a pseudo-CT or bone segmentation method. Its code is in the module of the same name."""

    name: str
    title: str
    sections: tuple[str, ...] = ()
    """The sections of the settings that its estimate reads."""
    needs: Need = Need.ATLASES
    bone_only: bool = False
    """Whether it yields a bone mask instead of a pseudo-CT."""
    rules: tuple[Literal["lesions", "gas"], ...] = ()
    """The corrections that are applied to its estimate."""
    prepare_sections: tuple[str, ...] = ()
    """Those of `sections` that its own `prepare` reads."""

    @property
    def preparation(self) -> str:
        """Methods with the same preparation share their inputs."""
        return self.name if Need.MODEL in self.needs else str(self.needs)

    def prepare(self, supply: AtlasSupply) -> Inputs:
        """Fetch what the method needs for one target."""
        from sapct.synthesis.supply import usual_inputs

        return self._module.prepare(supply) if Need.MODEL in self.needs else usual_inputs(supply, self.needs)

    def train(self, supply: LibrarySupply) -> dict[str, Array]:
        """The model of a method that needs one, as plain arrays."""
        return self._module.train(supply)

    def estimate(self, inputs: Inputs) -> Estimate:
        """Compute the method's pseudo-CT or bone mask, before the rules for lesions and gas.

        Args:
            inputs: The target and the warped atlases. A method with a model takes only those of its own `prepare`.

        Returns:
            `values` on the target's grid, in HU or boolean if `bone_only`, with findings and any uncertainty in HU.

        Example:
            >>> from sapct.synthesis.inputs import Inputs
            >>> library = sapct.Library("library")
            >>> inputs = Inputs(library.load(library.entry("phantom-1")).scan, [], sapct.Settings())
            >>> estimate = METHODS["three-class"].estimate(inputs)
            >>> print(np.unique(sapct.hu_to_mu(estimate.values).round(3)))
            [0.    0.022 0.098]
        """
        return self._module.estimate(inputs)

    @property
    def _module(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.{self.name.replace('-', '_')}")


METHODS = {
    method.name: method
    for method in (
        Method(
            "sap-plus",
            "Atlas fusion with a U-Net",
            ("plus", "corrections", "bone"),
            Need.ATLASES | Need.MODEL,
            rules=("lesions",),
            prepare_sections=("plus",),
        ),
        Method(
            "sap", "Sorted-atlas pseudo-CT", ("selection", "clustering", "regression", "bone"), rules=("lesions", "gas")
        ),
        Method("hofmann", "Hofmann's Gaussian process regression", ("hofmann", "regression", "bone")),
        Method("dixon", "Air, lung, and a mix of fat and water", needs=Need.NOTHING),
        Method("three-class", "Air, lung and soft tissue", needs=Need.NOTHING),
        Method("three-class-corrected", "Three classes, with lung lesions", ("corrections",), needs=Need.NOTHING),
        Method("gla", "Grey-level averaging"),
        Method("saa", "Single average atlas", needs=Need.TEMPLATE),
        Method("mv", "Majority voting", ("bone",), bone_only=True),
        Method("msp", "Most similar patient", ("fusion",)),
        Method("wca", "Weighted CT averaging", ("selection", "fusion")),
        Method("smv", "Sorted majority voting", ("fusion", "bone"), bone_only=True),
        Method("sba", "Shape-based averaging", ("bone",), bone_only=True),
    )
}
DEFAULT_METHOD = "sap-plus"
VALIDATED = (DEFAULT_METHOD, "sap", "dixon")
"""What a validation compares unless told: the default, the paper's, and what scanners do."""


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]


def default_method(*, library: bool, earlier_ct: bool) -> str:
    """Without a library, tissue classes fill in around an earlier CT. A result without bone must be asked for."""
    return "dixon" if earlier_ct and not library else DEFAULT_METHOD


def check_library(method: Method, *, given: bool) -> None:
    """Raise `InputError`, with the ways forward, if the method needs a library and none is given."""
    if method.needs and not given:
        raise InputError(
            f"the method {method.name} needs an atlas library: choose one (--library), or build one "
            "(sapct library build). Without a library, use the method dixon (--method dixon), which has no bone "
            "unless the patient's own CT is given too (--earlier-ct)"
        )
