"""The same series, however a scanner or an archive has stored it."""

import io
import struct

import numpy as np
import PIL.Image
import pydicom
import pytest
from dicom_files import AXIAL, HEIGHTS, dataset, expected, write_series, write_slice
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet

from sapct.errors import InputError
from sapct.files.images import read_image, read_mr


def lossless_jpeg(plane):
    """ITU T.81, process 14 with predictor 1, in which the code of each category is its number in five bits."""
    predicted = np.roll(plane, 1, axis=1).astype(int)
    predicted[:, 0] = [2**15, *plane[:-1, 0]]
    bits = ""
    for difference in (plane - predicted).ravel().tolist():
        category = abs(difference).bit_length()
        bits += format(category, "05b")
        if category % 16:
            bits += format((difference - (difference < 0)) % 2**category, f"0{category}b")
    scan = np.packbits([int(bit) for bit in bits + "1" * (-len(bits) % 8)]).tobytes().replace(b"\xff", b"\xff\0")
    segments = {
        0xC3: struct.pack(">B2H4B", 16, *plane.shape, 1, 1, 0x11, 0),
        0xC4: bytes([0, *(17 * (length == 5) for length in range(1, 17)), *range(17)]),
        0xDA: bytes([1, 1, 0, 1, 0, 0]),
    }
    head = b"".join(struct.pack(">2BH", 0xFF, mark, len(body) + 2) + body for mark, body in segments.items())
    return b"\xff\xd8" + head + scan + b"\xff\xd9"


def jpeg_2000(plane):
    PIL.Image.fromarray(plane).save(stream := io.BytesIO(), "JPEG2000", no_jp2=True)
    return stream.getvalue()


def encode(path, syntax):
    file = pydicom.dcmread(path)
    frames = file.pixel_array.reshape(-1, file.Rows, file.Columns)
    if syntax == uid.RLELossless:
        file.compress(syntax)
    elif syntax.is_compressed:
        coder = jpeg_2000 if syntax == uid.JPEG2000Lossless else lossless_jpeg
        file.PixelData = encapsulate(list(map(coder, frames)))
    elif not syntax.is_little_endian:
        file.PixelData = frames.astype(">u2").tobytes()
    file.file_meta.TransferSyntaxUID = syntax
    list(file.iterall())  # elements that were never parsed would keep their byte order
    pydicom.dcmwrite(path, file, enforce_file_format=True)


def write_enhanced(path):
    frames = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=[-7.5, 8, z])],
            PixelValueTransformationSequence=[dataset(RescaleSlope=0.5, RescaleIntercept=-z)],
        )
        for z in HEIGHTS
    ]
    shared = dataset(
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=list(AXIAL))],
        PixelMeasuresSequence=[dataset(PixelSpacing=[2, 1.5])],
    )
    stored = (2 * (expected() + np.reshape(HEIGHTS, (-1, 1, 1)))).astype("u2")
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    write_slice(path / "all", stored, SOPClassUID=uid.EnhancedMRImageStorage, **groups)


def assert_is_the_series(image):
    assert np.array_equal(image.array, expected())
    assert image.grid.spacing == (1.5, 2, 3)


@pytest.mark.parametrize("write", [write_series, write_enhanced])
@pytest.mark.parametrize(
    "syntax",
    [
        *(uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless),
        *(uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEG2000Lossless),
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_every_transfer_syntax_gives_the_same_volume(tmp_path, write, syntax):
    write(tmp_path)
    for path in tmp_path.iterdir():
        encode(path, syntax)
    assert_is_the_series(read_image(tmp_path))


@pytest.mark.parametrize("form", ["meta", "implicit", "explicit"])
def test_files_need_no_preamble(tmp_path, form):
    write_series(tmp_path)
    for path in tmp_path.iterdir():
        file = pydicom.dcmread(path)
        file.preamble = None
        if form != "meta":
            del file.file_meta
        file.save_as(path, implicit_vr=form == "implicit", little_endian=True)
    (tmp_path / "voxels.raw").write_bytes(np.arange(8, 900, dtype="<u2").tobytes())
    assert_is_the_series(read_mr(tmp_path))
    assert_is_the_series(read_mr(tmp_path / "a1"))


@pytest.mark.parametrize("write", [write_series, write_enhanced])
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_decimal_commas_are_points(tmp_path, write, syntax):
    write(tmp_path)
    for path in tmp_path.iterdir():
        encode(path, syntax)
        data = path.read_bytes()
        assert b"2.0\\1.5" in data
        path.write_bytes(data.replace(b"2.0\\1.5", b"2,0\\1,5").replace(b"-7.5", b"-7,5").replace(b"0.5 ", b"0,5 "))
    assert_is_the_series(read_image(tmp_path))


def test_a_dicomdir_stands_for_its_medium(tmp_path):
    tags = {"PatientID": "1", "StudyInstanceUID": "1.2", "StudyDate": "20250101", "StudyTime": "1200", "StudyID": "1"}
    write_series(tmp_path / "loose", SeriesNumber=1, InstanceNumber=1, **tags)
    medium = FileSet()
    for path in (tmp_path / "loose").iterdir():
        medium.add(path)
    medium.write(tmp_path / "cd")
    assert_is_the_series(read_mr(tmp_path / "cd/DICOMDIR"))
    assert_is_the_series(read_mr(tmp_path / "cd"))


@pytest.mark.parametrize("steps", [{"SpacingBetweenSlices": 3}, {"GridFrameOffsetVector": list(HEIGHTS)}])
def test_a_multi_frame_file_without_functional_groups_is_placed_by_its_steps(tmp_path, steps):
    place = {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": list(AXIAL), "PixelSpacing": [2, 1.5]}
    write_slice(tmp_path / "all", expected().astype("u2"), **place, **steps)
    assert_is_the_series(read_image(tmp_path))


def test_a_pixel_spacing_that_is_no_pair_of_numbers_is_refused(tmp_path):
    write_series(tmp_path, PixelSpacing=[2])
    with pytest.raises(InputError, match="pixel spacing is invalid"):
        read_image(tmp_path)
