"""NIfTI-1 and NIfTI-2, in one file or as a header with its voxels in a second.

nibabel interprets the header. The voxels are streamed here, which is quicker and needs no more memory than the result.
ITK is not used: it reads a cut-off file without complaint, turns NaN into 0, which in a CT is water, and mixes the
sform's axes with another voxel size.
"""

import itertools
import math
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from isal import igzip
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError

from sapct.errors import InputError
from sapct.files.formats import other_half
from sapct.files.limits import check_dimensions, check_size
from sapct.files.repairs import is_sheared
from sapct.header import REJECTED_MARK
from sapct.image import Array, Grid, Image

_GZIP = b"\x1f\x8b"
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the three bits of xyzt_units that are for space
_RAS_TO_LPS = np.array([[-1], [-1], [1]])
_ALIGNED = 2  # a higher code is of a template's space, such as MNI, and is not meant to be the scanner's
_CHUNK_VOXELS = 2**19
_BEST_RATIO = 1032  # of deflate


def read_nifti(path: Path) -> Image:
    header = _header(path)
    try:
        grid = _grid(header, path)
        dtype, offset = header.get_data_dtype(), header.get_data_offset()
    except (HeaderDataError, KeyError, OverflowError, ValueError) as error:
        raise InputError(f"{path} has a damaged header") from error
    if dtype.kind not in "iuf":
        raise InputError(f"{path} has voxels of NIfTI data type {header['datatype']}; real numbers are needed")
    if not 0 <= offset < 2**31:
        raise InputError(f"{path} has a damaged header")
    is_single = header["magic"].item() == header.single_magic
    if (data := path if is_single else other_half(path)) is None:
        raise InputError(f"{path} is only a header, and its .img file is missing")

    count = math.prod(grid.size)
    with _opened(data) as stream:
        stream.seek(max(offset, header.single_vox_offset if is_single else 0))
        # Neither a header that promises too much nor a file that holds too much may cost memory.
        most_bytes = data.stat().st_size * (_BEST_RATIO if isinstance(stream, igzip.IGzipFile) else 1)
        voxels, filled = np.empty(min(count, most_bytes // dtype.itemsize), np.float32), 0
        while chunk := stream.read(min(_CHUNK_VOXELS, len(voxels) - filled) * dtype.itemsize):
            values = np.frombuffer(chunk, dtype, len(chunk) // dtype.itemsize)
            voxels[filled : filled + len(values)] = values
            filled += len(values)
        goes_on = stream.read(1)  # gzip also compares its checksum at the end
    if filled < count:
        raise InputError(f"{data} is cut off: it holds {filled:,} of {count:,} voxels")
    if goes_on and header["bitpix"] > 8 * dtype.itemsize:
        raise InputError(f"{path} contradicts itself: its voxels are {dtype.name}, and have {header['bitpix']} bits")
    slope, intercept = float(header["scl_slope"]), float(np.nan_to_num(header["scl_inter"], posinf=0, neginf=0))
    if slope != 0 and (slope, intercept) != (1, 0) and math.isfinite(slope):
        voxels *= slope
        voxels += intercept
    return Image(voxels.reshape(grid.shape), grid).marked(header["descrip"].item() == REJECTED_MARK.encode())


def _opened(path: Path) -> BufferedIOBase:
    with path.open("rb") as stream:
        is_packed = stream.read(len(_GZIP)) == _GZIP and path.suffix.lower() != ".img"
    return igzip.open(path) if is_packed else path.open("rb")


def _header(path: Path) -> Nifti1Header:
    with _opened(path) as stream:
        start = stream.read(Nifti2Header.sizeof_hdr)
    for kind in (Nifti2Header, Nifti1Header):
        if kind.may_contain_header(start):
            return kind(start[: kind.sizeof_hdr], check=False)
    if len(start) == Nifti1Header.sizeof_hdr:
        raise InputError(f"{path} is in the Analyze format, which does not say which side is left; save it as NIfTI")
    raise InputError(f"{path} is not a NIfTI file, or is cut off within its header")


def _grid(header: Nifti1Header, path: Path) -> Grid:
    size = tuple(map(int, header.get_data_shape()))
    if len(size) == 5 and size[3] == 1 < size[4]:
        raise InputError(f"{path} has {size[4]} values in each voxel; one is needed")
    check_dimensions(size, path)
    unit = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    affine = _affine(header, size[:3], unit, path)
    lengths, stated = np.linalg.norm(affine[:, :3], axis=0), header["pixdim"][1:4].astype(float) * unit
    # The stated voxel size is free of the rounding in an oblique matrix.
    spacing = stated if np.allclose(lengths, stated, rtol=1e-5, atol=0) else lengths
    check_size(size[:3], spacing.tolist(), path)
    parts = spacing, affine[:, 3], affine[:, :3] / lengths
    return Grid(size[:3], *(tuple((part + 0.0).ravel().tolist()) for part in parts))


def _affine(header: Nifti1Header, size: tuple[int, ...], unit: float, path: Path) -> Array:
    """From an index to LPS millimetres. A header has two such matrices, and programs differ in which they believe."""
    has_qform, has_sform = header["qform_code"] > 0, header["sform_code"] > 0
    if not (has_qform or has_sform):
        raise InputError(f"{path} does not say how the patient lies: its header has neither a qform nor a sform")
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # the standard reads 0 as 1
    sform = header.get_sform()[:3] * _RAS_TO_LPS * unit
    lengths = np.linalg.norm(sform[:, :3], axis=0)
    has_sform = has_sform and np.isfinite(sform).all() and lengths.all()
    is_template = header["sform_code"] > _ALIGNED >= header["qform_code"]
    # A qform cannot hold a shear.
    if has_sform and (not has_qform or (is_sheared(sform[:, :3] / lengths) and not is_template)):
        return sform
    if not has_qform:
        raise HeaderDataError("the only matrix is invalid")
    qform = header.get_qform()[:3] * _RAS_TO_LPS * unit
    if not has_sform or is_template:
        return qform
    corners = np.array([(*corner, 1) for corner in itertools.product(*((0, n - 1) for n in size))])
    if not (apart := np.linalg.norm(corners @ (sform - qform).T, axis=1).max()) <= max(lengths.max() / 2, 1):
        raise InputError(
            f"{path} contradicts itself: its qform and its sform put a voxel up to {apart:.0f} mm apart. "
            "Set the code of the wrong one to 0, or convert the DICOM again"
        )
    return sform
