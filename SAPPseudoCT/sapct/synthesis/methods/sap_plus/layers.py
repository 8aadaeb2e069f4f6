"""What the network is shown of a patient, and what its outputs mean."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sapct.image import Array
from sapct.preprocess.scan import Scan
from sapct.preprocess.signal import SOFT_TISSUE, thinned
from sapct.synthesis.fusion import Fused
from sapct.synthesis.methods.sap_plus.shading import muscle_signal

HU_UNIT = 500.0
OF_THE_ATLASES = ("fused ct", "fused bone", "fit")
ALWAYS = (*OF_THE_ATLASES, "mr", "body", "lungs")
"""The layers of every network, in order. Those of further MR channels follow; each is 0 where it is not given."""
MR = ALWAYS.index("mr")
OUTPUTS = 4
ALONE_SHARE = 0.25
"""The weight of the network's result without atlases, beside that with them. Wrong atlases mislead it."""

_HU_RANGE = (-1000, 2000)


def unshaded(scan: Scan) -> Array:
    """The MR with muscle at 1 everywhere."""
    mr = scan.mr.array / np.float32(SOFT_TISSUE)
    mr /= muscle_signal(scan.mr.like(mr), scan.body.array)
    return np.minimum(mr, 20, out=mr)


def target_layers(scan: Scan, mr: Array | None = None, *, dixon: bool = True) -> dict[str, Array]:
    """The layers that need no atlas. `mr` is `unshaded(scan)`, if that is at hand."""
    layers = {"mr": unshaded(scan) if mr is None else mr, "body": scan.body.array, "lungs": scan.lungs.array}
    if dixon and (fraction := scan.fat_fraction) is not None:
        layers |= dixon_layers(fraction)
    elif dixon and scan.opposed_ratio:
        layers["opposed ratio"] = 1 + scan.opposed_ratio.array
    for name, image in scan.sequences.items():
        layers[name] = 1 + np.minimum(image.array / max(np.median(thinned(image.array[scan.body.array])), 1e-9), 3)
    return layers


def dixon_layers(fat_fraction: Array) -> dict[str, Array]:
    return {"fat fraction": 1 + fat_fraction, "opposed ratio": 1 + np.abs(2 * fat_fraction - 1)}


def atlas_layers(fused: Fused) -> dict[str, Array]:
    """All are 0 where no atlas has a vote."""
    return dict(zip(OF_THE_ATLASES, (in_units(fused.ct), fused.bone, fused.fit), strict=True))


def in_units(hu: Array) -> Array:
    return np.clip(hu, *_HU_RANGE) / np.float32(HU_UNIT)


def stacked(layers: Mapping[str, Array], names: Sequence[str]) -> Array:
    """[layer, z, y, x] in half precision."""
    out = np.zeros((len(names), *layers["mr"].shape), np.float16)
    for plane, name in zip(out, names, strict=True):
        plane[...] = layers.get(name, 0)
    return out


def brightest(mr: Array, body: Array) -> float:
    """About the signal of fat."""
    return max(float(np.quantile(thinned(mr[body > 0]).astype(np.float32), 0.97)), 1.0)


def network_input(layers: Array, bright: float) -> Array:
    """[z, y, x, input] from stacked layers. The MR appears twice: relative to soft tissue and to `bright`."""
    out = np.empty((*layers.shape[1:], len(layers) + 1), np.float32)
    out[..., :-1] = np.moveaxis(layers, 0, -1)
    mr = np.maximum(layers[MR], 0, dtype=np.float32)
    out[..., MR], out[..., -1] = 1.5 * np.log(mr + np.float32(0.25)), 2 * np.minimum(mr / np.float32(bright), 1.5) - 1
    return out


class Outputs(NamedTuple):
    """For each voxel; values are in `HU_UNIT`."""

    bone_logit: Any
    median: Any
    mean: Any
    """Given that the voxel is bone or lung. Attenuation adds up along a line, so there the mean counts."""
    log_error: Any
    """The logarithm of the median's expected absolute error."""


def outputs(raw: Any, inputs: Any) -> Outputs:
    """The network learns what to add to the fusion, so even a brief training leaves a fair result."""
    ct, bone = inputs[..., 0], inputs[..., 1]
    return Outputs(4 * raw[..., 0] + 6 * bone - 3, raw[..., 1] + ct, raw[..., 2] + ct, 2 * raw[..., 3] - 2.5)
