"""What the pipeline offers a method to prepare its inputs from."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from sapct.findings import Finding
from sapct.image import Array, Image
from sapct.library.manifest import Entry
from sapct.library.storage import Library
from sapct.preprocess.scan import Scan
from sapct.progress import Progress
from sapct.registration import Registrar
from sapct.registration.fast.rough import RoughFit
from sapct.registration.warp import Warp
from sapct.settings import Settings
from sapct.synthesis.inputs import Inputs
from sapct.synthesis.methods import Need
from sapct.synthesis.template import TEMPLATE_ID
from sapct.synthesis.warped import WarpedAtlas, WarpedAtlases


class Candidate(NamedTuple):
    """An atlas in one pose."""

    entry: Entry
    fit: RoughFit


class LibrarySupply(Protocol):
    """Some of a library's atlases, before there is a target."""

    library: Library
    entries: Sequence[Entry]
    """The atlases in use. Nothing may be read of any other, or a leave-one-out would leak."""

    earlier: Mapping[str, Mapping[str, Array]]
    """By method, a model that was trained on some of these atlases and on no others."""

    @property
    def progress(self) -> Progress: ...

    def checkpoint(self, method: str) -> Path | None:
        """A file for the state of an unfinished training on exactly these atlases. It is removed afterwards."""

    def for_training(self, scan: Scan, entries: Sequence[Entry]) -> "AtlasSupply":
        """One of the library's patients as the target of these atlases, with the library's build settings."""


class AtlasSupply(LibrarySupply, Protocol):
    """A library's atlases together with a target. Registrations are computed when first needed, and are cached."""

    scan: Scan
    settings: Settings

    @property
    def standardised(self) -> Scan:
        """The target on the atlases' intensity scale."""

    @property
    def registrar(self) -> Registrar: ...

    def model(self, method: str) -> Mapping[str, Array]:
        """What the method's `train` returned; empty if the library has not been trained."""

    def candidates(self, *, search: bool) -> list[Candidate]:
        """The rough fits of the likely atlases and their mirror images; with `search`, in each turn and size."""

    def bone_of(self, entry: Entry) -> Image:
        """An atlas's share of bone, in coarse voxels."""

    def refined(self, candidates: Sequence[Candidate]) -> tuple[list[tuple[Entry, Warp]], tuple[Finding, ...]]:
        """The full registrations of those that have one, and a finding for each other."""

    def warped_atlases(self) -> tuple[WarpedAtlases, tuple[Finding, ...]]:
        """The atlases that could be registered, and a finding for each other."""

    def warped_template(self) -> WarpedAtlas: ...


def usual_inputs(supply: AtlasSupply, needs: Need) -> Inputs:
    """The inputs of a method that has no model."""
    if Need.TEMPLATE in needs:
        return Inputs(supply.standardised, [supply.warped_template()], supply.settings, [TEMPLATE_ID])
    if Need.ATLASES in needs:
        atlases, dropped = supply.warped_atlases()
        return Inputs(supply.standardised, atlases, supply.settings, atlases.ids, dropped)
    return Inputs(supply.scan, [], supply.settings)
