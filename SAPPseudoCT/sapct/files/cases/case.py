"""One patient's files, and the names that they go by."""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from pathlib import Path

from sapct.channels import CHANNELS, OF_A_CASE, OF_A_PATIENT
from sapct.files.tables import keyword

Roles = Mapping[str, str]
"""The input that a file, folder or column holds, by each keyword that it may go by."""
CASE_ROLES: Roles = {name: role for role in OF_A_CASE for name in (role, *CHANNELS[role].aliases)}
PATIENT_ROLES: Roles = {name: role for role in OF_A_PATIENT for name in (role, *CHANNELS[role].aliases)}
_OF_A_PET_CT = {"ct", "pet"}
_MR_LIKE = re.compile("(?<![a-z])(mri?|mrt|irm|t[12]w?|dixon|vibe|lava|(in)?phase)(?![a-z])")


@dataclass(init=False)
class CaseFiles:
    """Where one patient's images are: `files` has the path of each channel that they have, and of corrected masks."""

    id: str
    files: dict[str, Path]

    def __init__(self, id: str, mr: Path | None, ct: Path, **others: Path | None) -> None:
        if unknown := others.keys() - {*OF_A_CASE, "body_mask", "lung_mask"}:
            raise TypeError(f"a case has no channel {min(unknown)!r}")
        self.id, self.files = id, {role: path for role, path in {"mr": mr, "ct": ct, **others}.items() if path}

    @property
    def ct(self) -> Path:
        return self.files["ct"]

    @property
    def folder(self) -> Path:
        """The innermost folder that holds the CT and the MR."""
        paths = [self.files[role].absolute() for role in ("ct", "mr", "water") if role in self.files]
        above = (paths[0],) * (len(paths) > 1) + tuple(paths[0].parents)
        return next((one for one in above if all(path.is_relative_to(one) for path in paths)), paths[0].parent)

    @property
    def ct_only(self) -> bool:
        """Whether it has no MR. A PET beside the CT is then not used."""
        return not self.files.keys() - _OF_A_PET_CT

    @property
    def without_ct(self) -> dict[str, Path]:
        """The keyword arguments for `Patient.read`."""
        return {role: path for role, path in self.files.items() if role != "ct"}


def lacking(roles: Set[str | None]) -> list[str]:
    """The required channels that are not among these.

    A CT may be alone. Any other MR channel needs the in-phase MR, for which water and fat together stand in.
    """
    has_mr = {"water", "fat"} <= roles or ("ct" in roles and not roles - {None} - _OF_A_PET_CT)
    return [role for role in ("mr", "ct") if role not in (roles | {"mr"} if has_mr else roles)]


def mr_like(names: Iterable[str]) -> str | None:
    """A name that suggests an MR. Beside a CT alone, it is more likely misnamed than meant to be ignored."""
    return next((name for name in names if _MR_LIKE.search(keyword(name))), None)
