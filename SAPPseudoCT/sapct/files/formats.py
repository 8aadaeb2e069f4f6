"""The image formats that are known by their extension."""

from pathlib import Path

IMAGE_IO = {
    ".nii.gz": "NiftiImageIO",
    ".nii": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}

# A header with its voxels in a second file cannot be replaced in one step.
WRITABLE = (".nii.gz", ".nii", ".nrrd", ".mha")


def image_extension(path: Path) -> str:
    """The known extension that the name ends in, in lower case; empty if there is none."""
    return next((extension for extension in IMAGE_IO if path.name.lower().endswith(extension)), "")
