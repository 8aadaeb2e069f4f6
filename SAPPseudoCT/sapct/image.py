"""Voxels and where they are in the patient.

Arrays are indexed [z, y, x]. Geometry follows ITK: x, y, z order, millimetres, LPS. SimpleITK is imported late, so
that Slicer can use the rest in its own process.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sapct.findings import Point
from sapct.header import Header

if TYPE_CHECKING:
    import SimpleITK as sitk

Array = NDArray[Any]
Box = tuple[slice, ...]

AIR_HU = -1000.0
IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Grid:
    """A lattice of voxel centres. `direction` is row-major, with one column for each index axis."""

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = IDENTITY

    @classmethod
    def centred(cls, size: ArrayLike, spacing: ArrayLike, centre: ArrayLike) -> Grid:
        """A grid along the patient's axes with its middle at `centre`."""
        size, spacing = np.asarray(size, int), np.broadcast_to(np.asarray(spacing, float), 3)
        origin = np.asarray(centre) - (size - 1) * spacing / 2
        return cls(tuple(size.tolist()), tuple(spacing.tolist()), tuple(origin.tolist()))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[::-1]

    @property
    def voxel_mm(self) -> Array:
        """The spacing in array order: z, y, x."""
        return np.array(self.spacing[::-1])

    @property
    def voxel_ml(self) -> float:
        return math.prod(self.spacing) / 1000

    @property
    def centre(self) -> Point:
        return self.point((np.array(self.shape) - 1) / 2)

    @property
    def extent(self) -> Array:
        """The lengths along x, y and z of the smallest upright box around the voxels."""
        return np.abs(self._steps) @ self.size

    @property
    def _steps(self) -> Array:
        return np.reshape(self.direction, (3, 3)) * self.spacing

    def point(self, index: ArrayLike) -> Point:
        """The position of an array index [z, y, x], which may be fractional."""
        x, y, z = (self._steps @ np.asarray(index, float)[::-1] + self.origin).tolist()
        return x, y, z

    def index(self, point: ArrayLike) -> Array:
        """The fractional array index [z, y, x] of a position."""
        return np.linalg.solve(self._steps, np.asarray(point, float) - self.origin)[::-1]

    def with_spacing(self, spacing: ArrayLike) -> Grid:
        """A grid along the patient's axes over the same region, at another spacing (x, y, z)."""
        return Grid.centred(np.maximum(np.ceil(self.extent / spacing - 0.01), 1), spacing, self.centre)

    def no_finer_than(self, finest_mm: float) -> Grid:
        """As `with_spacing`, with each spacing that is under `finest_mm` raised to it."""
        return self.with_spacing(np.maximum(self.spacing, finest_mm))

    def matches(self, other: Grid) -> bool:
        """Whether the voxels coincide, to within the rounding of file headers."""
        corners = itertools.product(*((0, n) for n in self.shape))
        return self.size == other.size and all(math.dist(self.point(c), other.point(c)) < 0.01 for c in corners)


@dataclass(frozen=True, eq=False)
class Image:
    """A scalar volume and its position in the patient.

    Args:
        array: The voxels, indexed z, y, x. A mask is boolean.
        grid: The geometry as in ITK: size, spacing and origin in x, y, z order, in LPS millimetres.
        header: Whose image it is, if it was read from DICOM. It is no part of the content: images that are computed
            from this one do not have it, and hashes and stored stages leave it out.

    Raises:
        ValueError: The array's shape is not the grid's.

    Example:
        >>> image = sapct.Image(np.zeros((4, 3, 2)), sapct.Grid(size=(2, 3, 4), spacing=(1.0, 1.0, 5.0)))
        >>> image.grid.point((3, 0, 1))
        (1.0, 0.0, 15.0)
    """

    array: Array
    grid: Grid
    header: Header | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.array.shape != self.grid.shape:
            raise ValueError(f"an array of shape {self.array.shape} does not fit a grid of shape {self.grid.shape}")

    @property
    def kvp(self) -> float | None:
        """The tube voltage that a CT's numbers belong to, if its header says."""
        return self.header.kvp if self.header else None

    @property
    def rejected(self) -> bool:
        """Whether it is of a run whose verdict is fail."""
        return bool(self.header and self.header.rejected)

    def marked(self, rejected: bool) -> Image:
        """This image, to be written with the mark of a failed run if it is `rejected`."""
        return replace(self, header=replace(self.header or Header(), rejected=True)) if rejected else self

    @classmethod
    def from_sitk(cls, image: sitk.Image) -> Image:
        """Copy the voxels and geometry of a SimpleITK image.

        Args:
            image: A scalar 3-D image.

        Returns:
            The image, with its array indexed z, y, x.

        Example:
            >>> import SimpleITK as sitk
            >>> sapct.Image.from_sitk(sitk.Image((2, 3, 4), sitk.sitkInt16)).array.shape
            (4, 3, 2)
        """
        import SimpleITK as sitk

        grid = Grid(image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())
        return cls(sitk.GetArrayFromImage(image), grid)

    def to_sitk(self) -> sitk.Image:
        """Copy the voxels and geometry into a SimpleITK image.

        Returns:
            The image; a mask becomes 0 and 1 in 8 bits.

        Example:
            >>> sapct.read_ct("patient/ct.nii.gz").to_sitk().GetSpacing()
            (7.0, 7.0, 8.0)
        """
        import SimpleITK as sitk

        image = sitk.GetImageFromArray(self.array.view(np.uint8) if self.array.dtype == bool else self.array)
        image.SetSpacing(self.grid.spacing)
        image.SetOrigin(self.grid.origin)
        image.SetDirection(self.grid.direction)
        return image

    def like(self, array: Array) -> Image:
        """A new image with these values on the same grid."""
        return Image(array, self.grid)

    def rounded(self) -> Image:
        """The image rounded to int16: half the size on disk, with an error far below the noise of a CT or scaled MR."""
        out = np.empty(self.array.shape, np.int16)
        for plane, values in zip(out, self.array, strict=True):
            plane[...] = np.rint(np.minimum(values, np.iinfo(np.int16).max))
        return self.like(out)

    def cropped(self, box: tuple[slice, ...]) -> Image:
        """A copy of the voxels in these slices."""
        array = np.ascontiguousarray(self.array[box])
        origin = self.grid.point([part.start or 0 for part in box])
        return Image(array, replace(self.grid, size=array.shape[::-1], origin=origin))

    def resampled(self, grid: Grid, outside: float = 0.0, *, labels: bool = False) -> Image:
        """This image on another grid: linear, nearest for `labels`; a mask keeps what is at least half inside."""
        import SimpleITK as sitk

        if grid.matches(self.grid):
            return Image(self.array, grid)
        if self.array.dtype == bool:
            return Image(self.like(self.array.astype(np.float32)).resampled(grid).array >= 0.5, grid)
        resampled = sitk.Resample(
            self.to_sitk(),
            grid.size,
            interpolator=sitk.sitkNearestNeighbor if labels else sitk.sitkLinear,
            outputOrigin=grid.origin,
            outputSpacing=grid.spacing,
            outputDirection=grid.direction,
            defaultPixelValue=outside,
            outputPixelType=sitk.sitkUnknown if labels else sitk.sitkFloat32,
        )
        return Image(sitk.GetArrayFromImage(resampled), grid)

    def sampled(self, grid: Grid, order: int) -> Array:
        """The values on a small grid, by splines of that order; the edge continues. Unlike `resampled`, no copy."""
        from scipy.ndimage import affine_transform

        start = self.grid.index(grid.origin)
        steps = np.transpose([self.grid.index(grid.point(step)) - start for step in np.eye(3)])
        return affine_transform(self.array, steps, start, grid.shape, np.float32, order, "nearest")

    def field_of_view(self, grid: Grid) -> Array:
        """Which voxels of another grid this image has data for."""
        own = self.grid
        box = Grid((1, 1, 1), tuple(np.multiply(own.size, own.spacing).tolist()), own.centre, own.direction)
        return Image(np.ones((1, 1, 1), np.uint8), box).resampled(grid, labels=True).array > 0
