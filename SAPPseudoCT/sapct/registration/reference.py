"""Finding out that a reference CT does not lie on the result that it is to judge, and bringing it there."""

from dataclasses import dataclass

import numpy as np

from sapct.errors import RegistrationError
from sapct.files.images import read_kept_mr
from sapct.findings import Finding
from sapct.image import AIR_HU, Grid, Image
from sapct.numerics.masks import bounding_box
from sapct.numerics.resampling import onto
from sapct.preprocess.body import segment_body
from sapct.preprocess.correction import preprocess
from sapct.preprocess.grid import working_grid
from sapct.registration.alignment import align_ct, fit_to_pseudo_ct, prepare_ct, rigid_warp
from sapct.registration.offset import Offset, offset_between
from sapct.registration.warp import Warp
from sapct.settings import Settings

_COMPARED_MM = 2.0
_HU, _CONTRAST = (-1000, -150, 100, 400), (0, 1, 1, 2)  # air, soft tissue and bone
_SHIFT_MM, _SKIN_MM, _GAIN = 3.0, 0.85, 2.5e-3
_MASK_SHIFT_MM, _MASK_GAIN = 5.0, 4.0
_SETTLED_MM = 2.0  # aligning a CT a second time moves it by less
_LEAST_VIEW_ML = 400.0  # in less, some move always fits better by chance
_TO_THE_MR = "was aligned to the MR"
_RIGIDLY = "was aligned to the candidate rigidly"
_TO_THE_CANDIDATE = "was deformed onto the candidate. That may hide some of its errors; for fair scores give --mr"


@dataclass(frozen=True, eq=False)
class Move:
    """From where a CT lies to where it belongs."""

    warp: Warp
    how: str

    def ct(self, ct: Image, grid: Grid) -> Image:
        """The CT on `grid`, without its couch."""
        return self.image(prepare_ct(ct, min(grid.spacing)), grid, AIR_HU)

    def image(self, image: Image, grid: Grid, outside: float = 0.0) -> Image:
        """Any image or mask that lay as the CT did, on `grid`."""
        if image.array.dtype == bool:
            return Image(self.image(image.like(image.array.astype(np.float32)), grid).array >= 0.5, grid)
        upright = image.resampled(working_grid(image.grid, 0), outside)
        return self.warp.apply(upright, working_grid(grid, 0), outside).resampled(grid, outside)

    def coverage(self, source: Grid, grid: Grid) -> Image:
        """Where on `grid` an image of `source` has data."""
        return self.image(Image(np.ones(source.shape, bool), source), grid)

    def carried(self, image: Image, grid: Grid) -> Image:
        """As `image`, on the smallest part of `grid` that holds all of it."""
        return self.image(image, grid).cropped(bounding_box(self.coverage(image.grid, grid).array, 0))

    def mask(self, mask: Image, ct: Image, candidate: Image) -> Image:
        """A mask that is on the CT's grid, and not on the candidate's, was drawn on the CT and moves with it."""
        is_of_ct = mask.grid.matches(ct.grid) and not mask.grid.matches(candidate.grid)
        return self.image(mask.like(mask.array > 0), candidate.grid) if is_of_ct else mask

    def distance_mm(self, aligned: Image) -> float:
        """The mean displacement of the tissue in the aligned CT."""
        grid = working_grid(aligned.grid, 8)
        distances = np.linalg.norm(self.warp.on(grid).array, axis=0)[aligned.resampled(grid, AIR_HU).array > _HU[1]]
        return float(distances.mean()) if distances.size else 0.0

    def finding(self, aligned: Image) -> Finding:
        return Finding("ct-aligned", f"The CT lay {self.distance_mm(aligned):.0f} mm off on average, and {self.how}.")


def move_to_mr(ct: Image, mr: Image, settings: Settings) -> Move:
    """The alignment that a library's build makes, to a preprocessed MR. It raises as `align_ct` does."""
    aligned = align_ct(mr, segment_body(mr, settings.body), ct, settings.alignment, settings.preprocess.spacing_mm)
    return Move(aligned.warp, _TO_THE_MR)


def move_to_candidate(ct: Image, candidate: Image, mr: Image | None, settings: Settings) -> Move | None:
    """How to bring a CT onto a pseudo-CT or a bone mask; None if it lies there already.

    It is aligned to the candidate's MR, which is `mr` or the one in the candidate's results folder, since fitting it
    to the candidate would fit that one's errors too. Raises `RegistrationError` if it does not fit.
    """
    mr = preprocess(mr, settings.preprocess) if mr else read_kept_mr(candidate)
    if mr and candidate.array.dtype == bool:  # the MR's skin tells more than a method's bones
        candidate = mr.like(np.where(segment_body(mr, settings.body).array, 0, AIR_HU).astype(np.float32))
    offset = misplacement(ct, candidate, settings.bone.threshold_hu)
    if offset is None:
        return None
    if mr:
        move = move_to_mr(ct, mr, settings)
        return move if move.distance_mm(move.ct(ct, mr.grid)) > _SETTLED_MM else None
    if np.isinf(offset.least_misfit):
        raise RegistrationError("they show no region in common")
    rigid = rigid_warp(offset.motion, working_grid(candidate.grid, _COMPARED_MM))
    if candidate.array.dtype == bool or offset.least_skin_mm < _SKIN_MM / 2 or not settings.alignment.deformable:
        return Move(rigid, _RIGIDLY)
    fixed, moving = (prepare_ct(one, settings.preprocess.spacing_mm) for one in (candidate, ct))
    return Move(fit_to_pseudo_ct(fixed, moving, rigid, settings.alignment), _TO_THE_CANDIDATE)


def misplacement(ct: Image, candidate: Image, bone_hu: float) -> Offset | None:
    """The CT's offset from a pseudo-CT or a bone mask, if it is more than a method's own errors can explain."""
    if ct.grid.matches(candidate.grid) and ct.array.size * ct.grid.voxel_ml < _LEAST_VIEW_ML:
        return None
    ct = prepare_ct(ct, _COMPARED_MM)
    if is_mask := candidate.array.dtype == bool:
        fixed = onto(candidate.like(candidate.array.astype(np.float32)), working_grid(candidate.grid, _COMPARED_MM))
        moving = ct.like((ct.array >= bone_hu).astype(np.float32))
    else:
        candidate = prepare_ct(candidate, _COMPARED_MM)
        densest = candidate.array.max()  # a method without bone is compared with the CT without it
        fixed, moving = (
            one.like(np.interp(np.minimum(one.array, densest), _HU, _CONTRAST).astype(np.float32))
            for one in (candidate, ct)
        )
    try:
        offset = offset_between(fixed, moving)
    except RegistrationError:  # nothing to go by, as with an empty mask
        return None
    if np.isinf(offset.misfit):
        return offset
    if is_mask:
        is_off = offset.shift_mm > _MASK_SHIFT_MM and offset.misfit > _MASK_GAIN * offset.least_misfit
    elif offset.shift_mm > _SHIFT_MM:
        # A gain alone may come from putting the CT's bone on a wrong bone of the candidate's.
        gains = offset.misfit - offset.least_misfit > _GAIN
        is_off = offset.skin_mm > _SKIN_MM or (gains and not offset.skin_mm < _SKIN_MM / 2)
    else:
        is_off = min(offset.skin_mm, offset.least_skin_mm) > _SKIN_MM
    return offset if is_off else None
