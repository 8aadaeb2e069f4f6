"""First guesses for an atlas: its side, its turn about the long axis, its size and its place."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from sapct.image import Array, Image
from sapct.numerics.resampling import regrid
from sapct.preprocess.body import shows_trunk
from sapct.registration.fast.start import best_translation
from sapct.registration.pose import Pose
from sapct.registration.warp import Warp

_FINEST_MM = 10.0
_MOST_VOXELS = 6000  # in the smaller image; the discrete search that follows makes up for coarse voxels
_CHILD, _SCALE_STEP = 0.68, 1.15
_TILT_DEGREES = 30.0
_LEAN = (0, 1.25, 1.8), (0, 1.25, 0.45)  # the signal, and what is shown of it
_TISSUE = 0.4
_PLAUSIBLE = 0.75  # of the best score
_MARGIN, _TILT_MARGIN = 1.15, 1.07  # another size, and a tilt, must score this much better


class _Guess(NamedTuple):
    score: float
    correlation: float
    pose: Pose
    motion: Array


def first_guesses(fixed: Image, moving: Image, sides: tuple[bool, ...], *, search: bool) -> list[Warp]:
    """One placement for each side and plausible quarter turn. Soft tissue is 1 in both images.

    `sides` holds False for the atlas as it is, and True for its mirror image. Without `search` only translations
    are tried.
    """
    fixed, moving = for_placing(fixed, moving)
    voxel_mm = max(_FINEST_MM, voxel_for(_MOST_VOXELS, fixed, moving))
    fixed = regrid(fixed, fixed.grid.with_spacing(voxel_mm))
    sized = cache(lambda scale: regrid(moving, moving.grid.with_spacing(voxel_mm / scale)))

    def guess(pose: Pose, tilt_degrees: float = 0.0) -> _Guess:
        posed, turn, shift = pose(sized(pose.scale)), np.eye(4), np.eye(4)
        if tilt_degrees:
            angle, centre = math.radians(tilt_degrees), posed.grid.centre[::-1]
            turn[1:3, 1:3] = (math.cos(angle), -math.sin(angle)), (math.sin(angle), math.cos(angle))
            turn[:3, 3] = centre - turn[:3, :3] @ centre
            posed = Warp.linear(turn, posed.grid).apply(posed, posed.grid)
        shift[:3, 3], score, correlation = best_translation(fixed, posed, voxel_mm)
        return _Guess(score, correlation, pose, turn @ shift)

    def at_scale(scale: float) -> list[_Guess]:
        return [guess(Pose(side, turns, scale)) for side in sides for turns in range(4 if search else 1)]

    guesses = at_scale(1.0)
    if search:
        usual, smaller = _best(guesses), at_scale(_CHILD)
        if _best(smaller).score > _MARGIN * usual.score:
            guesses = smaller
        elif _is_larger(guess(replace(usual.pose, scale=1 / _CHILD)), usual):
            guesses = at_scale(1 / _CHILD)
        best = _best(guesses)
        # The best of each side stays, since a caller may be unable to use the other.
        kept = [_best([one for one in guesses if one.pose.mirrored == side]).pose for side in sides]
        guesses = [one for one in guesses if one.score >= _PLAUSIBLE * best.score or one.pose in kept]
        if best.pose.scale != 1:
            steps = (best.pose.scale * _SCALE_STEP**power for power in (-1, 1))
            scale = _best([best, *(guess(replace(best.pose, scale=step)) for step in steps)]).pose.scale
            guesses = [guess(replace(one.pose, scale=scale)) for one in guesses]
        # At this resolution a body's front is much like its back, so the best two of each side are tried.
        ranked = sorted(guesses, key=lambda one: -one.score)
        for straight in [one for side in sides for one in [o for o in ranked if o.pose.mirrored == side][:2]]:
            tilted = _best([guess(straight.pose, sign * _TILT_DEGREES) for sign in (-1, 1)])
            if tilted.score > _TILT_MARGIN * straight.score:
                guesses = [tilted if one is straight else one for one in guesses]
    return [replace(Warp.linear(one.motion, fixed.grid), pose=one.pose) for one in guesses]


def voxel_for(count: int, *images: Image) -> float:
    """The size in mm at which the smallest of the images has that many voxels."""
    return float((min(math.prod(image.grid.extent) for image in images) / count) ** (1 / 3))


def for_placing(fixed: Image, moving: Image) -> tuple[Image, Image]:
    """In a trunk, with fat nearly as dark as air: else an obese patient is taken for a giant, or to lie on the side.

    In a limb, the fat of the marrow is the best landmark.
    """
    if not shows_trunk(fixed.like(fixed.array > _TISSUE)):
        return fixed, moving
    one, other = (mr.like(np.interp(mr.array, *_LEAN).astype(np.float32)) for mr in (fixed, moving))
    return one, other


def _is_larger(enlarged: _Guess, usual: _Guess) -> bool:
    """An enlarged atlas scores more merely by covering more, so it must correlate better as well."""
    return enlarged.score > _MARGIN**2 * usual.score and enlarged.correlation > _MARGIN * usual.correlation


def _best(guesses: list[_Guess]) -> _Guess:
    return max(guesses, key=lambda one: one.score)
