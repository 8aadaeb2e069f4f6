"""What scanners do today: air, lung, and a continuous mix of fat and water. It has no bone."""

from sapct.synthesis.inputs import Estimate, Inputs
from sapct.synthesis.tissue_classes import fat_water_hu


def estimate(inputs: Inputs) -> Estimate:
    return Estimate(fat_water_hu(inputs.target, inputs.settings.attenuation.kvp))
