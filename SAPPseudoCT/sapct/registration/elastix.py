"""The paper's recipe: rigid, then B-spline; normalised mutual information; adaptive stochastic gradient descent."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import itk
import numpy as np
import SimpleITK as sitk

from sapct.errors import RegistrationError, is_out_of_memory
from sapct.image import Grid, Image
from sapct.registration.fast.levels import coarser
from sapct.registration.warp import Warp
from sapct.settings.sections import Registration

Parameters = Mapping[str, Sequence[str]]

_FIELD_MM, _START_MM = 4.0, 10.0
_one_at_a_time = threading.Lock()  # elastix keeps its log and random numbers in globals


def prepare(target: Image, settings: Registration) -> Callable[[Image, Warp], Warp]:
    """elastix takes the pose and the mean shift of the rough fit, and finds the rest itself."""
    coarse = coarser(target, _START_MM)

    def register(atlas: Image, rough: Warp) -> Warp:
        posed = rough.pose(atlas)
        shift = np.average(rough.on(coarse.grid).array.reshape(3, -1), 1, coarse.array.ravel())
        placed = Image(posed.array, replace(posed.grid, origin=tuple((posed.grid.origin - shift[::-1]).tolist())))
        found = _register(target, placed, settings)
        return Warp(found.array + shift.astype(np.float32).reshape(3, 1, 1, 1), found.grid, rough.pose)

    return register


def _register(target: Image, atlas: Image, settings: Registration) -> Warp:
    with _one_at_a_time:
        try:
            _, found = itk.elastix_registration_method(
                _to_itk(target), _to_itk(atlas), parameter_object=_recipe(settings), log_to_console=False
            )
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise  # no fault of the atlas, and not to be stored as one
            raise RegistrationError(f"elastix gave up ({str(error).strip().splitlines()[-1]})") from error
        rigid, spline = dict(found.GetParameterMap(0)), dict(found.GetParameterMap(1))
    return _as_warp(rigid, spline, target.grid.no_finer_than(_FIELD_MM))


def _recipe(settings: Registration) -> Any:
    shared = {
        "Metric": "NormalizedMutualInformation",
        "Registration": "MultiResolutionRegistration",
        "Optimizer": "AdaptiveStochasticGradientDescent",
        "Interpolator": "BSplineInterpolator",
        "BSplineInterpolationOrder": 1,
        "NumberOfHistogramBins": 32,
        "NumberOfSpatialSamples": settings.elastix_samples,
        "RequiredRatioOfValidSamples": 0.05,
        "WriteResultImage": "false",
    }
    own: dict[str, dict[str, object]] = {
        "rigid": {"AutomaticTransformInitialization": "false"},
        "bspline": {"MaximumNumberOfIterations": settings.elastix_iterations},
    }
    recipe = itk.ParameterObject.New()
    for name, values in own.items():
        stage = recipe.GetDefaultParameterMap(name, settings.elastix_levels, settings.elastix_grid_mm)
        for key, value in (shared | values).items():
            stage[key] = [str(value)]
        recipe.AddParameterMap(stage)
    return recipe


def _to_itk(image: Image) -> Any:
    converted = itk.image_from_array(np.ascontiguousarray(image.array, np.float32))
    converted.SetSpacing(image.grid.spacing)
    converted.SetOrigin(image.grid.origin)
    return converted


def _as_warp(rigid: Parameters, spline: Parameters, grid: Grid) -> Warp:
    """Evaluated by SimpleITK, since transformix hands over a field only by writing it to disk."""

    def numbers(parameters: Parameters, *names: str) -> list[float]:
        return [float(text) for name in names for text in parameters[name]]

    first = sitk.Euler3DTransform()
    first.SetCenter(numbers(rigid, "CenterOfRotationPoint"))
    first.SetParameters(numbers(rigid, "TransformParameters"))
    second = sitk.BSplineTransform(3)
    second.SetFixedParameters(numbers(spline, "GridSize", "GridOrigin", "GridSpacing", "GridDirection"))
    second.SetParameters(numbers(spline, "TransformParameters"))
    both = sitk.CompositeTransform([second, first])
    field = sitk.TransformToDisplacementField(both, sitk.sitkVectorFloat32, grid.size, grid.origin, grid.spacing)
    return Warp(np.ascontiguousarray(np.moveaxis(sitk.GetArrayFromImage(field), -1, 0)[::-1]), grid)
