"""A result's volumes and means, beside the ranges of real CTs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sapct.image import Image
from sapct.preprocess.lungs import is_cut

_LEAST_LUNG_ML = 100.0


class Number(NamedTuple):
    name: str
    value: float
    decimals: int
    usual: tuple[float, float] | None = None

    @property
    def is_unusual(self) -> bool:
        return self.usual is not None and not self.usual[0] <= round(self.value, self.decimals) <= self.usual[1]


def numbers(images: Mapping[str, Image]) -> Iterator[Number]:
    """docs/verdict.md says where the ranges come from."""
    body, lungs, bone = (images[name].array > 0 for name in ("body", "lungs", "bone"))
    grid = images["body"].grid
    body_ml, lung_ml, bone_ml = (float(mask.sum()) * grid.voxel_ml for mask in (body, lungs, bone))
    yield Number("Body in view, litres", body_ml / 1000, 1)
    yield Number("Bone, % of the body", 100 * bone_ml / max(body_ml, grid.voxel_ml), 1, (2, 17))
    if lung_ml > _LEAST_LUNG_ML:
        cut = is_cut(Image(lungs, grid))
        yield Number(f"Lungs{' in view' * bool(cut)}, litres", lung_ml / 1000, 1, None if cut else (1.5, 7))
    if "pseudo_ct" not in images:
        return
    hu, mu, soft = images["pseudo_ct"].array, images["mumap"].array, body & ~lungs & ~bone
    if bone.any():
        yield Number("Mean of bone, HU", float(hu[bone].mean()), 0, (270, 900))
    if lung_ml > _LEAST_LUNG_ML:
        yield Number("Mean μ of lung, cm⁻¹", float(mu[lungs].mean()), 3, (0.015, 0.035))
    if soft.any():
        yield Number("Mean μ of the rest, cm⁻¹", float(mu[soft].mean()), 3, (0.088, 0.1))
