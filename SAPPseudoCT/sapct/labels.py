"""The values of a label map of corrections. This module needs only the standard library."""

from enum import IntEnum

SET_HU = 10_000
"""A voxel that is to have a given HU holds this plus that HU."""
HU_RANGE = (-1024, 22_000)


class Label(IntEnum):
    BONE = 1
    LUNG = 2
    SOFT_TISSUE = 3
    FAT = 4
    GAS = 5
    NO_BONE = 6
    """Bone becomes fat or water, by the MR. Other tissue stays."""
    NO_LUNG = 7
    """Lung and gas become soft tissue. Other tissue stays."""

    @property
    def heading(self) -> str:
        """As the report lists it."""
        words = self.name.replace("_", " ").lower()
        return f"{words[3:]} erased".capitalize() if words.startswith("no ") else f"{words} painted".capitalize()
