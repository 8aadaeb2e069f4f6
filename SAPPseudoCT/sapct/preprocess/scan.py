"""One patient's images once they are on the working grid."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sapct.channels import Content, holding
from sapct.image import Array, Image
from sapct.preprocess.lungs import is_cut, volume_ml
from sapct.storage.stage_cache import storable


@storable
@dataclass(frozen=True, eq=False)
class Scan:
    """`mr` is the preprocessed in-phase image. All share its grid but `pet`, which is in SUV on its own."""

    mr: Image
    body: Image
    lungs: Image
    water: Image | None = None
    fat: Image | None = None
    pet: Image | None = None
    opposed_ratio: Image | None = None
    """Opposed-phase over in-phase, where there is no water and fat. It is low where the two mix, as in marrow."""
    sequences: dict[str, Image] = field(default_factory=dict)
    """The MR channels that are no part of the Dixon scan, by name."""

    @classmethod
    def of(cls, images: Mapping[str, Image]) -> "Scan":
        """Build a scan from a mapping like that of `Scan.images`."""
        sequences = {name: image for name, image in images.items() if name in holding(Content.MR)}
        return cls(**{name: image for name, image in images.items() if name not in sequences}, sequences=sequences)

    @property
    def images(self) -> dict[str, Image]:
        """All images of the scan, by the names that a library stores them under."""
        return {name: image for name, image in vars(self).items() if isinstance(image, Image)} | self.sequences

    @property
    def whole_lung_ml(self) -> float | None:
        """The lung volume, if the lungs are there and wholly in view."""
        return None if is_cut(self.lungs) else volume_ml(self.lungs) or None

    @property
    def fat_fraction(self) -> Array | None:
        if self.water is None or self.fat is None:
            return None
        return self.fat.array / np.maximum(self.water.array + self.fat.array, np.float32(1e-20))
