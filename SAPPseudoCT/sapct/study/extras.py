"""What a patient of a study may have beside their MR and CT: lesions, other programs' results, a challenge's masks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from sapct.attenuation import mu_to_hu, rescaled
from sapct.errors import InputError, NoResultError
from sapct.files.cases.folders import entries_of, images_in
from sapct.files.identity import Named, check_person
from sapct.files.images import read_ct, read_image
from sapct.files.mumap import read_mumap
from sapct.files.plausibility import LOWEST_HU
from sapct.files.sources import files_hash, files_under
from sapct.files.tables import keyword
from sapct.files.vois import read_vois
from sapct.image import AIR_HU, Image
from sapct.library.atlas import Atlas
from sapct.numerics.resampling import onto
from sapct.synthesis.inputs import Estimate

_LESIONS = ("vois", "voi", "lesions")
_BIC_MAC = {"body_seg": "body", "organ_seg": "organs", "ct": "ct"}
_BODY_HU, _LEAST_BODY = -950, 0.8


@dataclass(frozen=True)
class Extras:
    vois: Path | None = None
    rivals: Mapping[str, Path] = field(default_factory=dict)
    """Each rival's file, which may be missing."""
    bic_mac: Mapping[str, Path] = field(default_factory=dict)
    """The challenge's `ct`, `body` and `organs`; all or none."""
    assumed_kvp: int = 0
    """For a rival whose header gives no tube voltage."""

    @cached_property
    def key(self) -> object:
        named = {"": self.vois, **self.rivals, **{f"/{name}": path for name, path in self.bic_mac.items()}}
        return {name: files_hash(files_under([path])) for name, path in named.items() if path}, self.assumed_kvp

    def rival(self, name: str, patient: Atlas, kvp: float) -> Estimate:
        """Another program's result on the patient's grid, in the HU of `kvp`."""
        path, scan = self.rivals[name], patient.scan
        if not path.exists():
            raise NoResultError(f"there is no {path.name}")
        hu = onto(read_rival(path, self.assumed_kvp, kvp), scan.mr.grid, AIR_HU).array
        if (share := (hu > _BODY_HU)[patient.covered.array & ~scan.lungs.array].mean()) < _LEAST_BODY:
            raise NoResultError(f"{path.name} holds only {share:.0%} of the MR's body; it must lie on the MR")
        return Estimate(hu)


def read_rival(path: Path, assumed_kvp: float, kvp: float) -> Image:
    """A pseudo-CT or a μ-map, which its values tell apart, in the HU of `kvp`."""
    if np.quantile(read_image(path).array, 0.01) < LOWEST_HU / 10:
        ct = read_ct(path)
        return Image(rescaled(ct.array, ct.kvp or assumed_kvp, kvp), ct.grid, ct.header)
    mu = read_mumap(path)
    return Image(mu_to_hu(mu.array, kvp), mu.grid, mu.header)


def check_lesions(extras: Extras, headers: Named) -> None:
    """Refuse a file of lesions that is unreadable, or is not of the patient with these headers."""
    for _, mask in read_vois(extras.vois) if extras.vois else ():
        check_person({**headers, str(extras.vois): mask.header})


def lesions_in(folder: Path) -> Path | None:
    """The file or folder called `vois` or `lesions`, with any extension."""
    return _only([one for one in entries_of(folder) if keyword(one.name.partition(".")[0]) in _LESIONS], folder)


def lesions_by_id(folder: Path, patient: str) -> Path | None:
    """From a folder that has a file for each patient, or is the folder of cases."""
    entries = [one for one in entries_of(folder) if one.name == patient or one.name.startswith(f"{patient}.")]
    own = _only([one for one in entries if one.name == patient] or entries, folder)
    if own and own.is_dir():
        return lesions_in(own) or (None if images_in(own) else own)
    return own


def bic_mac_files(ct: Path) -> dict[str, Path]:
    files = images_in(ct.parent, _BIC_MAC) if ct.is_file() else {}
    return files if len(files) == len(_BIC_MAC) else {}


def _only(found: list[Path], folder: Path) -> Path | None:
    found = [one for one in found if one.suffix.lower() not in (".raw", ".zraw", ".img", ".json", ".txt", ".csv")]
    if len(found) > 1:
        raise InputError(f"{folder} has two sets of lesions, {found[0].name} and {found[1].name}; keep one")
    return next(iter(found), None)
