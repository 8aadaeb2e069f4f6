"""Which series of a patient's folder to use for what, by their tags alone."""

from pathlib import Path

from sapct.files.dicom.candidates import Candidate, of_channel, one_volume, preferring
from sapct.files.dicom.channels import is_aside, is_marked, is_mumap, is_uncorrected, map_kind
from sapct.files.dicom.search import candidates_at, holds_dicom
from sapct.files.dicom.volume import tolerantly

_NEARLY_AS_LONG = 0.9


@tolerantly()
def by_tags(folder: Path) -> dict[str, Path]:
    """The paths to read `mr`, `pet` and `nac_pet` from, for those that the folder has.

    A PET counts only if it is in the MR's frame of reference; another is of a PET/CT.
    """
    if not holds_dicom(folder):
        return {}
    series = [one for one in candidates_at(folder) if not map_kind(one.first) and not is_aside(one.first)]
    mr = [one for one in series if one.first.get("Modality") == "MR"]
    if not mr:
        return {}
    # Beside diagnostic Dixon scans, the one for attenuation correction covers the PET and was taken with it.
    for_ac = [one for one in mr if is_marked(one.first, "MRAC")]
    lead = one_volume(of_channel(for_ac, "in_phase") or of_channel(for_ac, "water"))
    roles = {"mr": lead[0].first.path if lead and len(for_ac) < len(mr) else folder}
    frames = {_frame(one) for one in lead or mr}
    pets = [one for one in series if one.first.get("Modality") == "PT" and _frame(one) in frames]
    for role, uncorrected in (("pet", False), ("nac_pet", True)):
        if alike := [one for one in pets if is_uncorrected(one.first) == uncorrected]:
            roles[role] = _first_whole(alike).first.path
    return roles


@tolerantly()
def scanners_mumap(folder: Path) -> Path | None:
    """A file of the folder's μ-map series, if it has just one."""
    found = [one for one in candidates_at(folder) if is_mumap(one.first)] if holds_dicom(folder) else []
    return found[0].first.path if len(found) == 1 else None


def _frame(series: Candidate) -> str:
    return str(series.first.get("FrameOfReferenceUID", ""))


def _first_whole(pets: list[Candidate]) -> Candidate:
    """Any reconstruction serves to find lesions and arms, if it is not of a part of the body only."""
    longest = max(one.span[1] - one.span[0] for one in pets)
    whole = preferring(pets, lambda one: one.span[1] - one.span[0] >= _NEARLY_AS_LONG * longest)
    return min(whole, key=lambda one: one.order)
