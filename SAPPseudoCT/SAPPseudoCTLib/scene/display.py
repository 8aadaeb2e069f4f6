"""How each kind of image is shown, and what its values mean."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import slicer

from SAPPseudoCTLib.scene.parameters import Parameters
from SAPPseudoCTLib.scene.voxels import Node, Voxels

GREY, HEAT = "vtkMRMLColorTableNodeGrey", "vtkMRMLColorTableNodeFileInferno.txt"
BLUE_RED = "vtkMRMLColorTableNodeFileDivergingBlueRed.txt"


@dataclass(frozen=True)
class Look:
    name: str
    window: tuple[float, float] | None = None
    unit: tuple[str, str] | None = None
    """The UCUM code, and how it is written."""
    colours: str = GREY
    legend: str = ""


_HU = "[hnsf'U]", "HU"
CT = Look("CT", (-450, 1050), _HU)
PET = Look("PET", (0, 6), ("{SUVbw}g/ml", "g/ml"), "vtkMRMLColorTableNodeInvertedGrey")
# Slicer makes a file's name of the ASCII in a node's.
LOOKS = {
    "preprocessed": Look("Preprocessed MR"),
    "draft": Look("Draft pseudo-CT", CT.window, _HU),
    "pseudo_ct": Look("Pseudo-CT", CT.window, _HU),
    "mumap": Look("Mu-map", (0, 0.16), ("/cm", "cm⁻¹")),
    "uncorrected": Look("Uncorrected pseudo-CT", CT.window, _HU),
    "dixon_ct": Look("Fat and water pseudo-CT", CT.window, _HU),
    "corrected_pet": replace(PET, name="Corrected PET"),
    "uncertainty": Look("Expected error", (0, 300), _HU, HEAT, "HU"),
    "aligned_ct": Look("Aligned CT", CT.window, _HU),
    "difference": Look("Pseudo-CT minus CT", (-500, 500), _HU, BLUE_RED, "HU"),
}


def putVolume(parameters: Parameters, role: str, voxels: Voxels, look: Look) -> Node:
    """Load an image into its output node. An existing node keeps the user's window and level."""
    isNew = not parameters.output(role)
    volume = parameters.ensureOutput(role, "vtkMRMLScalarVolumeNode", look.name)
    voxels.intoVolume(volume)
    if isNew:
        style(volume, look)
    return volume


def style(volume: Node, look: Look) -> None:
    volume.CreateDefaultDisplayNodes()
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID(look.colours)
    if look.window:
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(*look.window)
    if look.unit:
        unit = slicer.vtkCodedEntry()
        unit.SetValueSchemeMeaning(look.unit[0], "UCUM", look.unit[1])
        volume.SetVoxelValueUnits(unit)
    if look.legend:
        legend = addLegend(volume, look.legend)
        # Zero is white in this map.
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()) * (look.colours == BLUE_RED):
            text.SetColor(0.4, 0.4, 0.4)
            text.ShadowOff()


def addLegend(node: Node, title: str) -> Node:
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
    legend.SetTitleText(title)
    legend.SetLabelFormat("%g")
    # The labels' font grows to fill this box.
    legend.SetSize(0.11, 0.3)
    legend.SetPosition(0.97, 0.8)
    return legend


def nameLabels(table: Node, names: Sequence[str]) -> None:
    """Make a colour table in which label k is the k-th name."""
    with slicer.util.NodeModify(table):
        table.SetTypeToUser()
        table.SetNumberOfColors(len(names) + 1)
        table.GetLookupTable().SetTableRange(0, len(names))
        table.SetColor(0, "none", 0, 0, 0, 0)
        for label, name in enumerate(names, 1):
            # Slicer cannot read a straight double quote back from a saved colour table.
            table.SetColor(label, name.replace('"', "”"), *distinctColour(label), 1)


def distinctColour(number: int) -> tuple[float, float, float]:
    """A label's colour. Hues advance by the golden angle, so consecutive labels always differ clearly."""
    return colorsys.hsv_to_rgb(number * 0.381966 % 1, 0.6, 0.95 - 0.2 * (number % 2))
