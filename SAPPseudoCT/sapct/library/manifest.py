"""The library's `manifest.json`. Only the standard library is needed to read it."""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sapct.channels import CHANNELS, OF_A_CASE
from sapct.errors import InputError
from sapct.files.limits import check_atlas_count
from sapct.storage.atomic import replacing
from sapct.storage.destinations import LIBRARY_FORMAT
from sapct.storage.destinations import MANIFEST as MANIFEST

FORMAT_VERSION = 2
MODELS = "models"
ATLASES = "atlases"
OVERLAY = "overlay.png"
THUMBNAILS = {"mr": "small_mr", "ct": "small_bone"}
REQUIRED_IMAGES = ("mr", "ct", "covered", "body", "lungs")
OPTIONAL_IMAGES = tuple(CHANNELS[name].stored_as for name in OF_A_CASE if name not in REQUIRED_IMAGES)


@dataclass(frozen=True)
class Entry:
    """One atlas. Its files are `atlases/<folder>/<image>.nii.gz` and `overlay.png` there."""

    id: str
    folder: str
    """16 hexadecimal digits of the source images' hash, so that no id is ever used as a path."""
    images: list[str]
    mr_sha256: str
    alignment_score: float
    lung_volume_ml: float
    lungs_cut: bool
    kvp: float | None = None
    """The tube voltage of its CT, if that is known. Format 1 did not keep it."""
    ct_only: bool = False
    """Its MR is simulated from its CT. Then `mr_sha256` is that of the CT, and the alignment score is 1."""

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-f]{16}", self.folder):
            raise ValueError(f"{self.folder!r} is not an atlas folder's name")
        if not {*REQUIRED_IMAGES} <= {*self.images} <= {*REQUIRED_IMAGES, *OPTIONAL_IMAGES}:
            raise ValueError(f"{self.images} are not an atlas's images")
        if not isinstance(self.id, str) or min(self.alignment_score, self.lung_volume_ml) < 0:
            raise ValueError(f"the entry for {self.id!r} has a wrong value")
        if self.kvp is not None and not self.kvp > 0:
            raise ValueError(f"the entry for {self.id!r} has a wrong tube voltage")

    @property
    def alignment(self) -> str:
        """The score, as tables show it."""
        return "CT only" if self.ct_only else f"{self.alignment_score:.2f}"

    @property
    def alias(self) -> str:
        """Its name in other patients' results. The id may be a person's name; this is the start of its folder's."""
        return f"atlas-{self.folder[:8]}"


@dataclass
class Manifest:
    settings: dict[str, dict[str, Any]]
    """The library's build settings. Later additions use them too."""
    atlases: list[Entry] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each case that is of no use was not added."""
    kvp: int | None = None
    """The tube voltage that the build was given for CTs without one in their header. Later additions use it too."""

    def as_dict(self) -> dict[str, Any]:
        return {"format": LIBRARY_FORMAT, "format_version": FORMAT_VERSION, **asdict(self)}


def within(library: Path, *names: str) -> Path:
    """Join `names` to the library's folder. Raises `InputError` if a symbolic link leads out of the library."""
    path = library.joinpath(*names)
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(library)):
        raise InputError(f"{path} is a link that leads out of the library; put the file itself there")
    return path


def image_path(library: Path, entry: Entry, name: str) -> Path:
    """The file of one of an atlas's images."""
    return within(library, ATLASES, entry.folder, f"{name}.nii.gz")


def model_path(library: Path, method: str) -> Path:
    """The file of a method's trained model."""
    return within(library, MODELS, f"{method}.npz")


def read_manifest(library: Path) -> Manifest:
    path = within(library, MANIFEST)
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != LIBRARY_FORMAT:
            raise ValueError("it is of another kind")
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{library} has format version {content['format_version']}, and this sapct reads up to "
                f"{FORMAT_VERSION}; upgrade sapct"
            )
        check_atlas_count(len(content["atlases"]), library)
        entries = [Entry(**entry) for entry in content["atlases"]]
        if min(len({one.id for one in entries}), len({one.folder for one in entries})) < len(entries):
            raise ValueError("it lists an atlas twice")
        return Manifest(dict(content["settings"]), entries, dict(content["left_out"]), content.get("kvp"))
    except OSError as error:
        raise InputError(f"{library} is not an atlas library: {MANIFEST} cannot be read ({error.strerror})") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged or no library's manifest ({type(error).__name__}: {error})") from error


def write_manifest(manifest: Manifest, library: Path) -> None:
    with replacing(library / MANIFEST) as temporary:
        temporary.write_text(json.dumps(manifest.as_dict(), indent=2) + "\n", encoding="utf-8")
