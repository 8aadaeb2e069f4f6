"""Whether a result, and the series that lends it a patient, show one body. Tags cannot always tell."""

import numpy as np

from sapct.errors import InputError
from sapct.files.identity import marks_of
from sapct.files.images import read_kept_mr
from sapct.image import Image
from sapct.numerics.masks import dilate, erode
from sapct.numerics.resampling import averaged
from sapct.preprocess.artefacts.truncation import pet_outline, surely_seen
from sapct.preprocess.body import segment_body
from sapct.quality.channels import has_edges_of, pet_mismatch
from sapct.settings.sections import Body

_VOXEL_MM = 5.0
_MARGIN_MM = 10.0
_TISSUE = 0.35  # of the bright values
_BODY_HU, _BODY_MU = -900, 0.01
_MOST_MR_OUTSIDE, _MOST_PET_OUTSIDE = 0.1, 0.1
_MOST_ADDED = 0.25  # a scanner's map and an MR may lack the arms
_LEAST_LUNG_ML, _SAME_LUNGS = 300.0, 0.6
_NO_AIR = 0.95
_LUNG_MU, _MOST_EMPTY, _LEAST_BODY_ML = 0.05, 0.15, 1000.0  # an uncorrected PET is faint at depth


def check_mr(mr: Image, ct: Image, name: object, ct_name: object, *, tags_compared: bool) -> None:
    """Raise `InputError` unless the pseudo-CT shows the MR's body and, if the tags cannot tell, no other."""
    body = ct.like(ct.array > _BODY_HU)
    _check_within(mr, body, name, ct_name, _MOST_MR_OUTSIDE)
    header = ct.header
    if tags_compared and header and dict(header.marks).keys() & marks_of([mr.header]).keys():
        return
    if kept := read_kept_mr(ct):
        if not has_edges_of(mr, kept):
            raise InputError(f"{ct_name} was not made from {name}: the MR that its run kept shows another anatomy")
    else:
        _check_within(body, segment_body(_coarse(mr), Body()), ct_name, name, _MOST_ADDED)


def check_template(template: Image, mu: Image, name: object, mu_name: object) -> None:
    """Raise `InputError` unless the μ-map lies on the scanner's own."""
    _check_within(mu, template.like(template.array > _BODY_MU), mu_name, name, _MOST_ADDED)


def check_old_mumap(old: Image, new: Image, name: object, new_name: object) -> None:
    """As `check_template`; the old map must also lie on the new one, and have its lungs in the same place."""
    grid = new.grid.no_finer_than(_VOXEL_MM)
    before, after = averaged(old, grid).array, averaged(new, grid).array
    if not ((before > _BODY_MU) & (after > _BODY_MU)).any():
        raise InputError(f"{name} lies outside {new_name}; they must be in the same coordinates")
    check_template(old, new, name, new_name)
    inner = erode((before > _BODY_MU) & (after > _BODY_MU), _MARGIN_MM, grid.voxel_mm)
    lungs = [inner & (mu < _LUNG_MU) for mu in (before, after)]
    least = min(map(np.count_nonzero, lungs))
    if least * grid.voxel_ml > _LEAST_LUNG_ML and np.count_nonzero(lungs[0] & lungs[1]) < _SAME_LUNGS * least:
        raise InputError(f"the lungs of {name} are not where those of {new_name} are; is one of them turned or moved?")


def check_pet(pet: Image, mu: Image, name: object, mu_name: object, more_body: Image | None = None) -> None:
    """Raise `InputError` unless the PET lies in the μ-map's body. An image without an outline only gives a grid.

    `more_body` is another μ-map, which may have arms that `mu` lacks.
    """
    if pet.array.max() <= max(pet.array.min(), 0):
        return
    try:
        outline = pet_outline(pet.like(np.maximum(pet.array, 0)), "pet")
    except InputError:
        return
    body = mu.like(mu.array > _BODY_MU)
    if outline.array.mean() < _NO_AIR:
        shown = outline.like(outline.array & surely_seen(mu, outline.grid))
        either = body.like(body.array | (more_body.resampled(mu.grid).array > _BODY_MU)) if more_body else body
        _check_within(shown, either, name, mu_name, _MOST_PET_OUTSIDE)
    if np.count_nonzero(body.array) * body.grid.voxel_ml > _LEAST_BODY_ML:
        _, empty = pet_mismatch(pet, body, mu.like(mu.array < _LUNG_MU), mu)
        if empty > _MOST_EMPTY:
            raise InputError(
                f"{empty:.0%} of the body in {mu_name} has no activity in {name}; they are not of one examination"
            )


def _coarse(image: Image) -> Image:
    return averaged(image, image.grid.no_finer_than(_VOXEL_MM))


def _check_within(image: Image, body: Image, name: object, body_name: object, most_outside: float) -> None:
    """Raise `InputError` if more than this share of the tissue in an image lies outside `body`."""
    coarse = _coarse(image)
    values, grid = coarse.array, coarse.grid
    tissue = (values > _TISSUE * np.quantile(values, 0.99)) & body.field_of_view(grid)
    near = dilate(averaged(body, grid).array > 0.1, _MARGIN_MM, grid.voxel_mm)
    if tissue.any() and (outside := 1 - near[tissue].mean()) > most_outside:
        raise InputError(
            f"{outside:.0%} of the tissue in {name} lies outside the body in {body_name}; "
            "they are not of one examination"
        )
