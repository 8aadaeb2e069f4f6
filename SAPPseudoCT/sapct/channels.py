"""The images that a patient can have. The command line, case folders, the library and Slicer's selectors follow this
table, which needs only the standard library.
"""

from dataclasses import dataclass
from enum import Enum, auto


class Content(Enum):
    """What an image holds, which decides how it is read and checked."""

    DIXON = auto()
    """One contrast of the Dixon scan. These are read together, and their stations share one gain."""
    MR = auto()
    """Another MR sequence. It is put on the working grid, kept in the library and shown in the report."""
    SUV = auto()
    ACTIVITY = auto()
    """A PET in any unit."""
    CT = auto()


@dataclass(frozen=True)
class Channel:
    name: str
    """Its keyword in Python, its name in a case's folder or list and, with hyphens, its command-line option."""
    title: str
    content: Content
    help: str
    aliases: tuple[str, ...] = ()
    """Its other names in a case's folder or list."""
    stored_as: str = ""
    """The name of the image that a library keeps of it; empty if it keeps none."""

    @property
    def is_mr(self) -> bool:
        return self.content in (Content.DIXON, Content.MR)


CHANNELS = {
    channel.name: channel
    for channel in (
        Channel(
            "mr",
            "In-phase MR",
            Content.DIXON,
            "the Dixon in-phase image, or a T1-weighted MR; water and fat together can stand in for it",
            ("mri", "in_phase", "inphase", "mri_combined_in_phase"),
            "mr",
        ),
        Channel("water", "Water", Content.DIXON, "the Dixon water image", stored_as="water"),
        Channel("fat", "Fat", Content.DIXON, "the Dixon fat image", stored_as="fat"),
        Channel(
            "out_phase",
            "Opposed-phase",
            Content.DIXON,
            "the Dixon opposed-phase image",
            ("outphase", "opposed_phase", "out_of_phase", "mri_combined_out_phase"),
            "opposed_ratio",
        ),
        Channel(
            "zte",
            "ZTE or UTE",
            Content.MR,
            "a zero or ultrashort echo time image; sap-plus uses it if the library has it too",
            ("ute",),
            "zte",
        ),
        Channel(
            "pet", "PET", Content.SUV, "a PET in SUV, to find lung lesions and to complete cut arms", stored_as="pet"
        ),
        Channel(
            "nac_pet",
            "Uncorrected PET",
            Content.ACTIVITY,
            "a PET without attenuation correction, to complete arms that the MR cuts off",
        ),
        Channel(
            "earlier_ct",
            "Earlier CT",
            Content.CT,
            "the patient's own CT of another day, whose bones are moved onto the MR; it needs no library",
        ),
        Channel(
            "ct",
            "Reference CT",
            Content.CT,
            "the patient's real CT, to compare with or to add to the library; the pseudo-CT does not depend on it",
            stored_as="ct",
        ),
    )
}

MASKS = {
    "body_mask": "a corrected body mask, in place of the one that would be found",
    "lung_mask": "a corrected lung mask, in place of the one that would be found",
    "bone_mask": "a bone mask, such as another program's, in place of the bone that would be found",
}
"""The masks that a user may give."""
OF_A_PATIENT = tuple(name for name in CHANNELS if name != "ct")
"""The channels that a pseudo-CT can be made from: all but the reference CT."""
OF_A_CASE = tuple(name for name, channel in CHANNELS.items() if channel.stored_as)
"""The channels that a library is built from."""


def holding(*contents: Content) -> tuple[str, ...]:
    """The names of the channels with one of these contents."""
    return tuple(name for name, channel in CHANNELS.items() if channel.content in contents)
