"""The settings of a run. This package needs only the standard library, so Slicer can build its widgets from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from sapct.settings import pet, sections
from sapct.settings.schema import Section, Spec, Value, unknown

PRESETS: dict[str, dict[str, Value]] = {
    "sap": {},
    "comparison": {
        "bone.threshold_hu": 180,
        "intensity.histogram_levels": 1024,
        "intensity.match_points": 128,
        "intensity.water_normalisation": True,
    },
}


# Settings files, libraries and scenes of 0.1.0 hold these, which were for a model that is no longer trained.
_RETIRED = ("learning.patients", "learning.atlases", "learning.samples", "learning.steps")


@dataclass(frozen=True)
class Settings:
    """All settings, immutable, in one section for each stage or method. docs/settings.md gives units and ranges.

    Example:
        >>> sapct.Settings().bone.threshold_hu, sapct.Settings.preset("comparison").bone.threshold_hu
        (140.0, 180.0)
    """

    preprocess: sections.Preprocess = field(default_factory=sections.Preprocess)
    body: sections.Body = field(default_factory=sections.Body)
    lungs: sections.Lungs = field(default_factory=sections.Lungs)
    alignment: sections.Alignment = field(default_factory=sections.Alignment)
    learning: sections.Learning = field(default_factory=sections.Learning)
    registration: sections.Registration = field(default_factory=sections.Registration)
    intensity: sections.Intensity = field(default_factory=sections.Intensity)
    selection: sections.Selection = field(default_factory=sections.Selection)
    clustering: sections.Clustering = field(default_factory=sections.Clustering)
    regression: sections.Regression = field(default_factory=sections.Regression)
    plus: sections.Plus = field(default_factory=sections.Plus)
    hofmann: sections.Hofmann = field(default_factory=sections.Hofmann)
    fusion: sections.Fusion = field(default_factory=sections.Fusion)
    corrections: sections.Corrections = field(default_factory=sections.Corrections)
    earlier_ct: sections.EarlierCt = field(default_factory=sections.EarlierCt)
    bone: sections.Bone = field(default_factory=sections.Bone)
    attenuation: sections.Attenuation = field(default_factory=sections.Attenuation)
    simulation: pet.Simulation = field(default_factory=pet.Simulation)

    @classmethod
    def preset(cls, name: str) -> Settings:
        """The values of one of the two papers."""
        if name not in PRESETS:
            raise unknown("preset", name, PRESETS)
        return cls().changed(PRESETS[name])

    def sections(self) -> dict[str, Section]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def specs(self) -> dict[str, Spec]:
        """Every setting by its full name, such as `selection.window_mm`."""
        return {
            f"{title}.{name}": spec for title, part in self.sections().items() for name, spec in part.specs().items()
        }

    def value(self, name: str) -> Value:
        title, _, short = name.partition(".")
        return getattr(getattr(self, title), short)

    def changed(self, values: Mapping[str, Any]) -> Settings:
        """Copy the settings with some values changed.

        Args:
            values: New values in each setting's own unit, by full name or as one mapping for each section.

        Returns:
            The new settings.

        Raises:
            InputError: A name is unknown, or a value is of the wrong type or out of range.

        Example:
            >>> settings = sapct.Settings().changed({"attenuation.kvp": 140, "bone": {"threshold_hu": 200}})
            >>> settings.attenuation.kvp, settings.bone.threshold_hu
            (140, 200.0)
        """
        settings, specs = self, self.specs()
        for name, value in values.items():
            if isinstance(value, Mapping):
                settings = settings.changed({f"{name}.{short}": inner for short, inner in value.items()})
                continue
            if name in _RETIRED:
                continue
            if name not in specs:
                raise unknown("setting", name, specs)
            title, _, short = name.partition(".")
            section = replace(getattr(settings, title), **{short: specs[name].checked(name, value)})
            settings = replace(settings, **{title: section})
        return settings

    def as_dict(self) -> dict[str, dict[str, Value]]:
        return asdict(self)
