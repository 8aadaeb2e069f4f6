"""Headers that are unusual, wrong, or beyond the limits."""

import gzip
import struct
import subprocess
import sys
import tracemalloc

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import write_series

from sapct.errors import InputError
from sapct.files.images import read_ct, read_image, read_mr, write_image
from sapct.image import Grid, Image
from sapct.pipeline.patient import Patient

GRID = Grid((40, 30, 20), (2.0, 2.0, 3.0), (-30.0, 20.0, 500.0))
AFFINE = np.array([[-2, 0, 0, 30], [0, -2, 0, -20], [0, 0, 3, 500.0]])
DIM, PIXDIM, QFORM_CODE, SROW = 40, 76, 252, 280


def ramp(points):
    return 1000 + points @ (1.0, 2.0, 0.5)


def nifti(path, array, *edits):
    """Each edit is an offset in the header, a struct format and values."""
    write_image(Image(array.astype("f4"), GRID), path)
    data = bytearray(path.read_bytes())
    for offset, form, *values in edits:
        struct.pack_into(form, data, offset, *values)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("qform_code", [0, 1])
@pytest.mark.parametrize(
    ("shear", "size", "error"), [(1e-3, GRID.size, 0.05), (0.04, GRID.size, 0.01), (0.3, None, 0.01)]
)
def test_values_of_a_sheared_nifti_stay_where_its_sform_puts_them(tmp_path, qform_code, shear, size, error):
    affine = AFFINE.copy()
    affine[0, 2] = 3 * shear
    index = np.indices(GRID.shape)[::-1].reshape(3, -1).T
    values = ramp((index @ affine[:, :3].T + affine[:, 3]) * (-1, -1, 1)).reshape(GRID.shape)
    image = read_mr(nifti(tmp_path / "a.nii", values, (SROW, "12f", *affine.ravel()), (QFORM_CODE, "h", qform_code)))
    assert image.grid.size == size if size else image.grid.size[0] > GRID.size[0]
    for place in ((0, 5, 20), (19, 25, 20), (10, 0, 15)):
        assert image.array[place] == pytest.approx(ramp(np.array(image.grid.point(place))), abs=error)
    write_image(image, tmp_path / "b.nii")
    assert Image.from_sitk(sitk.ReadImage(tmp_path / "b.nii")).grid.matches(image.grid)


@pytest.mark.parametrize("extension", [".nii.gz", ".nrrd", ".mha"])
def test_a_4d_file_of_one_volume_is_that_volume(tmp_path, extension):
    image = Image(np.random.default_rng(0).random(GRID.shape, "f4"), GRID)
    sitk.WriteImage(sitk.JoinSeries([image.to_sitk()]), tmp_path / f"a{extension}")
    read = read_image(tmp_path / f"a{extension}")
    assert read.grid.matches(GRID)
    assert np.array_equal(read.array, image.array)


def test_single_missing_voxels_and_slices_are_interpolated_and_missing_background_is_air(tmp_path):
    clean = np.broadcast_to(np.linspace(-100, 90, 20)[:, None, None], GRID.shape).copy()
    clean[:, :5] = -1000
    holed = clean.copy()
    holed[:, :5] = holed[7] = holed[12, 20, 20] = np.nan
    assert read_ct(nifti(tmp_path / "ct.nii", holed)).array == pytest.approx(clean, abs=1e-3)


def test_an_mr_normalised_to_zero_mean_gets_its_air_back_to_zero(tmp_path, phantom):
    mr = phantom.mr.array
    write_image(phantom.mr.like((mr - mr.mean()) / mr.std()), tmp_path / "mr.nii")
    assert np.allclose(read_mr(tmp_path / "mr.nii").array * mr.std(), mr, atol=0.01 * mr.max())


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ([(DIM, "4h", 3, 30000, 30000, 30000)], "30000 × 30000 × 30000 voxels; the limit is 1,000,000,000"),
        ([(DIM, "4h", 3, 500, 500, 200)], "cut off"),
        ([(SROW, "f", -2000), (PIXDIM + 4, "f", 2000)], "80000 mm long"),
        ([(QFORM_CODE, "2h", 0, 0)], "neither a qform nor a sform"),
        ([(SROW + 8, "f", 300)], "header"),
    ],
)
def test_a_nifti_header_is_refused_without_the_memory_that_it_asks_for(tmp_path, edits, cause):
    path = nifti(tmp_path / "a.nii", np.ones(GRID.shape), *edits)
    tracemalloc.start()
    with pytest.raises(InputError, match=f"a.nii .*{cause}"):
        read_image(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_what_follows_the_voxels_of_a_nifti_is_not_unpacked(tmp_path):
    plain = nifti(tmp_path / "a.nii", np.ones(GRID.shape)).read_bytes()
    (tmp_path / "b.nii.gz").write_bytes(gzip.compress(plain + bytes(10**6)) + b"\x1f\x8b damaged, were it read")
    assert (read_image(tmp_path / "b.nii.gz").array == 1).all()


def test_a_dicom_series_beyond_the_limit_is_refused(tmp_path):
    write_series(tmp_path, PixelSpacing=[0.01, 0.01])
    for path in tmp_path.iterdir():
        file = pydicom.dcmread(path)
        file.Rows = file.Columns = 60000
        file.save_as(path)
    with pytest.raises(InputError, match="60000 × 60000 × 4 voxels; the limit"):
        read_image(tmp_path)


HUGE = {
    "a.nrrd": "NRRD0004\ntype: float\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: raw\n\n",
    "a.mha": "NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize("name", HUGE)
def test_the_command_line_refuses_a_huge_header_under_a_memory_cap(tmp_path, name):
    (tmp_path / name).write_text(HUGE[name])
    capped = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30));"
        "from sapct.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", capped, "mumap", tmp_path / name, tmp_path / "mu.nii"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == 2
    assert f"{name} has 9000 × 9000 × 9000 voxels; the limit" in result.stderr
    assert not (tmp_path / "mu.nii").exists()


def test_an_mr_measured_in_metres_is_refused():
    with pytest.raises(InputError, match="in metres"):
        Patient(Image(np.ones(GRID.shape), Grid(GRID.size, (0.002, 0.002, 0.003))))


VOXELS = np.random.default_rng(0).integers(0, 900, GRID.shape).astype("i2")
SQUARE = np.vstack([AFFINE, (0, 0, 0, 1)])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nibabel.Nifti2Image, "a.nii"),
        (nibabel.Nifti2Image, "a.nii.gz"),
        (nibabel.Nifti1Pair, "a.hdr"),
        (nibabel.Nifti1Pair, "a.img"),
        (nibabel.Nifti2Pair, "a.img.gz"),
    ],
)
def test_nifti_2_and_pairs_are_read_by_either_name(tmp_path, kind, name, order):
    kind(VOXELS.T, SQUARE, kind.header_class(endianness=order)).to_filename(tmp_path / name)
    for image in (read_image(tmp_path / name), read_mr(tmp_path)):
        assert image.grid.matches(GRID)
        assert np.array_equal(image.array, VOXELS)


def test_analyze_and_a_header_without_its_voxels_are_refused(tmp_path):
    nibabel.AnalyzeImage(VOXELS.T, SQUARE).to_filename(tmp_path / "old.hdr")
    with pytest.raises(InputError, match="which side is left"):
        read_image(tmp_path / "old.hdr")
    nibabel.Nifti1Pair(VOXELS.T, SQUARE).to_filename(tmp_path / "a.hdr")
    (tmp_path / "a.img").unlink()
    with pytest.raises(InputError, match=r"\.img file is missing"):
        read_image(tmp_path / "a.hdr")


@pytest.mark.parametrize(
    "edits",
    [
        [(QFORM_CODE, "2h", 0, 2), (PIXDIM + 4, "3f", 1, 1, 1)],
        [(QFORM_CODE, "2h", 1, 0), (SROW, "f", 7), (PIXDIM, "f", 0)],
        [(QFORM_CODE, "2h", 1, 4), (SROW + 12, "f", 90)],
    ],
    ids=["sform with a stale voxel size", "qform alone", "sform to a template"],
)
def test_the_matrix_that_is_in_force_gives_the_whole_geometry(tmp_path, edits):
    assert read_image(nifti(tmp_path / "a.nii", VOXELS, *edits)).grid.matches(GRID)


@pytest.mark.parametrize(
    "edit",
    [(SROW, "f", 2), (SROW + 12, "f", 50), (PIXDIM + 4, "3f", 1, 1, 1), (70, "h", 4)],
    ids=["mirrored", "shifted", "voxel size", "data type"],
)
def test_a_nifti_header_that_contradicts_itself_is_refused(tmp_path, edit):
    with pytest.raises(InputError, match="contradicts itself"):
        read_image(nifti(tmp_path / "a.nii", VOXELS, edit))
