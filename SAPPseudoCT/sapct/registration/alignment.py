"""Aligning a patient's CT to their own MR.

The CT is redrawn with the contrast of a T1-weighted MR, so that the fast engine's steps for two MRs apply.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sapct.errors import RegistrationError
from sapct.image import AIR_HU, Array, Grid, Image
from sapct.numerics.filters import blur
from sapct.numerics.masks import bounding_box, dilate
from sapct.numerics.resampling import onto, regrid
from sapct.preprocess.couch import ct_body
from sapct.preprocess.grid import working_grid
from sapct.registration.fast import Deformation, RefinementLevel, SearchLevel, unit_scale
from sapct.registration.fast.levels import cells, coarser
from sapct.registration.fast.refine import contrast, normal_equations
from sapct.registration.fast.start import best_translation
from sapct.registration.identity import Likeness, check_one_person, likeness
from sapct.registration.similarity import LocalCorrelation
from sapct.registration.warp import Warp, positions
from sapct.settings.sections import Alignment

# T1-weighted signal, with muscle at 1: air and lung, fat, muscle, spongy bone, cortical bone.
_HU = np.array([-1000, -750, -400, -200, -110, -70, -30, 10, 40, 80, 150, 300, 600, 1000, 2000])
_SIGNAL = np.array([0, 0.1, 0.8, 1.7, 2.2, 2.1, 1.6, 1.15, 1, 1, 1, 0.8, 0.4, 0.2, 0.1])
_SCORE_SIGMA_MM = 9.0
_BONE_HU = 200
_AIR_TO_FAT_HU = -1000, -150
_FLESH_WEIGHT = 0.02
_POSE_MM = 8.0
_OWN_ERROR_MM = 1.0  # for 95 % of the body
_SEARCHES = SearchLevel(5, 20, 25, 10), SearchLevel(3, 12, 6, 10)
_WIDE_SEARCH, _TRUNK_VIEW_MM = SearchLevel(8, 24, 48, 10), 300.0
_REFINEMENTS = RefinementLevel(4, 8, 4, 6), RefinementLevel(2, 6, 4, 6)


@dataclass(frozen=True, eq=False)
class AlignedCt:
    """A CT on its MR's grid, where it has data, and how well it fits: from 0 (not at all) to 1."""

    ct: Image
    covered: Image
    score: float
    warp: Warp
    """From the MR's grid to the CT as it was given."""
    likeness: Likeness | None = None
    """How much the two look like one person, if that was checked."""


def prepare_ct(ct: Image, finest_mm: float) -> Image:
    """A CT as it is aligned: on an upright grid no finer than `finest_mm`, with air in place of the couch."""
    ct = onto(ct, working_grid(ct.grid, finest_mm), AIR_HU)
    # One voxel more than the body keeps the skin's partial volume.
    keep = dilate(ct_body(ct).array, ct.grid.voxel_mm.max(), ct.grid.voxel_mm)
    return ct.like(np.where(keep, ct.array, np.float32(AIR_HU)))


def align_ct(mr: Image, body: Image, ct: Image, settings: Alignment, finest_mm: float = 2.0) -> AlignedCt:
    """Align a patient's CT to their own MR, rigidly and then deformably, and remove its couch.

    Args:
        mr: The MR, as `preprocess` returns it.
        body: The body mask on the same grid.
        ct: The CT in HU, on any grid.
        settings: The `alignment` section of the settings.
        finest_mm: The finest voxel size at which the CT is used, in mm.

    Returns:
        The CT in HU on the MR's grid, the mask of where it has data, and a score from 0 to 1: a weighted mean LNCC.

    Raises:
        RegistrationError: The CT covers less than a quarter of the body, scores below `settings.lowest_score`, or
            seems to be of another person.

    Example:
        >>> library = sapct.Library("library")
        >>> scan = library.load(library.entry("phantom-1")).scan
        >>> ct = sapct.read_ct("cases/phantom-1/ct.nii.gz")
        >>> aligned = align_ct(scan.mr, scan.body, ct, sapct.Settings().alignment)
        >>> aligned.ct.grid.matches(scan.mr.grid), aligned.score > 0.35
        (True, True)
    """
    return align_prepared(mr, body, prepare_for(mr, ct, finest_mm), settings)


def prepare_for(mr: Image, ct: Image, finest_mm: float) -> Image:
    """As `prepare_ct`, and no finer than the MR."""
    ct = prepare_ct(ct, finest_mm)
    return onto(ct, working_grid(ct.grid, min(mr.grid.spacing)), AIR_HU)


def align_prepared(
    mr: Image, body: Image, ct: Image, settings: Alignment, other_day: bool = False, flesh_weight: float = _FLESH_WEIGHT
) -> AlignedCt:
    """As `align_ct`. A CT of an `other_day` is searched farther for the limbs, and may cover less of the body.

    In the rigid step, soft tissue counts `flesh_weight` times as much as bone.
    """
    fixed, drawn = unit_scale(mr), as_mr(ct)
    warp = _by_the_bones(fixed, drawn, ct, flesh_weight)
    if settings.deformable:
        deform = _for_another_day(fixed, drawn, warp) if other_day else Deformation(fixed, _SEARCHES, _REFINEMENTS)
        warp = deform(drawn, warp)
    if _is_negligible(warp, body):
        warp = Warp.linear(np.eye(4), mr.grid)

    (values,), covered = warp.pull(ct.array[None], ct.grid, mr.grid)
    scored = covered & body.array
    least, share = (0.1, "tenth") if other_day else (0.25, "quarter")
    if scored.sum() < least * body.array.sum():
        raise RegistrationError(f"its CT covers less than a {share} of the body in its MR")
    # Even muscle correlates only by chance; what counts is where the MR shows something.
    sigma = _SCORE_SIGMA_MM / mr.grid.voxel_mm
    structure = np.sqrt(blur(np.square(fixed.array - blur(fixed.array, sigma)), sigma))[scored]
    score = max(float(np.average(_agreement(fixed, drawn, warp)[scored], weights=structure + 1e-6)), 0.0)
    if score < settings.lowest_score:
        raise RegistrationError(
            f"its CT does not fit its MR: the score is {score:.2f}, below {settings.lowest_score:g}"
        )
    found = None
    if settings.lowest_score and settings.deformable:
        found = check_one_person(fixed, warp.apply(drawn, mr.grid).array, values, scored, warp)
    # One voxel of the continued edge stays, so that a later interpolation does not mix air into the last one.
    near = dilate(covered, mr.grid.voxel_mm.max(), mr.grid.voxel_mm)
    return AlignedCt(mr.like(np.where(near, values, np.float32(AIR_HU))), mr.like(covered), score, warp, found)


def fit_to_pseudo_ct(pseudo_ct: Image, ct: Image, rigid: Warp, settings: Alignment) -> Warp:
    """The warp from a pseudo-CT to the patient's CT, both as `prepare_ct` gives them, for when there is no MR.

    It is smoothed, so that it follows the patient's pose and not the pseudo-CT's errors. `rigid` is the first guess
    for one that has no bone. Raises `RegistrationError` if the two seem to be of different people.
    """
    if has_bone := (pseudo_ct.array > _BONE_HU).any():
        fixed, drawn = as_mr(pseudo_ct), as_mr(ct)
        rigid = _by_the_bones(fixed, drawn, ct)
    else:
        fixed, drawn = (
            one.like(np.interp(one.array, _AIR_TO_FAT_HU, (0, 1)).astype(np.float32)) for one in (pseudo_ct, ct)
        )
    warp = Deformation(fixed, _SEARCHES, _REFINEMENTS)(drawn, rigid)
    hu = warp.apply(ct, fixed.grid, AIR_HU).array
    found = likeness(fixed, warp.apply(drawn, fixed.grid).array, hu, pseudo_ct.array > _AIR_TO_FAT_HU[1], warp)
    if settings.lowest_score and not (found.is_one_person if has_bone else found.keeps_volumes):
        raise RegistrationError("they agree too little to be taken for one person's without the MR (--mr)")
    return warp.on(warp.grid, _POSE_MM)


def rigid_warp(motion: Array, grid: Grid) -> Warp:
    """The displacement field of a 4 × 4 transform of LPS positions."""
    return Warp.linear(motion[np.ix_((2, 1, 0, 3), (2, 1, 0, 3))], grid)


def _is_negligible(warp: Warp, body: Image) -> bool:
    """Whether the CT lies on its MR already. Moving it by the alignment's own error would only blur it."""
    coarse = coarser(body, _POSE_MM)
    distances = np.linalg.norm(warp.on(coarse.grid).array, axis=0)[coarse.array > 0.5]
    return bool(distances.size and np.quantile(distances, 0.95) < _OWN_ERROR_MM)


def as_mr(ct: Image) -> Image:
    """The CT redrawn with the contrast of a T1-weighted MR, with muscle at 1."""
    return ct.like(np.interp(ct.array, _HU, _SIGNAL).astype(np.float32))


def _for_another_day(fixed: Image, drawn: Image, rigid: Warp) -> Deformation:
    """It sees only what the CT covers, or a short CT would be stretched over the rest of the MR."""
    covered = rigid.pull(drawn.array[None], drawn.grid, fixed.grid)[1]
    # A tilted CT's corners reach into slices that it hardly covers.
    share = covered.mean((1, 2), keepdims=True)
    fixed = fixed.cropped(bounding_box(covered & (share >= share.max() / 2))) if covered.any() else fixed
    # In a regional scan the rigid step has found the limb, and a wide search would only slide along it.
    is_wide = bool(fixed.grid.extent[[0, 2]].min() > _TRUNK_VIEW_MM)
    return Deformation(fixed, (_WIDE_SEARCH,) * is_wide + _SEARCHES, _REFINEMENTS)


def _by_the_bones(fixed: Image, drawn: Image, ct: Image, flesh_weight: float = _FLESH_WEIGHT) -> Warp:
    """The rigid step. Soft tissue lies differently on each scanner's couch, so it counts for little."""
    near_bone = regrid(ct.like(ct.array > _BONE_HU), ct.grid.with_spacing(6), 6.0)
    trust = near_bone.like(np.minimum(flesh_weight + 10 * near_bone.array, 1))
    coarse, level = ((coarser(fixed, mm), coarser(drawn, mm)) for mm in (8, 4))
    # The headers' own positions are often right already, and a long limb leaves the global search little to go by.
    shifts = np.zeros(3), best_translation(fixed, drawn).mm
    motions = [_rigid(*level, trust, _rigid(*coarse, trust, _translation(shift), 12), 6) for shift in shifts]
    return max(
        (Warp.linear(one, fixed.grid) for one in motions), key=lambda start: _agreement(*level, start, trust).sum()
    )


def _agreement(fixed: Image, drawn: Image, warp: Warp, trust: Image | None = None) -> Array:
    """LNCC for each voxel; 0 where the CT has no data."""
    (warped,), inside = warp.pull(drawn.array[None], drawn.grid, fixed.grid)
    weight = inside if trust is None else warp.apply(trust, fixed.grid).array
    return LocalCorrelation(fixed, _SCORE_SIGMA_MM)(warped) * weight


def _translation(shift: Array) -> Array:
    motion = np.eye(4)
    motion[:3, 3] = shift
    return motion


def _rigid(fixed: Image, moving: Image, trust: Image, motion: Array, steps: int) -> Array:
    """Gauss–Newton on three angles and three shifts: the refinement's equations, summed over all cells."""
    fixed, moving = contrast(fixed), contrast(moving)
    nodes, stride = cells(fixed.grid, 3 * fixed.grid.voxel_mm.max())
    centre = np.array(nodes.centre[::-1])
    turns = np.cross(np.eye(3)[None], (positions(nodes) - centre)[:, None])
    effects = np.concatenate([turns, np.broadcast_to(np.eye(3), turns.shape)], axis=1)
    for _ in range(steps):
        warp = Warp.linear(motion, nodes).on(nodes)
        weight = warp.apply(trust, nodes).array
        equations = (normal_equations(fixed, moving, warp, stride) * weight[..., None]).reshape(-1, 9)
        matrices = equations[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
        matrix = np.tensordot(effects @ matrices, effects, ((0, 2), (0, 2)))
        update = np.linalg.lstsq(matrix, np.einsum("npa,na->p", effects, equations[:, 6:]), rcond=None)[0]
        step = np.eye(4)
        step[:3, :3] = Rotation.from_rotvec(update[:3]).as_matrix()
        step[:3, 3] = centre - step[:3, :3] @ centre + update[3:]
        motion = motion @ step
    return motion
