"""An earlier CT's bones on today's MR, and the part of the body in which they can be trusted."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sapct.errors import RegistrationError
from sapct.findings import Finding
from sapct.image import AIR_HU, Array, Image
from sapct.numerics.masks import components, dilate, distance, erode
from sapct.numerics.resampling import onto
from sapct.preprocess.couch import ct_body
from sapct.preprocess.grid import working_grid
from sapct.preprocess.scan import Scan
from sapct.preprocess.skeleton import BLOOD_HU, ct_skeleton
from sapct.registration.alignment import AlignedCt, align_prepared, prepare_for
from sapct.registration.bones import MovedBones, move_bones
from sapct.settings import Settings
from sapct.settings.sections import Alignment, EarlierCt
from sapct.storage.stage_cache import storable
from sapct.synthesis.earlier_ct.judging import TRUSTED_FIT, Judgement, judge

_REPORTED_AGENT_ML = 10.0
_LIMB_MM, _MARGIN_MM, _SPECK_ML = 8.0, 40.0, 3.0
_UNCONFIRMED = (
    "Check that the earlier CT is this patient's: no Patient ID says so, and fine detail agrees by only {:.2f}."
)


@storable
@dataclass(frozen=True, eq=False)
class Placement:
    """All on the working grid, in HU at the CT's own tube voltage."""

    holds: Array
    """The part of the body that the CT shows, and still fits. It is empty if the CT is of no use."""
    bone: Array
    """The bones there, with their marrow."""
    bone_hu: Array
    """The values in and right around them, each moved rigidly."""
    aligned_hu: Array
    """The whole CT after the deformable alignment; NaN outside its body."""
    findings: tuple[Finding, ...]


def place(scan: Scan, given: Image, settings: Settings) -> Placement:
    """Raises `RegistrationError` if the CT shows another region or person."""
    grid, body = scan.mr.grid, scan.body.array
    ct = prepare_for(scan.mr, _upright(given, settings.preprocess.spacing_mm), settings.preprocess.spacing_mm)
    in_view = given.field_of_view(ct.grid)
    skeleton, agent = ct_skeleton(ct.like(np.where(in_view, ct.array, np.float32(AIR_HU))))
    ct = ct.like(np.where(agent, np.float32(BLOOD_HU), ct.array))
    aligned, bones, judgement = _fitted(scan, ct, skeleton, settings.earlier_ct)

    seen = aligned.warp.apply(ct.like(in_view), grid).array > 0.5
    in_ct = aligned.warp.apply(ct_body(ct), grid).array > 0
    kept = bones.inside & body & ~judgement.changed
    elsewhere = erode(body & seen & ~in_ct & ~scan.lungs.array, _LIMB_MM, grid.voxel_mm)
    holds = (body & seen | kept) & ~_around(scan.mr.like(elsewhere | judgement.changed), kept) & judgement.is_usable
    near = dilate(kept, grid.voxel_mm.max(), grid.voxel_mm) & holds

    findings = judgement.findings
    if judgement.is_usable and aligned.likeness and not aligned.likeness.is_sure:
        findings.append(Finding("person-unconfirmed", _UNCONFIRMED.format(aligned.likeness.detail)))
    if (ml := np.count_nonzero(agent) * ct.grid.voxel_ml) > _REPORTED_AGENT_ML:
        findings.append(Finding("contrast-agent", f"{ml:.0f} ml of contrast agent in the earlier CT were left out."))
    hu = np.where(near, bones.hu, np.float32(AIR_HU))
    return Placement(holds, kept & holds, hu, np.where(in_ct, aligned.ct.array, np.float32(np.nan)), tuple(findings))


def _upright(ct: Image, finest_mm: float) -> Image:
    """A tilted CT is continued into the corners of its upright grid, where air would pass for the patient's outline."""
    upright = onto(ct, working_grid(ct.grid, finest_mm), AIR_HU)
    hu, seen = upright.array, ct.field_of_view(upright.grid)
    for axis, length in enumerate(hu.shape):
        if not seen.all():
            first, back = (one.argmax(axis, keepdims=True) for one in (seen, np.flip(seen, axis)))
            nearest: Array = np.clip(np.indices(hu.shape, sparse=True)[axis], first, length - 1 - back)
            hu, seen = (np.take_along_axis(one, nearest, axis) for one in (hu, seen))
    return upright.like(hu)


def _fitted(scan: Scan, ct: Image, skeleton: Array, settings: EarlierCt) -> tuple[AlignedCt, MovedBones, Judgement]:
    alignment = Alignment() if settings.check_person else Alignment(lowest_score=0)

    def attempt(**start: float) -> tuple[AlignedCt, MovedBones, Judgement]:
        aligned = align_prepared(scan.mr, scan.body, ct, alignment, other_day=True, **start)
        bones = move_bones(scan, ct, skeleton, aligned.warp)
        return aligned, bones, judge(scan, bones, settings.least_fit)

    # One bone in a small view may be found in a wrong turn, which the soft tissue can tell.
    try:
        best = attempt()
    except RegistrationError:
        return attempt(flesh_weight=1)
    if best[2].fit < TRUSTED_FIT:
        with suppress(RegistrationError):
            best = max(best, attempt(flesh_weight=1), key=lambda one: one[2].fit)
    return best


def _around(unfit: Image, kept: Array) -> Array:
    """The surroundings of changed bone and of limbs that lay elsewhere, up to halfway to the bone that is kept."""
    labels, sizes = components(unfit.array)
    large = (sizes * unfit.grid.voxel_ml > _SPECK_ML)[labels]
    to_unfit, to_kept = (distance(mask, _MARGIN_MM, unfit.grid.voxel_mm) for mask in (large, kept))
    return to_unfit <= np.minimum(to_kept, _MARGIN_MM)
