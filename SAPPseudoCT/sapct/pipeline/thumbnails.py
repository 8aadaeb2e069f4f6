"""Each atlas's MR and bone in coarse voxels. A run ranks and places the atlases by these, and reads only the best."""

import numpy as np

from sapct.image import Image
from sapct.library.manifest import THUMBNAILS, Entry
from sapct.library.storage import Library
from sapct.preprocess.signal import SOFT_TISSUE
from sapct.registration.fast import unit_scale
from sapct.registration.fast.levels import coarser
from sapct.registration.fast.rough import VOXEL_MM
from sapct.synthesis.fusion import bone_share


def thumbnail_of(name: str, image: Image) -> Image:
    """Of the "mr", with soft tissue at 1000; or of the "ct", as thousandths of bone."""
    small = coarser(unit_scale(image) if name == "mr" else image.like(bone_share(image.array)), VOXEL_MM)
    return small.like(small.array * np.float32(SOFT_TISSUE)).rounded()


def thumbnail(library: Library, entry: Entry, name: str) -> Image:
    """The stored one. An atlas that release 0.1.0 made has none, and gets the same from its whole image."""
    is_stored = library.has(entry, THUMBNAILS[name])
    return library.image(entry, THUMBNAILS[name]) if is_stored else thumbnail_of(name, library.image(entry, name))
