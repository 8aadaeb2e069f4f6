"""Bringing a CT, a PET and the candidate μ-maps onto each other before a bias is measured."""

from collections.abc import Mapping

import numpy as np

from sapct.attenuation import mu_to_hu
from sapct.errors import InputError, RegistrationError
from sapct.evaluation.reference import needed_move
from sapct.findings import Finding
from sapct.image import Image
from sapct.numerics.resampling import onto
from sapct.pet.bias.case import Case
from sapct.preprocess.artefacts.truncation import pet_outline
from sapct.preprocess.couch import ct_body
from sapct.preprocess.grid import working_grid
from sapct.registration.offset import Offset, offset_between
from sapct.registration.reference import misplacement
from sapct.settings import Settings

MEASURED_MISFIT, SIMULATED_MISFIT = 0.015, 0.03
"""How badly a PET's outline may fit the CT's. A simulation takes the activity as true wherever it lies."""

_OUTLINE_MM = 4.0
_SHIFT_MM = 10.0
_SHIFTED = "The CT lay {:.0f} mm off the PET, and was shifted onto the PET's outline."
_UNLIKE = "The PET's outline does not fit the CT's body, wherever that is put. Are they of one patient?"


def onto_candidates(
    case: Case, activity: Image, mumaps: Mapping[str, Image], mr: Image | None, settings: Settings
) -> tuple[Image, dict[str, Image]]:
    """Align the case's CT to the first μ-map that it is off, with all that lay as the CT did.

    Returns the activity and the μ-maps, by file, as they lie afterwards.
    """
    cts = {path: Image(mu_to_hu(mu.array), mu.grid, mu.header) for path, mu in mumaps.items()}
    moves = ((path, needed_move(case.ct, ct, mr, settings)) for path, ct in cts.items())
    anchor, move = next(((path, move) for path, move in moves if move), ("", None))
    if move is None:
        return activity, dict(mumaps)
    grid, bone_hu, placed = cts[anchor].grid, settings.bone.threshold_hu, dict(mumaps)
    for path, ct in cts.items():
        if path != anchor and not ct.grid.matches(grid) and misplacement(ct, cts[anchor], bone_hu):
            if misplacement(case.ct, ct, bone_hu):
                raise InputError(f"{path} lies neither on the CT nor on {anchor}; measure them one at a time")
            placed[path] = move.carried(mumaps[path], grid)
    # The PET may be that of the PET/CT, or that of the PET/MR.
    by_ct, by_mr = (_offset(activity, body) for body in (case.body, ct_body(cts[anchor])))
    with_ct = by_ct is not None and by_mr is not None and by_ct.misfit < by_mr.misfit
    case.warp(move, cts[anchor], with_vois=with_ct)
    return move.carried(activity, grid) if with_ct else activity, placed


def onto_pet(case: Case, pet: Image, mumaps: Mapping[str, Image], most_misfit: float) -> dict[str, Image]:
    """Shift the case's CT onto a PET that it is plainly off. Returns the μ-maps, which go with it."""
    offset = _offset(pet, case.body)
    if offset and offset.least_misfit > SIMULATED_MISFIT:
        case.findings.append(Finding("unlike-pet", _UNLIKE))
    elif offset and offset.shift_mm > _SHIFT_MM and offset.misfit > max(most_misfit, 2 * offset.least_misfit):
        case.shift(offset, Finding("ct-aligned", _SHIFTED.format(offset.shift_mm)))
        return {path: offset.undone(mu) for path, mu in mumaps.items()}
    return dict(mumaps)


def _offset(pet: Image, body: Image) -> Offset | None:
    """None if either has no outline. A PET's is too vague to tell a rotation by."""
    try:
        masks = (one.like(one.array.astype(np.float32)) for one in (pet_outline(pet), body))
        return offset_between(*(onto(one, working_grid(one.grid, _OUTLINE_MM)) for one in masks), may_turn=False)
    except (InputError, RegistrationError):
        return None
