"""The SAPPseudoCT module: a pseudo-CT and a μ-map from a patient's MR."""

from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from SAPPseudoCTLib.about import describe
from SAPPseudoCTLib.interpreter import tidyPackages
from SAPPseudoCTLib.views import ATLAS_VIEWS, RESULT_VIEWS
from SAPPseudoCTLib.widget import SAPPseudoCTLogic, SAPPseudoCTWidget
from SAPPseudoCTLib.workspace import removeAbandoned

__all__ = ["SAPPseudoCT", "SAPPseudoCTLogic", "SAPPseudoCTWidget"]


class SAPPseudoCT(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(
            parent,
            "SAP Pseudo-CT",
            "Makes a pseudo-CT and a 511 keV μ-map from a patient's MR, with a library of your own CTs or MR/CT pairs. "
            "To try it, press <b>Load sample data</b> and then <b>Generate</b>.",
        )
        parent.dependencies = ["Colors", "Markups", "SampleData", "SegmentEditor", "Segmentations", "Texts", "Volumes"]
        slicer.app.connect("startupCompleted()", self._register)

    def _register(self) -> None:
        import SampleData  # importable only once Slicer has loaded that module

        removeAbandoned()
        tidyPackages()
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="SAPPseudoCT",
            sampleName="PET/MR phantom",
            uris=[],
            fileNames=[],
            thumbnailFileName=self.resourcePath("Icons/SAPPseudoCTPhantom.png"),
            customDownloader=_sample,
        )
        RESULT_VIEWS.register()
        ATLAS_VIEWS.register()
        if hasattr(slicer.modules, "dicom"):
            from SAPPseudoCTLib.dicomPlugin import register  # importable only if Slicer was built with DICOM

            register()


def _sample(_: object) -> None:
    slicer.util.selectModule("SAPPseudoCT")
    widget = slicer.util.getModuleWidget("SAPPseudoCT")
    widget.start(widget.logic.loadSampleData)
