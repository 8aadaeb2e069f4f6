"""A folder that `sapct pet-bias` wrote, as nodes."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer

from AtlasBoneCompareLib.scene.state import State
from AtlasBoneCompareLib.scene.tables import fill, rounded
from SAPPseudoCTLib.scene.display import CT, Look, putVolume
from SAPPseudoCTLib.scene.voxels import Node, Voxels

_MAP = "bias."
_COLOURS, _CLEAR_BELOW = 256, 0.1
_BLUE, _RED = (0.1, 0.3, 0.9), (0.85, 0.05, 0.1)
_MEASURES = {"error_percent": "Error of the mean, %", "rmb_percent": "RMB, %", "rmab_percent": "RMAB, %"}


def takeBias(state: State, folder: Path, subject: str) -> None:
    record = json.loads((folder / "bias.json").read_bytes())
    kind = "simulated PET bias" if record["simulated"] else "PET bias"
    # A thigh has no lung.
    rows = [row for row in record["rows"] if all(row[name] is not None for name in _MEASURES)]
    columns: dict = {"Method": [row["method"] for row in rows], "Region": [row["region"] for row in rows]}
    columns |= {title: rounded((row[name] for row in rows), 1) for name, title in _MEASURES.items()}
    fill(state.ensureOutput("bias_table", "vtkMRMLTableNode", kind), columns).SetName(f"{subject} {kind}")
    for role in state.outputRoles():
        if role.startswith(_MAP):
            state.removeOutput(role)
    methods = list(dict.fromkeys(columns["Method"]))
    for number, method in enumerate(methods):
        look = Look(f"{subject} {method} {kind}", (-20, 20), ("%", "%"), legend="%")
        volume = putVolume(state, f"{_MAP}{number}", Voxels.read(folder / f"bias-{method}.nii.gz"), look)
        volume.GetDisplayNode().SetAndObserveColorNodeID(_colours(state).GetID())
    note = " ".join([f"{subject}.", record["note"], *(finding["message"] for finding in record["findings"])])
    state.set("bias", {"folder": str(folder), "note": note, "methods": methods})


def takeAnatomy(state: State, ct: Voxels) -> None:
    """What the bias maps lie over."""
    putVolume(state, f"{_MAP}ct", ct, replace(CT, name="CT under the PET bias"))


def anatomy(state: State) -> Node:
    return state.output(f"{_MAP}ct")


def _colours(state: State) -> Node:
    """Blue to red, and clear under a tenth of the range."""
    table = state.ensureOutput("bias_colours", "vtkMRMLColorTableNode", "Bias colours")
    with slicer.util.NodeModify(table):
        table.SetTypeToUser()
        table.SetNumberOfColors(_COLOURS)
        table.GetLookupTable().SetTableRange(0, _COLOURS - 1)
        for number, value in enumerate(np.linspace(-1, 1, _COLOURS)):
            strong, opacity = np.array(_RED if value > 0 else _BLUE), float(abs(value) > _CLEAR_BELOW)
            table.SetColor(number, str(number), *(1 + (0.3 + 0.7 * abs(value)) * (strong - 1)), opacity)
    return table


def biasMaps(state: State) -> dict[str, Node]:
    methods = state.get("bias", {}).get("methods", [])
    return {method: state.output(f"{_MAP}{number}") for number, method in enumerate(methods)}
