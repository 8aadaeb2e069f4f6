"""Which settings are tuned, in which order, and by what. Only the standard library is needed, for the help text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sapct.settings import Settings
from sapct.settings.schema import unknown

BONE, LUNG = "bone.dice", "lung.abs_mu_error_percent"
_FACTORS = (0.25, 0.5, 1, 2, 4)


@dataclass(frozen=True)
class Sweep:
    setting: str
    method: str
    measure: str = BONE
    values: tuple[float, ...] = ()
    """The values to try; by default, from a quarter of the setting's present value to four times it."""

    def candidates(self, settings: Settings) -> list[float]:
        """The values to try, which always include the present one, so that a sweep cannot worsen the score."""
        present = float(settings.value(self.setting))
        low, high = settings.specs()[self.setting].range or (present, present)
        return sorted({present, *(self.values or (min(max(present * factor, low), high) for factor in _FACTORS))})


SWEEPS = {
    sweep.setting: sweep
    for sweep in (
        Sweep("selection.window_mm", "sap", values=tuple(10.0 * cm for cm in range(1, 11))),
        Sweep("regression.level_sigma", "sap"),
        Sweep("regression.position_sigma_mm", "sap"),
        Sweep("regression.prior_sigma_mm", "sap"),
        Sweep("regression.noise", "sap"),
        Sweep("regression.lung_level_sigma", "sap", LUNG),
        Sweep("regression.lung_volume_sigma_ml", "sap", LUNG),
        Sweep("hofmann.patch_sigma", "hofmann"),
        Sweep("hofmann.position_sigma_mm", "hofmann"),
        Sweep("hofmann.class_sigma", "hofmann"),
    )
}

Wanted = Mapping[str, Sequence[float]]
"""The settings to sweep, in order, each with the values to try or with none for its usual ones. Empty means all."""


def chosen_sweeps(wanted: Wanted) -> list[Sweep]:
    sweeps, specs = [], Settings().specs()
    for name, values in wanted.items():
        if name not in SWEEPS:
            raise unknown("sweep", name, SWEEPS)
        checked = tuple(float(specs[name].checked(name, value)) for value in values)
        sweeps.append(replace(SWEEPS[name], values=checked or SWEEPS[name].values))
    return sweeps or list(SWEEPS.values())
