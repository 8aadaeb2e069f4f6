"""Registering atlases to a target: two engines behind one class."""

import importlib.metadata
import sys
import threading
from collections.abc import Callable
from functools import cached_property

import numpy as np

from sapct.errors import InputError, RegistrationError
from sapct.image import Image
from sapct.preprocess.signal import SOFT_TISSUE
from sapct.registration.fast.levels import coarser
from sapct.registration.fast.rough import RoughFitter, likeliest
from sapct.registration.similarity import LocalCorrelation
from sapct.registration.warp import Warp
from sapct.settings.sections import Registration

_CHECK_MM = 6.0
_CHECK_SIGMA_MM = 12.0
_LEAST_OVERLAP = 0.05


def require_engine(settings: Registration) -> None:
    """Raise `InputError`, with the command that installs it, if the chosen engine's package is missing."""
    if settings.engine != "elastix":
        return
    importlib.invalidate_caches()  # it may have been installed since this process started
    try:
        importlib.metadata.version("itk-elastix")
    except importlib.metadata.PackageNotFoundError:
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise InputError(
            f'the elastix engine (itk-elastix) is not installed; run: {python} -m pip install "sapct[elastix]"'
        ) from None


class Registrar:
    """Deformable registration of atlas MRs to one target MR.

    Calling it with a preprocessed atlas MR returns the `Warp`, a displacement field in mm from the target to the
    atlas. What depends only on the target is computed once, at the first call.

    Args:
        target: The target's MR, as `preprocess` returns it.
        settings: The `registration` section of the settings, which chooses the engine.

    Raises:
        RegistrationError: From a call, if the warped atlas hardly overlaps the target or its mean LNCC is too low.

    Example:
        >>> library = sapct.Library("library")
        >>> target, atlas = (library.load(entry) for entry in library.entries()[:2])
        >>> warp = Registrar(target.scan.mr, sapct.Settings().registration)(atlas.scan.mr)
        >>> warped_ct = warp.apply(atlas.ct, target.scan.mr.grid, outside=-1000)
        >>> print(np.abs(warped_ct.array - target.ct.array).mean() < 100)
        True
    """

    def __init__(self, target: Image, settings: Registration) -> None:
        self._target, self._settings, self._lock = target, settings, threading.Lock()

    def __call__(self, atlas: Image, *, mirror: bool = False) -> Warp:
        """Register an atlas's preprocessed MR to the target, in its likeliest turn and size.

        Args:
            atlas: The atlas's MR.
            mirror: Whether its mirror image may be used. Allow that only where the anatomy is symmetric.

        Returns:
            The displacement field in mm. `warp.apply(image, target.grid)` resamples an image of the atlas with it.

        Raises:
            RegistrationError: The images hardly overlap, or their mean LNCC is below `settings.lowest_similarity`.
            InputError: The engine is not installed.
        """
        return self.refine(atlas, likeliest(self.rough(atlas, (False, True)[: 1 + mirror], search=True)).warp)

    @property
    def rough(self) -> RoughFitter:
        """The first half of a registration, which is the same for both engines."""
        with self._lock:
            return self._rough

    def refine(self, atlas: Image, rough: Warp) -> Warp:
        """The second half. Raises `RegistrationError` if the result is not credible."""
        with self._lock:
            engine, coarse = self._prepared
        warp = engine(atlas, rough).rounded()
        _check(coarse, coarser(atlas, _CHECK_MM), warp, self._settings)
        return warp

    @cached_property
    def _rough(self) -> RoughFitter:
        return RoughFitter(self._target, self._settings)

    @cached_property
    def _prepared(self) -> tuple[Callable[[Image, Warp], Warp], Image]:
        require_engine(self._settings)
        engine = importlib.import_module(f"{__name__}.{self._settings.engine}")
        return engine.prepare(self._target, self._settings), coarser(self._target, _CHECK_MM)


def _check(target: Image, atlas: Image, warp: Warp, settings: Registration) -> None:
    (warped,), inside = warp.pull(atlas.array[None], atlas.grid, target.grid)
    tissue = target.array > SOFT_TISSUE / 2
    shared = tissue & inside & (warped > SOFT_TISSUE / 2)
    if shared.sum() <= _LEAST_OVERLAP * min(tissue.sum(), np.count_nonzero(atlas.array > SOFT_TISSUE / 2)):
        raise RegistrationError("it hardly overlaps the target")
    similarity = LocalCorrelation(target, _CHECK_SIGMA_MM)(warped)[shared].mean()
    if not similarity >= settings.lowest_similarity:
        raise RegistrationError(f"its mean LNCC is {similarity:.2f}, below {settings.lowest_similarity:g}")
