"""One patient's files, and the names that they go by."""

from dataclasses import dataclass
from pathlib import Path

from sapct.channels import CHANNELS, OF_A_CASE
from sapct.files.tables import keyword

_ROLES = {name: role for role in OF_A_CASE for name in (role, *CHANNELS[role].aliases)}


@dataclass(init=False)
class CaseFiles:
    """Where one patient's images are: `files` has the path of each channel that they have."""

    id: str
    files: dict[str, Path]

    def __init__(self, id: str, mr: Path | None, ct: Path, **others: Path | None) -> None:
        if unknown := others.keys() - set(OF_A_CASE):
            raise TypeError(f"a case has no channel {min(unknown)!r}")
        self.id, self.files = id, {role: path for role, path in {"mr": mr, "ct": ct, **others}.items() if path}

    @property
    def ct(self) -> Path:
        return self.files["ct"]

    @property
    def without_ct(self) -> dict[str, Path]:
        """The keyword arguments for `Patient.read`."""
        return {role: path for role, path in self.files.items() if role != "ct"}


def role_of(name: str) -> str | None:
    """The channel that a file, folder or column of this name holds."""
    return _ROLES.get(keyword(name))


def lacking(roles: set[str | None]) -> list[str]:
    """The required channels that are not among these. Water and fat together stand in for the in-phase MR."""
    given = roles | {"mr"} if {"water", "fat"} <= roles else roles
    return [role for role in ("mr", "ct") if role not in given]
