"""One MR/CT pair, ready to be registered."""

from dataclasses import dataclass

from sapct.image import Image
from sapct.preprocess.scan import Scan
from sapct.storage.stage_cache import storable


@storable
@dataclass(frozen=True, eq=False)
class Atlas:
    """`ct` is in HU on the MR's grid, without the couch. `covered` is the body that both the MR and the CT show."""

    id: str
    """The entry's alias, since messages about another patient may quote it."""
    scan: Scan
    ct: Image
    covered: Image
