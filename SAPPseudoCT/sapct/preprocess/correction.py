"""Noise and bias-field correction (SAP paper, section 2.2)."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import SimpleITK as sitk

from sapct.image import Grid, Image
from sapct.numerics.effort import is_large
from sapct.numerics.resampling import onto, regrid
from sapct.preprocess.diffusion import diffuse
from sapct.preprocess.grid import working_grid
from sapct.preprocess.signal import SOFT_TISSUE, soft_tissue_level
from sapct.settings.sections import Preprocess

_N4_THREADS = 2
_threads_lock = threading.Lock()


def preprocess(mr: Image, settings: Preprocess) -> Image:
    """Resample an MR to the working grid, denoise it by anisotropic diffusion, and correct its bias field by N4.

    Args:
        mr: The in-phase MR, in any unit and on any grid.
        settings: The `preprocess` section of the settings.

    Returns:
        The MR on an upright grid no finer than `settings.spacing_mm`, scaled to put soft tissue at 1000.

    Example:
        >>> mr = preprocess(sapct.read_mr("patient/mr.nii.gz"), sapct.Settings().preprocess)
        >>> round(soft_tissue_level(mr.array), -1)
        1000.0
    """
    mr = _scaled(onto(mr, working_grid(mr.grid, settings.spacing_mm)))
    return _scaled(correct_bias(diffuse(mr, settings), settings))


def correct_bias(mr: Image, settings: Preprocess) -> Image:
    """N4 (Tustison et al. 2010), fitted to the voxels that hold tissue."""
    if not settings.n4_iterations:
        return mr
    size = np.array(mr.grid.size)
    step = np.clip(size // 8, 1, settings.n4_shrink * (1 + is_large(mr.grid)))
    coarse = regrid(mr, Grid.centred((size - 1) // step + 1, step * mr.grid.spacing, mr.grid.centre), 0)
    tissue = coarse.like(coarse.array > 0.5 * soft_tissue_level(mr.array))
    spans = np.ceil(mr.grid.extent / settings.n4_spline_distance_mm).astype(int)

    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([settings.n4_iterations] * settings.n4_levels)
    n4.SetConvergenceThreshold(settings.n4_convergence)
    n4.SetSplineOrder(settings.n4_spline_order)
    n4.SetNumberOfControlPoints((spans + settings.n4_spline_order).tolist())
    n4.SetNumberOfHistogramBins(settings.n4_histogram_bins)
    with _fixed_threads():
        n4.Execute(coarse.to_sitk(), tissue.to_sitk())
    log_bias = Image.from_sitk(n4.GetLogBiasFieldAsImage(coarse.to_sitk()))
    return mr.like(mr.array * np.exp(-regrid(log_bias, mr.grid, 0).array))


@contextmanager
def _fixed_threads() -> Iterator[None]:
    """N4's rounding depends on how many threads its inner filters have, and they heed only ITK's global default."""
    with _threads_lock:
        usual = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(_N4_THREADS)
        try:
            yield
        finally:
            sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(usual)


def _scaled(mr: Image) -> Image:
    return mr.like(np.maximum(mr.array, 0, dtype=np.float32) * np.float32(SOFT_TISSUE / soft_tissue_level(mr.array)))
