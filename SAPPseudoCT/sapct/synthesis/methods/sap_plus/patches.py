"""Training patches, distorted so that a few patients stand for poses, builds and scanners that the library lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sapct.image import Array, Grid, Image
from sapct.numerics.filters import blur
from sapct.preprocess.body import shows_trunk
from sapct.registration.pose import Pose
from sapct.registration.warp import Warp
from sapct.synthesis.fusion import bone_share
from sapct.synthesis.methods.sap_plus.layers import ALWAYS, HU_UNIT, MR, OF_THE_ATLASES, brightest
from sapct.synthesis.methods.sap_plus.simulated import simulate
from sapct.synthesis.methods.sap_plus.trunk import bowel_gas
from sapct.synthesis.methods.sap_plus.tumours import with_tumour

PATCH = (16, 48, 48)
BATCH = 2

_AT_BONE = 0.7  # of the patches; the others lie anywhere in the body
_AT_BOWEL, _LEAST_GAS_ML = 0.25, 20.0
_UNDISTORTED, _RESCANNED, _WITH_TUMOUR, _WITHOUT_CHANNELS = 0.6, 0.6, 0.3, 0.25
_ATLAS_FAULTS = {"none": 0.5, "missing": 0.3, "shifted": 0.08, "of another place": 0.12}
_SHARE_OF_A_PAIR, _SHARE_OF_ALL_PAIRS = 0.1, 0.7
_SPONGY_HU = 120.0
_MOST_CENTRES = 20_000


@dataclass(frozen=True, eq=False)
class Sample:
    """One training patient on a grid with square pixels."""

    layers: Array
    """[layer, z, y, x]: the network's layers, then the true CT in `HU_UNIT`, then where that is known."""
    grid: Grid
    names: Sequence[str] = ALWAYS
    """Of the network's layers."""
    ct_only: bool = False
    """In the MR's place it then has the CT's skeleton, and each patch has an MR simulated for it."""

    @cached_property
    def bright(self) -> float:
        return brightest(self.layers[MR], self.layers[ALWAYS.index("body")])

    @cached_property
    def centres(self) -> tuple[Array, Array]:
        """Flat indices of voxels in the body, and of those in bone."""
        known = self.layers[-1] > 0.5
        body, bone = np.flatnonzero(known), np.flatnonzero(known & (self.layers[-2] > _SPONGY_HU / HU_UNIT))
        return _some(body), _some(bone if bone.size else body)

    @cached_property
    def bowel(self) -> Array:
        """Flat indices of voxels in the bowel gas of a trunk whose MR is simulated."""
        if not (self.ct_only and self.is_trunk):
            return np.zeros(0, int)
        layers = dict(zip(self.names, self.layers, strict=False))
        gas = np.flatnonzero(bowel_gas(self.layers[-2] * HU_UNIT, layers, self.grid.voxel_mm) & (self.layers[-1] > 0.5))
        return _some(gas if gas.size * self.grid.voxel_ml > _LEAST_GAS_ML else gas[:0])

    @cached_property
    def is_trunk(self) -> bool:
        return shows_trunk(Image(self.layers[ALWAYS.index("body")] > 0.5, self.grid))


def _some(voxels: Array) -> Array:
    return voxels[:: 1 + voxels.size // _MOST_CENTRES].copy()


class Patch(NamedTuple):
    layers: Array
    bright: float
    truth: Array
    """The true CT."""
    known: Array


def batch(
    samples: Sequence[Sample], random: np.random.Generator, done: float = 1.0, *, gently: bool = False
) -> list[Patch]:
    """Random patches. `gently` keeps their very voxels and anatomy and, more often, their contrast."""
    chosen = random.choice(len(samples), BATCH, p=shares(samples, done))
    return [_patch(samples[index], random, gently) for index in chosen]


def shares(samples: Sequence[Sample], done: float = 1.0) -> Array:
    """How often each is drawn, when that part of the training is `done`.

    Only pairs show a real MR, so many CTs must not drown them. But a few pairs would be learned by heart, so they
    reach their full share only at the end.
    """
    # A large field of view holds more to learn, but every patient is another example.
    sizes, is_pair = np.sqrt([one.layers[0].size for one in samples]), np.array([not one.ct_only for one in samples])
    sizes /= sizes.sum()
    own, wanted = sizes[is_pair].sum(), min(_SHARE_OF_A_PAIR * is_pair.sum(), _SHARE_OF_ALL_PAIRS) * done
    return sizes * np.where(is_pair, wanted / own, (1 - wanted) / (1 - own)) if own < wanted else sizes


def _patch(sample: Sample, random: np.random.Generator, gently: bool) -> Patch:
    layers, inside = _cut(sample, random, gently)
    pose = Pose(bool(random.integers(2)), int(random.integers(4)))
    layers, known = pose.voxels(layers[:-1]), pose.voxels(inside & (layers[-1] > 0.5))
    truth, atlases = layers[-1], slice(len(OF_THE_ATLASES))
    bright, further = sample.bright, np.arange(len(ALWAYS), len(layers) - 1)
    if sample.ct_only:
        named = dict(zip(sample.names, layers, strict=False))
        bright = simulate(named, truth, sample.grid.voxel_mm, random, is_trunk=sample.is_trunk)
    if not gently and random.random() < _WITH_TUMOUR:
        layers[MR], hu = with_tumour(layers[MR], truth * np.float32(HU_UNIT), bright, sample.grid.voxel_mm, random)
        truth[...], layers[further] = hu / HU_UNIT, 0
    if random.random() < _RESCANNED / (1 + gently):
        layers[MR], bright = _rescanned(layers[MR], bright, truth, sample.grid.voxel_mm, random)
    # The atlases of a new patient can be wrong in ways that the library's own are not.
    match random.choice(list(_ATLAS_FAULTS), p=list(_ATLAS_FAULTS.values())):
        case "missing":
            layers[atlases] = 0
        case "shifted":
            layers[atlases] = np.roll(layers[atlases], random.integers(-5, 6, 3), (1, 2, 3))
        case "of another place":
            layers[atlases] = _cut(sample, random, gently)[0][atlases] * (layers[ALWAYS.index("body")] > 0.5)
            layers[ALWAYS.index("fit")] *= random.uniform(0.5, 0.9)
    if random.random() < _WITHOUT_CHANNELS * (1 + gently):
        layers[further[random.random(len(further)) < 0.85]] = 0
    return Patch(layers[:-1], bright, truth, known.astype(np.float32))


def _cut(sample: Sample, random: np.random.Generator, gently: bool) -> tuple[Array, Array]:
    """The layers around a random voxel, mostly turned and stretched, and which voxels are inside the scan."""
    shape, size, voxel = np.array(sample.grid.shape), np.array(PATCH), sample.grid.voxel_mm
    at_bowel = sample.bowel.size and random.random() < _AT_BOWEL
    centres = sample.bowel if at_bowel else sample.centres[int(random.random() < _AT_BONE)]
    centre = np.array(np.unravel_index(random.choice(centres), shape))
    margin = np.minimum(size * 3 // 8, shape // 2)
    centre = np.clip(centre + random.integers(-size // 3, size // 3 + 1), margin, shape - margin)
    motion = np.eye(4)
    # Interpolation blurs, and a target is not blurred; so some patches keep their very voxels.
    if random.random() > _UNDISTORTED and not gently:
        turn = Rotation.from_euler("xyz", [random.uniform(-45, 45), *random.normal(0, 8, 2)], degrees=True)
        motion[:3, :3] = turn.as_matrix() * np.exp(random.normal(0, 0.13) + random.normal(0, 0.07, 3))
    reach = np.ceil(np.abs(motion[:3, :3]) @ (size * voxel / 2) / voxel).astype(int) + 1
    start = np.maximum(centre - reach, 0)
    near = sample.layers[(slice(None), *map(slice, start, centre + reach))]
    source = Grid(near.shape[:0:-1], sample.grid.spacing, tuple(((start - centre + 0.5) * voxel)[::-1]))
    grid = Grid.centred(PATCH[::-1], sample.grid.spacing, (0, 0, 0))
    return Warp.linear(motion, grid).pull(near, source, grid)


def _rescanned(
    mr: Array, bright: float, truth: Array, voxel: Array, random: np.random.Generator
) -> tuple[Array, float]:
    """The MR with other marrow, contrast, shading, slice thickness and noise, and its new brightest signal."""
    mr = np.maximum(mr, 0)
    if random.random() < 0.3:
        # Marrow ranges from red to yellow with age and site.
        marrow = np.clip(2.5 * blur(bone_share(truth * np.float32(HU_UNIT)), 3 / voxel) - 0.6, 0, 1)
        mr = mr * np.exp(np.float32(random.normal(0, 0.3)) * marrow)
    gamma, gain, of_bright = np.exp(random.normal(0, (0.2, 0.12, 0.1))).tolist()
    axes = np.ix_(*(np.linspace(-1, 1, length, dtype=np.float32) for length in mr.shape))
    shading = sum(axis * np.float32(slope) for axis, slope in zip(axes, random.normal(0, 0.1, 3), strict=True))
    mr = mr**gamma * gain * np.exp(shading)
    if random.random() < 0.2:
        mr = blur(mr, np.eye(3)[random.choice(3, p=(0.6, 0.2, 0.2))] * random.uniform(1, 3.5) / voxel)
    if random.random() < 0.4:
        mr = np.abs(mr + random.standard_normal(mr.shape, np.float32) * np.float32(random.uniform(0, 0.12)))
    return mr, bright**gamma * gain * of_bright
