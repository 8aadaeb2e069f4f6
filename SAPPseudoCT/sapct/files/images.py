"""Volumes from and to NIfTI, NRRD and MetaImage files, and from DICOM series."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from isal import igzip, isal_zlib

from sapct.errors import InputError, explained
from sapct.files.formats import IMAGE_IO, WRITABLE, header_file, image_extension
from sapct.files.itk_io import quietly, read_header, volume_grid
from sapct.files.origin import RESULT_MR, header_beside
from sapct.files.padding import RINGING, without_high_padding, without_low_padding
from sapct.files.plausibility import LOWEST_HU, check_ct, check_signal, check_suv, sample
from sapct.files.repairs import filled, straightened
from sapct.files.stations import Stations
from sapct.header import REJECTED_MARK
from sapct.image import AIR_HU, Image
from sapct.storage.atomic import replacing

_CUT_OFF: tuple[Any, ...] = (EOFError, isal_zlib.error, igzip.BadGzipFile)
_QUICK_COMPRESSION = 1
_NOTES = "ITK_FileNotes"  # NIfTI's `descrip`
_LEAST_CELL = 0.5  # the volume of a sheared voxel, over that of a square one


def read_image(path: Path | str) -> Image:
    """A volume as float32 on the file's own grid, with the voxels that are not finite filled in.

    A DICOM series is named by its folder or by one of its files.
    """
    path = Path(path)
    return straightened(_finite(_read(path), path))


def read_mask(path: Path | str) -> Image:
    """The voxels above zero."""
    path = Path(path)
    image = _read(path)
    if (image.array < 0).any():
        raise InputError(f"{path} is not a mask: it has negative values")
    return straightened(replace(image, array=image.array > 0))


def read_mr(path: Path | str, channel: str = "in_phase") -> Image:
    """An MR, stitched if it has several stations. In DICOM, `channel` chooses: in_phase, out_phase, water or fat."""
    path = Path(path)
    stations = Stations(read_stations(path, channel)[channel], str(path))
    return stations.stitched(stations.gains())


def read_kept_mr(result: Image) -> Image | None:
    """The preprocessed MR in the folder of the run that made this image, if there is one."""
    folder = result.header.results if result.header else None
    return read_image(folder / RESULT_MR) if folder and (folder / RESULT_MR).is_file() else None


def read_sequence(*paths: Path) -> Image:
    """An MR that is no part of the Dixon scan, from one volume or from one for each station."""
    images: list[Image] = []
    for path in paths:
        with _reading(path):
            if _image_io(path):
                images.append(_as_mr(_read(path), path))
            else:
                from sapct.files.dicom.volume import read_mr_stations  # pydicom is slow to import

                images += [_as_mr(image, path) for image in read_mr_stations(path)]
    stations = Stations(images, ", ".join(map(str, paths)))
    return stations.stitched(stations.gains())


def read_stations(
    path: Path, channel: str, also: Collection[str] = (), *, alone: bool = False
) -> dict[str, list[Image]]:
    """The volumes of an MR channel, from a file, a folder of such files, or DICOM, which may hold those in `also`.

    A DICOM file stands for its whole scan or, with `alone`, for its own station.
    """
    with _reading(path):
        files = [path] if _image_io(path) else []
        if path.is_dir():
            files = sorted(file for file in path.glob("[!.]*") if image_extension(file) and file.is_file())
        if path.is_dir() or not files:
            from sapct.files.dicom.search import holds_dicom  # pydicom is slow to import
            from sapct.files.dicom.volume import read_channels

            if not files or holds_dicom(path):
                found = read_channels(path, channel, also, alone=alone)
                return {name: [_as_mr(image, path) for image in images] for name, images in found.items()}
        return {channel: [_as_mr(_read(file), file) for file in files]}


def read_ct(path: Path | str) -> Image:
    """Read a CT or pseudo-CT, and check that it is in Hounsfield units.

    Args:
        path: A NIfTI, NRRD or MetaImage file, or a DICOM series' folder or one of its files.

    Returns:
        The image in HU as float32. The scanner's padding, below −1024 HU, is set to air.

    Raises:
        InputError: The file is missing, damaged or not one 3-D volume, or its values are not HU or
            are clipped to a window.

    Example:
        >>> sapct.read_ct("patient/ct.nii.gz").grid.spacing
        (7.0, 7.0, 8.0)
    """
    path = Path(path)
    image = _finite(_read(path, "CT"), path, LOWEST_HU - 1)
    image = replace(image, array=without_high_padding(image.array, AIR_HU))
    check_ct(image.array, path)
    image.array[image.array < LOWEST_HU] = AIR_HU
    return straightened(image)


def read_suv(path: Path | str) -> Image:
    """A PET in standardised uptake values. DICOM is converted; any other format must be in them already."""
    path = Path(path)
    image = _as_signal(_read(path, "PT", in_suv=True), path)
    check_suv(image.array, path)
    return straightened(image)


def read_activity(path: Path | str, *, uncorrected: bool = False) -> Image:
    """Read a PET in any unit, without conversion to SUV.

    Of DICOM series with and without attenuation correction, the corrected one is taken, unless `uncorrected`.
    """
    path = Path(path)
    image = _as_signal(_read(path, "PT", "uncorrected" if uncorrected else None), path)
    check_signal(image.array, path, "a PET")
    return straightened(image)


def write_image(image: Image, path: Path | str) -> None:
    """Write voxels, geometry and a failed run's mark, all or nothing. One image always gives the same bytes."""
    path = Path(path)
    extension = image_extension(path)
    if extension not in WRITABLE:
        raise InputError(f"{path} cannot be written: the name must end in one of {', '.join(WRITABLE)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary, tempfile.TemporaryDirectory() as folder:
            # ITK takes only lower-case extensions, and ignores the compression level for NIfTI.
            plain = Path(folder, "image" + extension.removesuffix(".gz"))
            volume = image.to_sitk()
            if image.rejected:
                volume.SetMetaData(_NOTES, REJECTED_MARK)
            sitk.WriteImage(volume, str(plain), useCompression=True, compressionLevel=_QUICK_COMPRESSION)
            # ITK's NIfTI writer does not notice a full disk.
            if plain.suffix == ".nii" and plain.stat().st_size < image.array.nbytes:
                raise InputError(f"{path} cannot be written: no space is left in {plain.parent.parent}")
            _copy(plain, temporary, compress=extension == ".nii.gz")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error


def _copy(source: Path, target: Path, *, compress: bool) -> None:
    if not compress:
        shutil.copyfile(source, target)
        return
    with (
        source.open("rb") as plain,
        target.open("wb") as stream,
        igzip.IGzipFile("", "wb", _QUICK_COMPRESSION, stream, mtime=0) as packed,
    ):
        shutil.copyfileobj(plain, packed, 2**22)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        yield
    except _CUT_OFF as error:
        raise InputError(f"{path} is cut off or damaged: {error}") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    except MemoryError as error:
        raise InputError(f"{path} is too large for the memory that is free") from error


def _image_io(path: Path) -> str | None:
    return IMAGE_IO.get(image_extension(header_file(path))) if path.is_file() else None


def _read(path: Path, modality: str | None = None, channel: str | None = None, *, in_suv: bool = False) -> Image:
    with _reading(path):
        image_io = _image_io(path)
        if image_io is None:
            from sapct.files.dicom.volume import find_stack, suv_of, volume_of  # pydicom is slow to import

            return (suv_of if in_suv else volume_of)(find_stack(path, modality, channel), path)
        if image_io == "NiftiImageIO":
            from sapct.files.nifti import read_nifti  # nibabel is slow to import

            image = read_nifti(header_file(path))
        else:
            image = _read_with_itk(path, image_io)
    grid = image.grid
    if not (np.isfinite(grid.origin).all() and abs(np.linalg.det(np.reshape(grid.direction, (3, 3)))) > _LEAST_CELL):
        raise InputError(f"{path} has a damaged header: its origin or its axes make no sense")
    return replace(image, header=header_beside(path)).marked(image.rejected)


def _as_signal(image: Image, path: Path) -> Image:
    """An MR or a PET, with background in place of its padding."""
    image = _finite(image, path)
    return replace(image, array=without_low_padding(without_high_padding(image.array, 0)))


def _as_mr(image: Image, path: Path) -> Image:
    image = _as_signal(image, path)
    check_signal(image.array, path, "an MR")
    # An image that was normalised to zero mean has its air far below zero.
    air, bright = np.quantile(sample(image.array), (0.02, 0.98))
    return straightened(
        replace(image, array=image.array - np.float32(air)) if air < -RINGING * (bright - air) else image
    )


def _read_with_itk(path: Path, image_io: str) -> Image:
    try:
        reader = read_header(path, image_io)
        grid = volume_grid(reader, path)
        with quietly(), explained():
            voxels = sitk.GetArrayFromImage(reader.Execute())
    except RuntimeError as error:
        raise InputError(f"{path} is cut off or damaged, or its data file is missing") from error
    rejected = reader.HasMetaDataKey(_NOTES) and reader.GetMetaData(_NOTES) == REJECTED_MARK
    return Image(voxels.astype(np.float32, copy=False).reshape(grid.shape), grid).marked(rejected)


def _finite(image: Image, path: Path, background: float | None = None) -> Image:
    if all(np.isfinite(plane).all() for plane in image.array):
        return image
    finite = np.isfinite(image.array)
    if not finite.any():
        raise InputError(f"{path} is blank: no voxel is a finite number")
    background = image.array[finite].min() if background is None else background
    return replace(image, array=filled(image.array, finite, background))
