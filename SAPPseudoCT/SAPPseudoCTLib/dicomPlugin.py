"""Dixon series in Slicer's DICOM browser. Its own reader cannot split two echoes, or stitch stations."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import slicer
from DICOMLib import DICOMLoadable, DICOMPlugin

from sapct.errors import InputError
from SAPPseudoCTLib.job import EngineError
from SAPPseudoCTLib.scene.voxels import Node
from SAPPseudoCTLib.widget import SAPPseudoCTLogic

_MODALITY, _ECHO, _STUDY = "0008,0060", "0018,0081", "0020,000D"
# Slicer's own reader claims 0.5, and keeps every series that it can read.
_WITH_ECHOES, _OTHERWISE = 0.9, 0.3


class DixonPlugin(DICOMPlugin):
    def __init__(self) -> None:
        super().__init__()
        self.loadType = "Dixon MR for a pseudo-CT"
        self.tags |= {"modality": _MODALITY, "echo": _ECHO, "study": _STUDY}

    def examineForImport(self, fileLists: Sequence[Sequence[str]]) -> list[DICOMLoadable]:
        """One loadable for each study that has a Dixon series, with all its chosen series."""
        studies: dict[str, list[Sequence[str]]] = defaultdict(list)
        for files in filter(None, fileLists):
            studies[slicer.dicomDatabase.fileValue(files[0], _STUDY)].append(files)
        loadables = []
        for series in studies.values():
            counts = sorted(((_channelCount(files), files) for files in series), key=lambda pair: -pair[0])
            if counts[0][0]:
                loadable = DICOMLoadable()
                loadable.files = [file for _, files in counts for file in files]
                loadable.name, loadable.tooltip = self.loadType, "Every channel, as a new patient of SAP Pseudo-CT."
                isNeeded = counts[0][0] > 1 and SAPPseudoCTLogic().engine.installed
                loadable.confidence = _WITH_ECHOES if isNeeded else _OTHERWISE
                loadables.append(loadable)
        return loadables

    def load(self, loadable: DICOMLoadable) -> Node:
        logic = SAPPseudoCTLogic()
        try:
            logic.loadPatient(loadable.files).wait()
        except (InputError, EngineError) as error:
            logging.error("%s", error)
            return None
        selection = slicer.app.applicationLogic().GetSelectionNode()
        selection.SetActiveVolumeID(logic.state.input("mr").GetID())
        slicer.app.applicationLogic().PropagateVolumeSelection()
        return logic.state.input("mr")


def register() -> None:
    slicer.modules.dicomPlugins = getattr(slicer.modules, "dicomPlugins", {})
    slicer.modules.dicomPlugins["SAPPseudoCTDixonPlugin"] = DixonPlugin


def _channelCount(files: Sequence[str]) -> int:
    """How many Dixon channels the series has, by one file of each echo."""
    from sapct.files.dicom.channels import named_channel, timed_channel  # pydicom is slow to import
    from sapct.files.dicom.slices import slices_in

    value = slicer.dicomDatabase.fileValue
    if value(files[0], _MODALITY) != "MR":
        return 0
    try:
        slices = [
            one for file in {value(file, _ECHO): file for file in files}.values() for one in slices_in(Path(file))
        ]
    except (InputError, OSError):
        return 0
    return len({named_channel(one) or timed_channel(one, slices) for one in slices} - {None})
