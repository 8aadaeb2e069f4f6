"""One patient's files, and the names that they go by."""

from dataclasses import dataclass
from pathlib import Path

from sapct.files.tables import keyword

_NAMES = {
    "mr": ("mri", "in_phase", "inphase", "mri_combined_in_phase"),
    "ct": (),
    "water": (),
    "fat": (),
    "out_phase": ("outphase", "opposed_phase", "out_of_phase", "mri_combined_out_phase"),
    "pet": (),
}
_ROLES = {name: role for role, others in _NAMES.items() for name in (role, *others)}


@dataclass(frozen=True)
class CaseFiles:
    """Where one patient's images are. `mr` is the in-phase image, which water and fat together can stand in for."""

    id: str
    mr: Path | None
    ct: Path
    water: Path | None = None
    fat: Path | None = None
    out_phase: Path | None = None
    pet: Path | None = None


def role_of(name: str) -> str | None:
    """The field of `CaseFiles` that a file, folder or column of this name is."""
    return _ROLES.get(keyword(name))


def lacking(roles: set[str | None]) -> list[str]:
    given = roles | {"mr"} if {"water", "fat"} <= roles else roles
    return [role for role in ("mr", "ct") if role not in given]
