"""The settings of the PET side."""

from dataclasses import dataclass

from sapct.errors import InputError
from sapct.settings.schema import Section, setting

_BEST_TIMING_PS = 100


@dataclass(frozen=True)
class Simulation(Section):
    """The simulated PET reconstruction."""

    iterations: int = setting(4, "OSEM iterations.", range=(1, 50))
    subsets: int = setting(8, "OSEM subsets.", range=(1, 32))
    filter_mm: float = setting(5.0, "FWHM of the Gaussian filter after the reconstruction.", "mm", (0, 30))
    voxel_mm: float = setting(4.0, "Voxel size of the reconstruction, unless the CT is coarser.", "mm", (2, 20))
    tof_ps: float = setting(0.0, "Timing resolution (FWHM), from 100; 0 for no time of flight.", "ps", (0, 2000))
    in_compare: bool = setting(True, "Whether a comparison simulates the PET bias of the cases that have a PET.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.tof_ps < _BEST_TIMING_PS:
            raise InputError(f"a timing resolution is in picoseconds, from {_BEST_TIMING_PS}; not {self.tof_ps:g}")
