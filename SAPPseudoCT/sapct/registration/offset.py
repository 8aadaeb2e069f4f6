"""Whether two images of one body lie on each other. Both must be in one contrast: 0 for air, 1 for soft tissue."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, optimize
from scipy.spatial.transform import Rotation

from sapct.image import Array, Image
from sapct.numerics.resampling import regrid
from sapct.registration.fast.start import best_translation

_COARSE_MM, _FINE_MM = 8.0, 4.0
_MOST_POINTS = 8000
_NEAR_BODY = 0.05
_OUTLIER = 0.2  # larger differences count ever less: an arm that only one image shows must not pull
_LEAST_SHARED = 0.25
_EVEN_MM = 1.5  # an even gap all round is another idea of where the skin is, not a misplacement


@dataclass(frozen=True, eq=False)
class Offset:
    """A misfit is a robust mean of the squared difference near the body; infinite if the images hardly overlap."""

    motion: Array
    """The best rigid transform from a point of the fixed image to its place in the moving one: 4 × 4, on LPS mm."""
    shift_mm: float
    """The mean distance by which it moves the body."""
    misfit: float
    """As the images lie."""
    least_misfit: float
    """After the transform."""
    skin_mm: float
    """The median distance between the two skins, as they lie; NaN if neither shows skin where both have data."""
    least_skin_mm: float

    def undone(self, image: Image) -> Image:
        """An image that lies as the moving one does, put onto the fixed one. Only its geometry changes."""
        back, grid = np.linalg.inv(self.motion), image.grid
        origin, direction = _moved(back, np.array(grid.origin)), back[:3, :3] @ np.reshape(grid.direction, (3, 3))
        grid = replace(grid, origin=tuple(origin.tolist()), direction=tuple(direction.ravel().tolist()))
        return replace(image, grid=grid)


def offset_between(fixed: Image, moving: Image, *, may_turn: bool = True) -> Offset:
    """Compare two images on upright grids. Raises `RegistrationError` if one holds no tissue."""
    still, shifted = np.eye(4), np.eye(4)
    shifted[:3, 3] = best_translation(fixed, moving).mm[::-1]
    coarse, fine, back = _Level(fixed, moving, _COARSE_MM), _Level(fixed, moving), _Level(moving, fixed)
    fits = (fine.fitted(coarse.fitted(start, may_turn), may_turn) for start in (still, shifted))
    motion = min(fits, key=fine.misfit)
    shift = np.linalg.norm(_moved(motion, fine.points) - fine.points, axis=1).mean()
    # Where a scan ends within the body, only that image has a false skin.
    skins = (float(np.fmin(fine.skin_mm(one), back.skin_mm(np.linalg.inv(one)))) for one in (still, motion))
    return Offset(motion, float(shift), fine.misfit(still), fine.misfit(motion), *skins)


class _Level:
    """Both images blurred by about one voxel of this size, and points in and near the fixed one's body."""

    def __init__(self, fixed: Image, moving: Image, voxel_mm: float = _FINE_MM) -> None:
        self._sigma_mm = 0.75 * voxel_mm
        fixed, self._moving = (regrid(one, one.grid.with_spacing(voxel_mm), self._sigma_mm) for one in (fixed, moving))
        indices = np.argwhere(fixed.array > _NEAR_BODY)
        smaller = min(np.count_nonzero(self._moving.array > _NEAR_BODY) / max(len(indices), 1), 1)
        self._least_seen = _LEAST_SHARED * smaller
        indices = indices[np.random.default_rng(0).permutation(len(indices))[:_MOST_POINTS]]
        self.points = indices[:, ::-1] * voxel_mm + fixed.grid.origin
        self._values = fixed.array[tuple(indices.T)]

    def misfit(self, motion: Array) -> float:
        seen = self._seen(motion)
        if seen.sum() <= self._least_seen * len(seen):
            return np.inf
        return float(_OUTLIER**2 * np.log1p(np.square(self._differences(motion)[seen] / _OUTLIER)).mean())

    def fitted(self, start: Array, may_turn: bool) -> Array:
        seen = self._seen(start)
        if seen.sum() < 6:
            return start
        centre = self.points[seen].mean(0)
        radius = np.linalg.norm(self.points[seen] - centre, axis=1).mean()

        def motion(mm: Array) -> Array:
            step = np.eye(4)
            step[:3, :3] = Rotation.from_rotvec(may_turn * mm[:3] / radius).as_matrix()
            step[:3, 3] = centre - step[:3, :3] @ centre + mm[3:]
            return start @ step

        def residuals(mm: Array) -> Array:
            # The last six hold still what the images leave open, such as a shift along an even limb.
            return np.concatenate([self._differences(motion(mm))[seen], 0.005 * mm])

        found = optimize.least_squares(residuals, np.zeros(6), loss="cauchy", f_scale=_OUTLIER, x_scale=5, ftol=1e-3)
        return motion(found.x)

    def skin_mm(self, motion: Array) -> float:
        """Across a blurred edge, a difference in value is a distance. It tops out near 4 mm."""
        skin = self._seen(motion) & (np.abs(self._values - 0.5) < 0.2)
        if not skin.any():
            return np.nan
        gaps = self._differences(motion)[skin] * self._sigma_mm * np.sqrt(2 * np.pi)
        return float(np.median(np.abs(gaps - np.clip(np.median(gaps), -_EVEN_MM, _EVEN_MM))))

    def _indices(self, motion: Array) -> Array:
        grid = self._moving.grid
        return ((_moved(motion, self.points) - grid.origin) / grid.spacing)[:, ::-1]

    def _seen(self, motion: Array) -> Array:
        indices = self._indices(motion)
        return ((indices > -0.5) & (indices < np.array(self._moving.grid.shape) - 0.5)).all(1)

    def _differences(self, motion: Array) -> Array:
        values = ndimage.map_coordinates(self._moving.array, self._indices(motion).T, np.float64, 1, "nearest")
        return values - self._values


def _moved(motion: Array, points: Array) -> Array:
    return points @ motion[:3, :3].T + motion[:3, 3]
