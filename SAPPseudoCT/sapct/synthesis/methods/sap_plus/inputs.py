"""The inputs of `sap-plus`: those of every method, and the network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sapct.image import Array
from sapct.synthesis.inputs import Inputs
from sapct.synthesis.methods.sap_plus.choice import chosen_atlases
from sapct.synthesis.methods.sap_plus.inference import Opinion, opinion
from sapct.synthesis.methods.sap_plus.layers import target_layers, unshaded
from sapct.synthesis.methods.sap_plus.model import Model
from sapct.synthesis.supply import AtlasSupply, Candidate

_BEST_FITS = 5


@dataclass(eq=False)
class PlusInputs(Inputs):
    """`atlases` may hold an atlas twice, once as its mirror image; `atlas_ids` names it once."""

    model: Model | None = None
    scale: float = 1.0
    """The patient's size relative to the atlases'."""
    alone: Callable[[], Opinion | None] = lambda: None
    """The network's opinion without atlases."""
    simulated: float = 0.0
    """The share of the library that is of CTs alone."""
    unshaded: Callable[[], Array | None] = lambda: None

    @classmethod
    def of(cls, supply: AtlasSupply) -> "PlusInputs":
        scan, settings = supply.scan, supply.settings
        model = Model.of(supply.model("sap-plus")) if settings.plus.corrector else None
        scale = _size(supply.candidates(search=True))

        mr = cache(lambda: unshaded(scan))

        @cache
        def alone() -> Opinion | None:
            if not model:
                return None
            return opinion(model, target_layers(scan, mr(), dixon=settings.plus.dixon), scan.mr.grid, scale)

        simulated = float(np.mean([entry.ct_only for entry in supply.entries]))
        if model and not settings.plus.atlases:
            return cls(scan, [], settings, (), (), model, scale, alone, simulated, mr)
        atlases, dropped = chosen_atlases(supply, expected_bone=lambda: found.bone if (found := alone()) else None)
        used = [entry.alias for entry in supply.entries if entry.alias in atlases.ids]
        return cls(scan, atlases, settings, used, dropped, model, scale, alone, simulated, mr)

    def selection_matrix(self, stored: Callable[[Callable[[], Any]], Any]) -> Array:
        numbers = [0, *(self.atlas_ids.index(name) + 1 for name in getattr(self.atlases, "ids", ()))]
        return stored(lambda: np.array(numbers, np.uint16)[self.fused.asm] * self.target.body.array)


def _size(candidates: Sequence[Candidate]) -> float:
    best = sorted(candidates, key=lambda one: -one.fit.lncc.sum(dtype=np.float32))[:_BEST_FITS]
    of_best, of_all = (np.median([one.fit.warp.pose.scale for one in some]) for some in (best, candidates))
    # An enlarged atlas is smooth, and may fit a large tumour well by that alone.
    return float(min(of_best, max(of_all, 1)))
