"""The makers' private tags."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset

MAKERS = {"GE": r"^GE\b|^GEMS|^GENERAL ELECTRIC", "Siemens": r"SIEMENS|^CPS\b|^CTI\b", "Philips": r"PHILIPS"}


def made_by(header: Dataset, maker: str) -> bool:
    return bool(re.search(MAKERS[maker], str(header.get("Manufacturer", "")).strip().upper()))


@dataclass(frozen=True)
class PrivateTag:
    maker: str
    group: int
    creator: str
    element: int
    binary: str = ""
    """The type of a binary value, for files that do not state it; empty for text."""
    usual_block: int = 0x10

    def value(self, sources: tuple[Dataset, ...]) -> Any:
        """The value in the first of these data sets that has it, or None. The last one is the file's header."""
        element = self.element_in(sources)
        return None if element is None else self._decoded(element.value)

    def element_in(self, sources: tuple[Dataset, ...]) -> DataElement | None:
        for source in sources:
            for block in self._blocks(source, sources[-1]):
                if (tag := self.group << 16 | block << 8 | self.element) in source:
                    return source[tag]
        return None

    def _blocks(self, source: Dataset, header: Dataset) -> Iterator[int]:
        first, tags = self.group << 16, source.keys()
        owners = {block: source[first + block].value for block in range(0x10, 0x20) if first + block in tags}
        yield from (block for block, owner in owners.items() if _text(owner).upper() == self.creator.upper())
        # Anonymisers drop the block's owner but keep its elements; only then is the usual place to be trusted.
        if self.usual_block not in owners and made_by(header, self.maker):
            yield self.usual_block

    def _decoded(self, value: Any) -> Any:
        if not isinstance(value, bytes):
            return value
        if self.binary:
            return np.frombuffer(value, self.binary, 1).item() if len(value) == np.dtype(self.binary).itemsize else None
        parts = _text(value).split("\\")
        return parts if len(parts) > 1 else parts[0]


def _text(value: Any) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip(" \0")


GE_SCAN_TIME = PrivateTag("GE", 0x0009, "GEMS_PETD_01", 0x0D)
GE_COMPONENT = PrivateTag("GE", 0x0043, "GEMS_PARM_01", 0x2F, "<i2")
PHILIPS_IMAGE_TYPE = PrivateTag("Philips", 0x2005, "Philips MR Imaging DD 001", 0x11)
PHILIPS_SCALE_SLOPE = PrivateTag("Philips", 0x2005, "Philips MR Imaging DD 001", 0x0E, "<f4")
PHILIPS_TO_SUV = PrivateTag("Philips", 0x7053, "Philips PET Private Group", 0x00)
PHILIPS_TO_ACTIVITY = PrivateTag("Philips", 0x7053, "Philips PET Private Group", 0x09)
SIEMENS_DECAY_TIME = PrivateTag("Siemens", 0x0071, "SIEMENS MED PT", 0x22)
SIEMENS_IMAGE_TYPE = PrivateTag("Siemens", 0x0021, "SIEMENS MR SDI 02", 0x75, usual_block=0x11)
