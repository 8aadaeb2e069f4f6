"""The places to look at: a map's highest values, and where a result is least to be trusted."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from sapct.findings import KINDS
from sapct.pipeline.graph import LAST_STAGE
from sapct.quality.verdict import rank
from SAPPseudoCTLib.scene.state import State
from SAPPseudoCTLib.scene.voxels import Voxels, flipped

_APART_MM, _BLOCK_MM, _MOST_PEAKS = 30.0, 10.0, 20


def peaks(values: Voxels) -> Iterator[tuple[float, list[float]]]:
    """The largest values with their RAS positions, in descending order and well separated from each other."""
    indices = np.argwhere(values.array > 0)
    heights, positions = values.array[tuple(indices.T)], values.ras(indices)
    while len(heights):
        top = heights.argmax()
        yield float(heights[top]), positions[top].tolist()
        far = np.linalg.norm(positions - positions[top], axis=1) > _APART_MM
        heights, positions = heights[far], positions[far]


def severity(finding: dict) -> str:
    kind = KINDS.get(finding["kind"])  # a saved scene may hold kinds that no longer exist
    return kind.severity if kind else "note"


def byGravity(findings: list[dict]) -> list[dict]:
    return sorted(findings, key=lambda one: -rank(KINDS[one["kind"]]) if one["kind"] in KINDS else 0)


def doubtfulPlaces(state: State) -> list[tuple[str, list[float]]]:
    """Why and where, in RAS: the findings that cast doubt, gravest first, and then the highest expected errors."""
    findings = byGravity(state.facts(LAST_STAGE).get("record", {}).get("findings", []))
    doubts = (one for one in findings if severity(one) != "note" or one["kind"] in ("doubtful-region", "void"))
    places = [(one["message"], flipped(one["position"])) for one in doubts if one["position"]]
    if error := state.output("uncertainty"):
        for hu, position in islice(peaks(_blockMeans(Voxels.ofVolume(error))), _MOST_PEAKS):
            if all(np.linalg.norm(np.subtract(position, other)) > _APART_MM for _, other in places):
                places.append((f"The expected error is about {hu:.0f} HU here.", position))
    return places


def _blockMeans(values: Voxels) -> Voxels:
    """One voxel on the edge of a bone is always uncertain; a region that is so deserves a look."""
    steps = np.maximum(np.rint(_BLOCK_MM / np.linalg.norm(values.ijkToRas[:3, :3], axis=0)), 1).astype(int)
    steps = np.minimum(steps, values.array.shape[::-1])
    means = values.array
    for axis, step in enumerate(steps[::-1]):
        whole = means[(slice(None),) * axis + (slice(means.shape[axis] // step * step),)]
        means = whole.reshape(*whole.shape[:axis], -1, step, *whole.shape[axis + 1 :]).mean(axis + 1, dtype=np.float32)
    toVoxels = np.diag([*steps, 1.0])
    toVoxels[:3, 3] = (steps - 1) / 2
    return Voxels(means, values.ijkToRas @ toVoxels)
