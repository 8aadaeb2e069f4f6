"""Bone accuracy against the number of atlases (comparison paper, Fig. 1), from the registrations at hand."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sapct.study.scores import Reference
from sapct.synthesis.inputs import Inputs
from sapct.synthesis.methods import Method
from sapct.synthesis.warped import WarpedAtlases

CURVE_MEASURES = ("dice", "rvd_percent")


def atlas_counts(most: int) -> list[int]:
    """1, 2, 3, 5, 9, 17, … and all, which together cost about three passes over the atlases.

    Odd counts keep tied votes, which count against bone, from putting a zigzag into the curve.
    """
    return sorted({1, most, *(2**power + 1 for power in range(most.bit_length()) if 2**power < most)})


def curve(method: Method, inputs: Inputs, reference: Reference, seed: int) -> list[dict[str, Any]]:
    """Bone overlap against atlas count. Atlases are added in one random order, so the subsets are nested."""
    order: Sequence[int] = np.random.default_rng(seed).permutation(len(inputs.atlases)).tolist()
    points = []
    for count in atlas_counts(len(order)):
        some = WarpedAtlases([str(index) for index in order[:count]], lambda index: inputs.atlases[order[index]])
        measures = reference.bone_overlap(method.estimate(replace(inputs, atlases=some, atlas_ids=some.ids)))
        points.append({"atlases": count} | {name: measures[name] for name in CURVE_MEASURES})
    return points
