"""The inputs of `sap-plus`: those of every method, the fusion of the atlases, and the corrector."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sapct.image import Array
from sapct.synthesis.inputs import Inputs
from sapct.synthesis.methods.sap_plus.corrector import Corrector
from sapct.synthesis.methods.sap_plus.fusion import Fused, fuse
from sapct.synthesis.supply import AtlasSupply


@dataclass(eq=False)
class PlusInputs(Inputs):
    corrector: Callable[[], Corrector | None] = lambda: None
    """Called only when an estimate is computed, since it may have to train first."""

    @classmethod
    def of(cls, supply: AtlasSupply, corrector: Callable[[], Corrector | None] = lambda: None) -> "PlusInputs":
        # The fusion looks at each atlas once, so keeping them would only cost memory.
        atlases, dropped = supply.warped_atlases(keep=False)
        return cls(supply.standardised, atlases, supply.settings, atlases.ids, dropped, corrector)

    @cached_property
    def fused(self) -> Fused:
        return fuse(self.target.mr.array, self.soft_tissue, self.grid, self.atlases, self.settings.selection.window_mm)

    def selection_matrix(self, stored: Callable[[Callable[[], Any]], Any]) -> Array:
        return stored(lambda: self.fused.asm * self.target.body.array)
