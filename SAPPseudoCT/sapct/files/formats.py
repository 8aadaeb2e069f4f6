"""The image formats that are known by their extension."""

import re
from pathlib import Path

IMAGE_IO = {
    ".nii.gz": "NiftiImageIO",
    ".nii": "NiftiImageIO",
    ".hdr": "NiftiImageIO",
    ".hdr.gz": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}

# A header with its voxels in a second file cannot be replaced in one step.
WRITABLE = (".nii.gz", ".nii", ".nrrd", ".mha")

_HALF = re.compile(r"(.*)\.(hdr|img)(?:\.gz)?", re.IGNORECASE)


def image_extension(path: Path) -> str:
    """The known extension that the name ends in, in lower case; empty if there is none."""
    return next((extension for extension in IMAGE_IO if path.name.lower().endswith(extension)), "")


def other_half(path: Path) -> Path | None:
    """The .img file of a NIfTI .hdr file, or the reverse, if it is there."""
    if own := _HALF.fullmatch(path.name):
        for file in sorted(path.parent.iterdir(), key=lambda file: file.name.lower().endswith(".gz")):
            if (half := _HALF.fullmatch(file.name)) and half[1] == own[1] and half[2].lower() != own[2].lower():
                return file
    return None


def header_file(path: Path) -> Path:
    """The file to open for a path: itself, unless it is the .img of a pair. DICOM files may be called .img too."""
    return path if image_extension(path) or not path.is_file() else other_half(path) or path
