"""Awkward scans, made from the phantom's clean ones."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from sapct.image import Image
from sapct.library.storage import Library
from sapct.pipeline.patient import Patient
from sapct.pipeline.prediction import Prediction
from sapct.pipeline.runner import StageRunner
from sapct.pipeline.target import Target
from sapct.settings import Settings
from sapct.storage.stage_cache import StageCache
from sapct.synthesis.methods import DEFAULT_METHOD, method_named

# Bias correction is most of a small target's time, and the masks do not need it.
QUICK = Settings().changed({"preprocess.n4_iterations": 0, "preprocess.diffusion_iterations": 0})


def target(mr, settings=QUICK, **others):
    return Target(Patient(mr, **others), settings, StageRunner())


def kinds(one):
    return [finding.kind for finding in one.findings]


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def cropped(image, *box):
    array = image.array[box]
    first = [part.indices(n)[0] for part, n in zip((*box, *[slice(None)] * 2), image.grid.shape, strict=False)]
    return Image(array.copy(), replace(image.grid, size=array.shape[::-1], origin=image.grid.point(first)))


def heights(mask):
    used = np.flatnonzero(mask.array.any((1, 2)))
    return used[0], used[-1]


def muscle_signal(phantom):
    return float(np.median(phantom.mr.array[np.abs(phantom.true_ct.array - 45) < 2]))


def painted(phantom, where, share):
    """The MR with this share of the muscle's signal, and noise, in a region."""
    noise = np.random.default_rng(0).normal(0, 0.03, where.shape)
    return phantom.mr.like(
        np.where(where, muscle_signal(phantom) * np.abs(share + noise), phantom.mr.array).astype("f4")
    )


def ball(grid, index, radius_mm):
    offsets = (np.indices(grid.shape).T - index) * grid.voxel_mm
    return radius_mm > np.linalg.norm(offsets, axis=-1).T


def shoulder_void(phantom):
    """A ball of 35 mm radius whose middle is 22 mm under the skin of the left shoulder."""
    z = heights(phantom.lungs)[1] - 4
    rows, columns = np.nonzero(phantom.body.array[z])
    x = columns.max() - 22 / phantom.mr.grid.spacing[0]
    return ball(phantom.mr.grid, (z, rows[columns == columns.max()].mean(), x), 35)


def left_lung(phantom):
    return phantom.lungs.array & (np.arange(phantom.mr.grid.size[0]) >= phantom.mr.grid.size[0] / 2)


def effusion(phantom):
    """The back half of the left lung, where fluid settles."""
    lung = left_lung(phantom)
    return lung & (np.arange(lung.shape[1]) > ndimage.center_of_mass(lung)[1])[:, None]


def uncorrected_pet(phantom):
    """Counts that fall with depth under the skin, on the PET's own grid."""
    body = phantom.body.resampled(phantom.pet.grid)
    depth = ndimage.distance_transform_edt(body.array, body.grid.voxel_mm)
    return phantom.pet.like((3000 * phantom.pet.array * np.exp(-depth / 60)).astype("f4"))


def predicted(one, library, count=2):
    """The default method's pseudo-CT on the working grid, from the library's first atlases, and its findings."""
    atlases, stages = Library(library), StageRunner(StageCache(library.with_name("stages")))
    estimate = Prediction(one.scan, atlases, atlases.entries()[:count], one.settings, stages).estimate(
        method_named(DEFAULT_METHOD)
    )
    return one.mr.like(estimate.values), [finding.kind for finding in estimate.findings]


def chest(image, phantom):
    base, apex = heights(phantom.lungs)
    return cropped(image, slice(base - 3, apex + 5))
