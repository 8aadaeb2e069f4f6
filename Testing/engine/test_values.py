"""Padding, clipped windows and Philips' scaling."""

import numpy as np
import pytest
from pet_support import saved, write_dicom
from scipy.ndimage import gaussian_filter, shift

from sapct.errors import InputError
from sapct.files.images import read_activity, read_ct, read_mr
from sapct.files.mumap import read_mumap
from sapct.image import Grid, Image
from sapct.pipeline.patient import Patient

GRID = Grid((64, 64, 6), (5.0, 5.0, 5.0))
RADIUS = np.hypot(*np.mgrid[-32:32, -32:32]) * np.ones((6, 1, 1))
CORNERS = RADIUS > 31


def limb(air, fat, muscle, bone, noise):
    values = np.select([RADIUS < 5, RADIUS < 15, RADIUS < 20], [bone, muscle, fat], air).astype(float)
    return np.rint(gaussian_filter(values, 0.8) + np.random.default_rng(0).normal(0, noise, GRID.shape)).astype("f4")


CT, MR = limb(-1000, -100, 40, 1400, 8).clip(-1024), np.abs(limb(0, 900, 400, 50, 8))


def as_file(tmp_path, array):
    return saved(Image(array.astype("f4"), GRID), tmp_path / "scan.nii")


@pytest.mark.parametrize("read", [read_mr, read_activity])
@pytest.mark.parametrize("outside", [CORNERS, RADIUS > 19], ids=["corners", "all air"])
@pytest.mark.parametrize("padding", [-32768, -2000, -1024, -100, 32767, 65535])
def test_the_padding_of_an_mr_or_a_pet_is_background(tmp_path, read, outside, padding):
    assert np.array_equal(read(as_file(tmp_path, np.where(outside, padding, MR))).array, np.where(outside, 0, MR))


def test_padding_that_was_resampled_is_background_too(tmp_path):
    moved = shift(np.where(CORNERS, -32768, MR), (0, 0.3, 0.4), order=1, mode="nearest")
    assert np.array_equal(read_mr(as_file(tmp_path, moved)).array, np.maximum(moved, 0))


def test_a_ct_masked_to_its_body_is_still_no_mr(tmp_path):
    with pytest.raises(InputError, match="looks like a CT"):
        read_mr(as_file(tmp_path, np.where(RADIUS > 18, -1000, CT)))


def test_a_ct_padded_with_its_highest_value_has_air_there(tmp_path):
    assert np.array_equal(read_ct(as_file(tmp_path, np.where(CORNERS, 32767, CT))).array, np.where(CORNERS, -1000, CT))


@pytest.mark.parametrize(("stored", "tag"), [(1064, 1064), (63536, -2000)], ids=["as muscle", "signed"])
def test_the_padding_that_a_dicom_tag_names_is_air_and_tissue_of_that_value_stays(tmp_path, stored, tag):
    def padded(file, n):
        file.add_new("PixelPaddingValue", "SS" if tag < 0 else "US", tag)

    image = Image(np.where(CORNERS, stored, CT + 1024), GRID)
    ct = read_ct(write_dicom(image, tmp_path / "ct", "CT", padded, RescaleIntercept=-1024, RescaleSlope=1))
    assert np.array_equal(ct.array, np.where(CORNERS, -1000, CT))


@pytest.mark.parametrize(
    ("window", "cause"),
    [
        ((-160, 240), "air"),
        ((-450, 1050), "air"),
        ((-800, 3000), "air"),
        ((-1024, 400), "bone"),
        ((-1000, 1000), "bone"),
    ],
)
def test_a_ct_clipped_to_a_window_is_refused(tmp_path, window, cause):
    with pytest.raises(InputError, match=f"clipped to a window.*its {cause}"):
        read_ct(as_file(tmp_path, CT.clip(*window)))


@pytest.mark.parametrize(
    "array", [CT.clip(-1000, 3000), limb(-1000, -100, 40, 700, 0), limb(30, -100, 30, -770, 0)], ids=range(3)
)
def test_a_ct_of_tissue_classes_or_clipped_beyond_tissue_is_not_taken_for_windowed(tmp_path, array):
    assert np.array_equal(read_ct(as_file(tmp_path, array)).array, array)


def philips(tmp_path, name, array, slope, **tags):
    """Stored at `slope` times the signal, and twice that in every other slice."""
    slopes = slope * (1 + np.arange(6) % 2)

    def scaled(file, n):
        file.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(0x0E, "FL", float(slopes[n]))

    return write_dicom(Image(array * slopes[:, None, None], GRID), tmp_path / name, "MR", scaled, **tags)


def test_philips_water_and_fat_add_up_whatever_their_scale_slopes(tmp_path):
    fat = MR[:, ::-1] // 2
    philips(tmp_path, "w", MR, 2, RescaleSlope=1.7, ImageType=["DERIVED", "PRIMARY", "W"])
    philips(tmp_path, "f", fat, 8, RescaleSlope=3.1, ImageType=["DERIVED", "PRIMARY", "F"])
    assert Patient.read(tmp_path).mr.array == pytest.approx(MR + fat)


def test_a_scanners_mumap_keeps_its_unit_despite_a_scale_slope(tmp_path):
    def scaled(file, n):
        file.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(0x0E, "FL", 0.3)

    folder = write_dicom(Image(960.0 * (RADIUS < 20), GRID), tmp_path / "mu", "MR", scaled, SeriesDescription="AC_UMAP")
    assert read_mumap(folder).array.max() == pytest.approx(0.096)
