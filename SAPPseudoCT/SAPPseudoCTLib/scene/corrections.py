"""A patient's corrections: a label map of their own, from which the pseudo-CT, the μ-map and the bone follow.

An edit of one of those three in another module is taken into the label map, so it counts and is kept like a stroke.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import slicer

from sapct.attenuation import hu_to_mu, mu_to_hu
from sapct.errors import InputError
from sapct.image import Box
from sapct.labels import HU_RANGE, SET_HU, Label
from sapct.manual import BONE_ONLY_HU, Tissues, corrected, corrected_box, tiles, within_reach
from sapct.pipeline.graph import LAST_STAGE
from SAPPseudoCTLib.scene.display import LOOKS, nameLabels, putVolume
from SAPPseudoCTLib.scene.placing import asImage, onGrid, placed
from SAPPseudoCTLib.scene.segments import labelmapOf, maskOf, putMask
from SAPPseudoCTLib.scene.stamps import modifiedAt
from SAPPseudoCTLib.scene.state import FOLLOWERS, State
from SAPPseudoCTLib.scene.voxels import Voxels

_MOST_STEPS = 100
_SAME_MU = 1e-5
_NAMES = [*(label.heading for label in Label), "Set HU"]

Step = tuple[np.ndarray, np.ndarray]
"""Flat indices, and the labels to put there."""


@dataclass
class _History:
    undo: deque[Step] = field(default_factory=lambda: deque(maxlen=_MOST_STEPS))
    redo: deque[Step] = field(default_factory=deque)
    settled: dict[str, object] = field(default_factory=dict)
    """The modification times at which the nodes last agreed with the label map."""


class Corrections:
    def __init__(self, state: State) -> None:
        self._state = state.pinned()
        # VTK keeps a Python attribute for as long as the node lives, so a scene that is loaded begins anew.
        self._history = state.node.history = getattr(state.node, "history", None) or _History()
        self._undo, self._redo = self._history.undo, self._history.redo

    @property
    def available(self) -> bool:
        return all(map(self._state.output, ("uncorrected", "preprocessed"))) and not self._state.reshaped()

    @property
    def canUndo(self) -> bool:
        return bool(self._undo and self._state.output("corrections"))

    @property
    def canRedo(self) -> bool:
        return bool(self._redo and self._state.output("corrections"))

    def begin(self) -> None:
        """Make the label map now, so that the first stroke is as quick as the rest."""
        self.absorbEdits()
        _ = self._labels
        self._dropSurface()
        self._history.settled = self._times()

    def paint(self, mask: Voxels, label: int) -> None:
        """Give the mask's voxels a `Label`, or `SET_HU` plus a value; 0 takes their corrections back."""
        if not self.available:
            raise InputError("Generate a pseudo-CT first.")
        if label not in (0, *Label) and not HU_RANGE[0] <= label - SET_HU <= HU_RANGE[1]:
            raise InputError(f"{label} is no label of a correction.")
        self.absorbEdits()
        box, inside = placed(mask.trimmed(), self._base)
        voxels = [index + part.start for index, part in zip(np.nonzero(inside), box, strict=True)]
        self._do(np.ravel_multi_index(voxels, self._base.array.shape), label)

    def clear(self) -> None:
        self.absorbEdits()
        self._do(np.flatnonzero(self._labels), 0)

    def undo(self) -> None:
        self.absorbEdits()
        if self.canUndo:
            self._redo.append(self._write(*self._undo.pop()))

    def redo(self) -> None:
        self.absorbEdits()
        if self.canRedo:
            self._undo.append(self._write(*self._redo.pop()))

    def absorbEdits(self) -> None:
        state = self._state
        if not state.output("uncorrected") and (first := state.output("pseudo_ct")):
            putVolume(state, "uncorrected", Voxels.ofVolume(first), LOOKS["uncorrected"])
        if not self.available or self._history.settled == (now := self._times()):
            return
        before = self._history.settled
        edited = [role for role in now if now[role] != before.get(role)]
        if "corrections" in edited and before:
            self._tidyLabels()
        elif changes := list(self._differences(edited)):
            labels = self._labels.copy()
            for where, values in changes:
                labels[where] = values
            indices = np.flatnonzero(labels != self._labels)
            self._do(indices, labels.ravel()[indices], follow=False)
        else:
            self._history.settled = now
            return
        self._rebuild()

    def rebase(self, result: Voxels, mrToWorld: np.ndarray) -> None:
        """Lay the corrections over a new run's pseudo-CT or bone mask. They go where the MR has gone."""
        state = self._state
        if not state.output("pseudo_ct"):
            result = Voxels((result.array > 0) * np.int16(BONE_ONLY_HU), result.ijkToRas)
        putVolume(state, "uncorrected", result, LOOKS["uncorrected"])
        if node := state.output("corrections"):
            old = Voxels.ofVolume(node)
            moved = Voxels(old.array, mrToWorld @ np.linalg.solve(state.get("mrToWorld", mrToWorld), old.ijkToRas))
            if not (moved.isOn(result) and old.isOn(result)):
                Voxels(onGrid(moved, result).astype(np.int16), result.ijkToRas).intoVolume(node)
                self._undo.clear()
                self._redo.clear()
            self._rebuild()
        state.set("mrToWorld", mrToWorld.tolist())
        self._history.settled = self._times()

    def load(self, labels: Voxels) -> None:
        """Replace the corrections with a label map of them."""
        self._labels[...] = onGrid(labels, self._base)
        self._rebuild()

    @property
    def _base(self) -> Voxels:
        return Voxels.ofVolume(self._state.output("uncorrected"))

    @property
    def _labels(self) -> np.ndarray:
        state = self._state
        if not state.output("corrections"):
            self._undo.clear()
            self._redo.clear()
            table = state.ensureOutput("correction_names", "vtkMRMLColorTableNode", "Correction names")
            nameLabels(table, _NAMES)
            node = state.ensureOutput("corrections", "vtkMRMLLabelMapVolumeNode", "Corrections")
            Voxels(np.zeros(self._base.array.shape, np.int16), self._base.ijkToRas).intoVolume(node)
            node.CreateDefaultDisplayNodes()
            node.GetDisplayNode().SetAndObserveColorNodeID(table.GetID())
        return slicer.util.arrayFromVolume(state.output("corrections"))

    @property
    def _record(self) -> dict[str, Any]:
        return self._state.facts(LAST_STAGE)["record"]

    @property
    def _kvp(self) -> float:
        return self._record["settings"]["attenuation"]["kvp"]

    @property
    def _tissues(self) -> Tissues:
        mr, dixon = (
            (node := self._state.output(role)) and asImage(Voxels.ofVolume(node))
            for role in ("preprocessed", "dixon_ct")
        )
        return Tissues(mr, dixon, self._record["settings"]["bone"]["threshold_hu"], self._record.get("lung_mean_hu"))

    def _expected(self) -> np.ndarray:
        if not self._state.output("corrections"):
            return self._base.array
        return corrected(asImage(self._base), self._labels, self._tissues).array

    def _times(self) -> dict[str, object]:
        return {role: modifiedAt(self._state.output(role)) for role in (*FOLLOWERS, "corrections")}

    def _differences(self, roles: Iterable[str]) -> Iterable[tuple[np.ndarray, Any]]:
        """Where these nodes are not what the label map makes them, and the labels that would."""
        expected, output = self._expected(), self._state.output
        for role in (role for role in FOLLOWERS if role in roles and output(role)):
            if role != "bone":
                values = slicer.util.arrayFromVolume(output(role))
                isMu = role == "mumap"
                differs = np.abs(values - hu_to_mu(expected, self._kvp)) > _SAME_MU if isMu else values != expected
                hu = mu_to_hu(values[differs], self._kvp) if isMu else values[differs].astype(np.float32)
                if hu.size:
                    yield differs, SET_HU + np.rint(hu.clip(*HU_RANGE))
            elif labelmapOf(output(role)):
                bone = onGrid(maskOf(output(role)), self._base) > 0
                if (differs := bone != (expected >= self._tissues.bone_hu)).any():
                    yield differs, np.where(bone[differs], Label.BONE, Label.NO_BONE)

    def _tidyLabels(self) -> None:
        """After the label map itself was edited, or deleted."""
        self._undo.clear()
        self._redo.clear()
        if node := self._state.output("corrections"):
            labels = onGrid(Voxels.ofVolume(node), self._base).astype(np.int16)
            labels[(labels < 0) | ((labels > max(Label)) & (labels < SET_HU + HU_RANGE[0]))] = 0
            Voxels(labels, self._base.ijkToRas).intoVolume(node)

    def _do(self, indices: np.ndarray, labels: Any, follow: bool = True) -> None:
        if indices.size:
            step = self._write(indices, labels, follow)
            self._undo.append(step)
            self._redo.clear()

    def _write(self, indices: np.ndarray, labels: Any, follow: bool = True) -> Step:
        """Returns the step that takes it back."""
        before = self._labels.flat[indices]
        self._labels.flat[indices] = labels
        slicer.util.arrayFromVolumeModified(self._state.output("corrections"))
        if follow:
            voxels = np.unravel_index(indices, self._labels.shape)
            self._follow(tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in voxels))
        return indices, before

    def _follow(self, box: Box) -> None:
        """Bring the results up to date after a change within the box."""
        state, base, tissues = self._state, asImage(self._base), self._tissues
        if not (state.output("pseudo_ct") and state.output("mumap")):
            self._rebuild()
            return
        hu, mu = (slicer.util.arrayFromVolume(state.output(role)) for role in ("pseudo_ct", "mumap"))
        for tile in tiles(within_reach(box, base.grid), base.grid):
            hu[tile] = corrected_box(base, self._labels, tissues, tile)
            mu[tile] = hu_to_mu(hu[tile], self._kvp)
        for role in ("pseudo_ct", "mumap"):
            slicer.util.arrayFromVolumeModified(state.output(role))
        self._settle(hu)

    def _rebuild(self) -> None:
        hu, place = self._expected(), self._base.ijkToRas
        for role in filter(self._state.output, ("pseudo_ct", "mumap")):
            values = hu_to_mu(hu, self._kvp) if role == "mumap" else hu
            Voxels(values, place).intoVolume(self._state.output(role), inPlace=True)
        self._settle(hu)

    def _dropSurface(self) -> None:
        """The bone's surface would be made anew at every stroke."""
        if bone := self._state.output("bone"):
            bone.RemoveClosedSurfaceRepresentation()

    def _settle(self, hu: np.ndarray) -> None:
        state = self._state
        self._dropSurface()
        putMask(state, "bone", Voxels(hu >= self._tissues.bone_hu, self._base.ijkToRas))
        state.removeOutput("corrected_pet")
        self._history.settled = self._times()
        state.node.Modified()
