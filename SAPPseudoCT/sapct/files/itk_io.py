"""ITK's readers, with their complaints turned into one message."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from sapct.errors import InputError
from sapct.files.limits import check_dimensions, check_size
from sapct.image import Grid

_STDERR = 2
_redirection = threading.Lock()


@contextmanager
def quietly() -> Iterator[None]:
    """Discard what C libraries print: they write to the descriptor, past `sys.stderr` and ITK's own switch."""
    with _redirection, Path(os.devnull).open("wb") as sink:
        original = os.dup(_STDERR)
        os.dup2(sink.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original, _STDERR)
            os.close(original)


def read_header(path: Path, image_io: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    with quietly():
        reader.ReadImageInformation()
    return reader


def volume_grid(header: sitk.ImageFileReader, path: Path) -> Grid:
    """The grid of a file that holds one scalar volume. Any other file is refused."""
    size = header.GetSize()
    if header.GetNumberOfComponents() != 1:
        raise InputError(f"{path} has {header.GetNumberOfComponents()} values in each voxel; one is needed")
    check_dimensions(size, path)
    check_size(size[:3], header.GetSpacing()[:3], path)
    direction = np.reshape(header.GetDirection(), (len(size), -1))[:3, :3]
    return Grid(size[:3], header.GetSpacing()[:3], header.GetOrigin()[:3], tuple(direction.ravel().tolist()))
