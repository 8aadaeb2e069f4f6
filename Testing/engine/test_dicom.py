import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import AXIAL, HEIGHTS, PIXELS, dataset, expected, write_series, write_slice
from pydicom import uid
from pydicom.data import get_testdata_file

from sapct.errors import InputError
from sapct.files.dixon import read_dixon
from sapct.files.images import read_ct, read_image, read_mr, read_suv
from sapct.header import Header
from sapct.image import Image
from sapct.storage.hashes import digest
from sapct.storage.stage_cache import StageCache


@pytest.mark.parametrize(
    "orientation", [AXIAL, (-1, 0, 0, 0, 1, 0), (1, 0, 0, 0, 0, -1), (0, 1, 0, 0, 0, -1), (0.8, 0.6, 0, 0.6, -0.8, 0)]
)
def test_a_series_in_any_orientation_is_placed_as_itk_places_it(tmp_path, orientation):
    write_series(tmp_path, orientation=orientation)
    theirs = Image.from_sitk(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path))))
    ours = read_image(tmp_path)
    assert ours.grid.matches(theirs.grid)
    assert np.array_equal(ours.array, expected())


@pytest.mark.parametrize("compressed", [False, True])
def test_each_slice_has_its_own_rescale(tmp_path, compressed):
    write_series(tmp_path, Modality="PT", SOPClassUID=uid.PositronEmissionTomographyImageStorage)
    file = pydicom.dcmread(tmp_path / "a2")
    file.RescaleSlope, file.RescaleIntercept = 0.5, -3
    if compressed:
        file.compress(uid.RLELossless)
    file.save_as(tmp_path / "a2")
    image = read_image(tmp_path)
    assert np.array_equal(image.array[0], PIXELS * 0.5 - 3)
    assert np.array_equal(image.array[1:], expected()[1:])


def test_lossless_jpeg_is_decoded_and_rescaled_once(tmp_path):
    file = pydicom.dcmread(get_testdata_file("MR_small_jpeg_ls_lossless.dcm", download=False))
    file.RescaleSlope, file.RescaleIntercept = 2, -100
    for height in HEIGHTS:
        file.ImagePositionPatient = [0, 0, height]
        file.save_as(tmp_path / str(height))
    plain = pydicom.dcmread(get_testdata_file("MR_small.dcm", download=False)).pixel_array
    assert (read_image(tmp_path).array == 2 * plain - 100).all()


def test_uneven_gaps_are_resampled_so_that_values_keep_their_place(tmp_path):
    write_series(tmp_path, heights=(0, 2, 4, 6, 9, 14))
    image = read_image(tmp_path)
    assert image.grid.spacing[2] == 2
    assert image.array == pytest.approx(expected(range(0, 15, 2)), abs=1e-4)


def test_slices_from_a_tilted_gantry_keep_their_place(tmp_path):
    write_series(tmp_path, heights=(0, 3, 6, 9, 12), drift=0.5)
    image = read_image(tmp_path)
    assert image.grid.direction == pytest.approx((1, 0, 0, 0, 1, 0, 0, 0, 1))
    for n, height in enumerate((0, 3, 6, 9, 12)):
        z, y, x = image.grid.index((0.5 * height - 7, 8, 9 + height)).round().astype(int)
        assert image.array[z, y, x : x + 6] == pytest.approx(expected([height])[0, 0]), n


def test_stray_files_copies_and_a_localiser_are_ignored(tmp_path):
    write_series(tmp_path / "inner", SeriesInstanceUID="1.2")
    write_series(tmp_path, "scout", heights=(0,), orientation=(1, 0, 0, 0, 0, -1), SeriesInstanceUID="1.2")
    write_slice(tmp_path / "screen", PIXELS, SOPClassUID=uid.SecondaryCaptureImageStorage)
    shutil.copy(tmp_path / "inner/a0", tmp_path / "inner/a0 copy")
    (tmp_path / "notes.txt").write_text("not DICOM")
    assert np.array_equal(read_image(tmp_path).array, expected())
    assert np.array_equal(read_image(tmp_path / "inner/a0").array, expected())


def test_several_series_are_listed_and_a_file_chooses_its_own(tmp_path):
    write_series(tmp_path, "a", SeriesDescription="T1")
    write_series(tmp_path, "b", base=500, SeriesDescription="T2")
    with pytest.raises(InputError, match=r'"T1" \(4 slices.*"T2" \(4 slices'):
        read_mr(tmp_path)
    assert np.array_equal(read_mr(tmp_path / "b1").array, expected(base=500))


@pytest.mark.parametrize(("tesla", "in_phase_ms", "opposed_ms"), [(1.5, 4.6, 2.3), (3, 2.3, 1.15), (3, 2.4, 5.8)])
def test_the_echo_in_phase_follows_from_the_field_strength(tmp_path, tesla, in_phase_ms, opposed_ms):
    tags = {"SeriesInstanceUID": "1.2", "MagneticFieldStrength": tesla, "ScanningSequence": "GR"}
    write_series(tmp_path, "a", EchoTime=opposed_ms, **tags)
    write_series(tmp_path, "b", base=500, EchoTime=in_phase_ms, **tags)
    assert np.array_equal(read_mr(tmp_path).array, expected(base=500))
    assert np.array_equal(read_mr(tmp_path, "out_phase").array, expected())
    assert np.array_equal(read_dixon({"mr": [tmp_path]})[0]["out_phase"].array, expected())


@pytest.mark.parametrize(
    ("keyword", "water", "in_phase"),
    [
        ("ImageType", ["DERIVED", "PRIMARY", "W"], ["DERIVED", "PRIMARY", "IP"]),
        ("SeriesDescription", "t1_vibe_dixon_W", "t1_vibe_dixon_in"),
        ("SeriesDescription", "WATER: LAVA-Flex", "InPhase: LAVA-Flex"),
    ],
)
def test_dixon_channels_are_told_by_their_labels(tmp_path, keyword, water, in_phase):
    write_series(tmp_path, "a", **{keyword: water})
    write_series(tmp_path, "b", base=500, **{keyword: in_phase})
    assert np.array_equal(read_mr(tmp_path).array, expected(base=500))
    assert np.array_equal(read_mr(tmp_path, "water").array, expected())


def test_a_multi_frame_file_is_a_volume(tmp_path):
    shared = dataset(
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=list(AXIAL))],
        PixelMeasuresSequence=[dataset(PixelSpacing=[2, 1.5])],
    )
    frames = [dataset(PlanePositionSequence=[dataset(ImagePositionPatient=[0, 0, z])]) for z in HEIGHTS[::-1]]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    write_slice(tmp_path / "one", expected()[::-1].astype(np.uint16), SOPClassUID=uid.EnhancedMRImageStorage, **groups)
    image = read_mr(tmp_path / "one")
    assert image.grid.spacing == (1.5, 2, 3)
    assert np.array_equal(image.array, expected())


@pytest.mark.parametrize(
    ("read", "series", "cause"),
    [
        (read_image, {"heights": (0, 3, 6, 60)}, "lacks slices"),
        (read_image, {"heights": (0,)}, "2-D"),
        (read_image, {"heights": ()}, "no DICOM images"),
        (read_mr, {"ImageType": ["DERIVED", "PRIMARY", "DIXON", "FAT"]}, "no in-phase image"),
        (read_ct, {}, "no CT series, only MR"),
        (read_suv, {"Modality": "PT", "Units": "BQML"}, "cannot be turned into SUV"),
    ],
)
def test_a_series_that_would_be_misread_is_refused(tmp_path, read, series, cause):
    write_series(tmp_path, **series)
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


def test_a_slice_cut_off_anywhere_is_named(tmp_path, capfd):
    write_series(tmp_path)
    whole = (tmp_path / "a1").read_bytes()
    for length in range(132, len(whole), 7):
        (tmp_path / "a1").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"a1 is (cut off|a damaged)"):
            read_image(tmp_path)
    assert capfd.readouterr() == ("", "")


def test_an_image_carries_its_header_which_is_no_part_of_its_content(tmp_path):
    write_series(tmp_path / "mr", PatientID="7", PatientName="A^B", StudyDate="20250101", KVP=80)
    image = read_mr(tmp_path / "mr")
    files = tuple(sorted((tmp_path / "mr").iterdir()))
    assert image.header == Header("7", "A^B", study_date="20250101", modality="MR", kvp=80, files=files)
    assert digest(image) == digest(image.like(image.array))
    cache = StageCache(tmp_path / "stages")
    assert [cache.result("mr", 0, lambda: image)[0].header for _ in range(2)] == [image.header, None]
