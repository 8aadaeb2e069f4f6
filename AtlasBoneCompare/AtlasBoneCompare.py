"""The AtlasBoneCompare module: methods against each other and against the real CT."""

import sys
from pathlib import Path
from typing import Any

# In a source checkout the two modules have a folder each, and Slicer loads this one first.
sys.path.append(str(Path(__file__).parents[1] / "SAPPseudoCT"))

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from AtlasBoneCompareLib.showing import BIAS_VIEWS, CASE_VIEWS
from AtlasBoneCompareLib.widget import AtlasBoneCompareLogic, AtlasBoneCompareWidget
from SAPPseudoCTLib.about import describe

__all__ = ["AtlasBoneCompare", "AtlasBoneCompareLogic", "AtlasBoneCompareWidget"]


class AtlasBoneCompare(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(
            parent,
            "Atlas Bone Compare",
            "Compares atlas methods on a library of MR/CT pairs by leave-one-out, and lets you check their bone by "
            "eye. To try it, press <b>Use the sample library</b> and then <b>Compare</b>.",
        )
        parent.dependencies = ["Models", "Plots", "SAPPseudoCT", "Tables"]
        for views in (CASE_VIEWS, BIAS_VIEWS):
            slicer.app.connect("startupCompleted()", views.register)
