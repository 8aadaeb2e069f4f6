import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pet_support import ball, call, needs, positions, saved, write_dicom
from scipy.spatial.transform import Rotation

from sapct.cli import main
from sapct.errors import InputError
from sapct.export.commands import export_ct, export_mumap
from sapct.export.series import dataset
from sapct.files.images import read_image
from sapct.files.mumap import read_mumap
from sapct.image import Grid, Image
from sapct.numerics.resampling import averaged

CENTRE = np.array([21.0, -34.0, 250.0])
MARKERS = CENTRE + np.diag([30.0, 22.0, 16.0])
DIRECTIONS = {
    "axial": np.eye(3),
    "coronal": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "left-handed": np.diag([-1, 1, 1]),
    "oblique": Rotation.from_euler("xz", (8, 15), degrees=True).as_matrix(),
}
PATIENT = {"PatientName": "Müller^Zoë", "PatientID": "7", "SpecificCharacterSet": "ISO_IR 100", "StudyID": "1"}
PATIENT |= {"StudyInstanceUID": "1.2.3.4", "FrameOfReferenceUID": "1.2.3.5", "PatientPosition": "HFS"}
PET_GRID = Grid.centred((31, 30, 24), (4, 4, 3), np.add(CENTRE, (3, -2, 1)))


def grid_along(direction="axial", size=(50, 48, 40), spacing=(2.0, 2.1, 2.5)):
    matrix = DIRECTIONS[direction].astype(float)
    origin = CENTRE - matrix @ ((np.array(size) - 1) / 2 * spacing)
    return Grid(size, spacing, tuple(origin.tolist()), tuple(matrix.ravel().tolist()))


def marked(grid, air, water, marker):
    """A ball of water with a marker on each axis, each at its own distance."""
    markers = sum(ball(grid, at, 6).array for at in MARKERS)
    return Image(air + (water - air) * ball(grid, CENTRE, 42).array + (marker - water) * markers, grid)


def assert_unflipped(image, water):
    points = positions(image.grid)
    for at in MARKERS:
        near = np.linalg.norm(points - at[:, None, None, None], axis=0) < 10
        weights = np.maximum(image.array[near] - float(water), 0)
        assert np.average(points[:, near], 1, weights) == pytest.approx(at, abs=0.4)


def read_by_itk(folder):
    return Image.from_sitk(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))))


def headers(folder):
    return [pydicom.dcmread(file) for file in sorted(folder.iterdir())]


def exported_ct(tmp_path, direction="axial"):
    ct = marked(grid_along(direction), -1000, 0, 1200)
    mr = write_dicom(marked(ct.grid, 0, 500, 50), tmp_path / "mr", "MR", **PATIENT)
    export_ct(saved(ct, tmp_path / "ct.nii"), tmp_path / "ct", mr=mr)
    return ct


@pytest.fixture
def mumap(tmp_path):
    return saved(marked(grid_along("coronal"), 0, 0.096, 0.16), tmp_path / "mumap.nii")


def vendor_series(tmp_path, grid=PET_GRID, **tags):
    def change(file, n):
        file.private_block(0x0029, "VENDOR", create=True).add_new(0x10, "LO", f"slice {n}")

    water = ball(grid, CENTRE, 200)
    water.array[:, :2] = water.array[:, -2:] = water.array[..., :2] = water.array[..., -2:] = 0
    tags |= {"ImageType": ["ORIGINAL", "PRIMARY", "UMAP"]}
    return write_dicom(water.like(1000 * water.array), tmp_path / "vendor", "MR", change, **PATIENT, **tags)


@needs("dcm2niix")
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_dcm2niix_reads_back_the_values_and_positions_of_a_ct(tmp_path, direction):
    ct = exported_ct(tmp_path, direction)
    call("dcm2niix", "-b", "n", "-f", "back", "-o", tmp_path, tmp_path / "ct")
    back = Image.from_sitk(sitk.ReadImage(tmp_path / "back.nii"))
    assert back.array == pytest.approx(ct.resampled(back.grid, -1000).array, abs=0.6)
    assert_unflipped(back, 0)


@needs("dciodvfy")
def test_dciodvfy_finds_no_error_in_a_ct_with_or_without_a_patient(tmp_path):
    exported_ct(tmp_path, "oblique")
    export_ct(tmp_path / "ct.nii", tmp_path / "nobody")
    for folder in ("ct", "nobody"):
        report = call("dciodvfy", tmp_path / folder / "0007.dcm")
        assert "CTImage" in report
        assert "Error" not in report


def test_a_ct_is_a_new_synthetic_series_in_the_study_of_its_mr(tmp_path):
    exported_ct(tmp_path, "coronal")
    export_ct(tmp_path / "ct.nii", tmp_path / "again", mr=tmp_path / "mr")
    files = headers(tmp_path / "ct") + headers(tmp_path / "again")
    for keyword in PATIENT.keys() - {"SpecificCharacterSet"}:
        assert {str(file.get(keyword)) for file in files} == {PATIENT[keyword]}
    assert len({file.SeriesInstanceUID for file in files + headers(tmp_path / "mr")}) == 3
    assert len({file.SOPInstanceUID for file in files}) == len(files)
    assert {"DERIVED", "SYNTHETIC"} < set(files[0].ImageType)
    assert files[0].ImageOrientationPatient == [1, 0, 0, 0, 1, 0]
    assert_unflipped(read_by_itk(tmp_path / "ct"), 0)


def test_a_ct_is_not_filed_under_another_mr_or_over_other_files(tmp_path):
    exported_ct(tmp_path)
    other = write_dicom(marked(PET_GRID, 0, 500, 50), tmp_path / "other", "MR")
    with pytest.raises(InputError, match="was not made from"):
        export_ct(tmp_path / "ct.nii", tmp_path / "new", mr=other)
    with pytest.raises(InputError, match="new or empty folder"):
        export_ct(tmp_path / "ct.nii", tmp_path / "mr")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ct", "ct.nii", "mr", "other"]


def test_averaging_is_the_mean_of_the_voxels_within():
    fine = Image(np.random.default_rng(0).random((8, 9, 10), np.float32), Grid.centred((10, 9, 8), 1, CENTRE))
    coarse = averaged(fine, Grid.centred((2, 3, 4), (5, 3, 2), CENTRE))
    assert coarse.array == pytest.approx(fine.array.reshape(4, 2, 3, 3, 2, 5).mean((1, 3, 5)), rel=1e-5)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_mumap_keeps_its_markers_and_its_integral_on_the_pets_grid(tmp_path, direction):
    mu = marked(grid_along(direction), 0, 0.096, 0.16)
    pet = saved(ball(grid_along("left-handed", (31, 30, 32), (4, 4, 3)), CENTRE, 30), tmp_path / "pet.nii")
    assert export_mumap(saved(mu, tmp_path / "mu.nii"), tmp_path / "out.nii.gz", pet=pet) == []
    out = Image.from_sitk(sitk.ReadImage(tmp_path / "out.nii.gz"))
    assert out.grid.matches(read_image(pet).grid)
    assert out.array.sum() * out.grid.voxel_ml == pytest.approx(mu.array.sum() * mu.grid.voxel_ml, rel=1e-3)
    assert_unflipped(out, 0.096)


def test_smoothing_has_the_width_asked_for_and_spares_the_hardware(tmp_path):
    grid = Grid.centred((41, 41, 41), (1, 1.5, 2), (0, 0, 0))
    mu, couch = np.zeros((2, *grid.shape), np.float32)
    mu[15:26, 15:26, 15:26], couch[:, -1] = 0.096, 0.02
    hardware = saved(Image(couch, grid), tmp_path / "couch.nii")
    export_mumap(saved(Image(mu, grid), tmp_path / "mu.nii"), tmp_path / "out.nii", smooth_mm=6, hardware=[hardware])
    out = read_image(tmp_path / "out.nii").array - couch
    assert not out[:, -3:].any()
    for axis in positions(grid):
        widening = np.average(axis**2, weights=out) - np.average(axis**2, weights=mu)
        assert 2.355 * widening**0.5 == pytest.approx(6, rel=0.02)


@pytest.mark.parametrize("slope", [None, 1e-4])
def test_a_template_keeps_its_tags_and_stores_mu_times_ten_thousand(tmp_path, mumap, slope):
    rescale = {"RescaleSlope": slope, "RescaleIntercept": slope and 0}
    template = vendor_series(tmp_path, **rescale)
    assert main(["export", "mumap", str(mumap), str(tmp_path / "out"), "--template", str(template)]) == 0
    files, old = headers(tmp_path / "out"), headers(template)
    assert [file[0x0029, 0x1010].value for file in files] == [f"slice {n}" for n in range(24)]
    assert files[12].pixel_array[15, 14] == 960
    assert (files[0].ImageType, files[0].get("RescaleSlope")) == (["DERIVED", "PRIMARY", "UMAP"], slope)
    assert {file.StudyInstanceUID for file in files} == {old[0].StudyInstanceUID}
    assert len({file.SeriesInstanceUID for file in files + old}) == 2
    assert len({file.SOPInstanceUID for file in files + old}) == 48
    assert_unflipped(read_by_itk(tmp_path / "out"), 960 * (slope or 1))
    assert_unflipped(read_mumap(tmp_path / "out"), 0.096)


def test_a_compressed_template_of_one_file_keeps_the_order_of_its_frames(tmp_path, mumap):
    slices = sorted(headers(vendor_series(tmp_path)), key=lambda file: -file.ImagePositionPatient[2])
    file, pixels = slices[0], np.stack([one.pixel_array for one in slices])
    file.PerFrameFunctionalGroupsSequence = [
        dataset(PlanePositionSequence=[dataset(ImagePositionPatient=one.ImagePositionPatient)]) for one in slices
    ]
    file.set_pixel_data(pixels, "MONOCHROME2", 12)
    file.compress(pydicom.uid.RLELossless)
    (tmp_path / "enhanced").mkdir()
    file.save_as(tmp_path / "enhanced" / "1.dcm")
    export_mumap(mumap, tmp_path / "out", template=tmp_path / "enhanced")
    (written,) = headers(tmp_path / "out")
    assert (written.BitsStored, written.file_meta.MediaStorageSOPInstanceUID) == (12, written.SOPInstanceUID)
    assert_unflipped(read_mumap(tmp_path / "out"), 0.096)


def test_slices_that_the_mumap_misses_are_reported_and_keep_the_templates_values(tmp_path, mumap):
    template = vendor_series(tmp_path, Grid.centred((31, 30, 40), 4, CENTRE))
    (finding,) = export_mumap(mumap, tmp_path / "out", template=template)
    assert "misses 14 of 40 slices" in finding.message
    assert np.array_equal(headers(tmp_path / "out")[0].pixel_array, headers(template)[0].pixel_array)


def test_a_pet_that_is_narrower_than_the_body_is_reported(tmp_path, mumap):
    pet = write_dicom(ball(Grid.centred((9, 9, 9), 4, CENTRE), CENTRE, 9), tmp_path / "pet", "PT", Units="PROPCNTS")
    assert [finding.kind for finding in export_mumap(mumap, tmp_path / "out.nii", pet=pet)] == ["cut-off"]


@pytest.mark.parametrize(
    ("kind", "values", "cause"),
    [
        ("mumap", (-1000, 0, 1200), "looks like a CT in Hounsfield units"),
        ("mumap", (0, 960, 1600), "μ × 10,000"),
        ("mumap", (0, 0.0096, 0.016), "not a μ-map in cm⁻¹"),
        ("mumap", (0, 300, 40), "not a μ-map in cm⁻¹"),
        ("ct", (0, 0.096, 0.16), "looks like a μ-map"),
    ],
)
def test_an_image_in_the_wrong_unit_is_refused_by_name(tmp_path, capsys, kind, values, cause):
    wrong = saved(marked(PET_GRID, *values), tmp_path / "wrong.nii")
    assert main(["export", kind, str(wrong), str(tmp_path / "out.nii")]) == 2
    message = capsys.readouterr().err
    assert "wrong.nii" in message
    assert cause in message
    assert list(tmp_path.iterdir()) == [wrong]


def test_requests_that_would_give_a_wrong_or_lost_file_are_refused(tmp_path, mumap):
    far = saved(ball(Grid((9, 9, 9), (4, 4, 4)), (16, 16, 16), 9), tmp_path / "far.nii")
    (tmp_path / "old.v").write_text("kept")
    for cause, out, options in [
        ("lies outside", "out.nii", {"pet": far}),
        ("needs --pet or --axis", "out.hv", {}),
        ("old.v exists", "old.hv", {"axis": (0, 0)}),
        ("DICOM needs --template", "folder", {}),
        ("far.nii is not DICOM", "folder", {"template": far}),
        ("smoothing", "out.nii", {"smooth_mm": -1}),
    ]:
        with pytest.raises(InputError, match=cause):
            export_mumap(mumap, tmp_path / out, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["far.nii", "mumap.nii", "old.v"]


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_an_exported_ct_is_truly_axial_with_square_pixels(tmp_path, direction):
    exported_ct(tmp_path, direction)
    first = headers(tmp_path / "ct")[0]
    assert (first.ImageOrientationPatient, first.PixelSpacing) == ([1, 0, 0, 0, 1, 0], [2, 2])
    assert_unflipped(back := read_by_itk(tmp_path / "ct"), 0)
    assert back.array[0, 0, 0] == -1000


def test_a_ct_that_is_axial_with_square_pixels_keeps_its_voxels(tmp_path):
    ct = marked(grid_along("left-handed", spacing=(2.0, 2.0, 2.5)), -1000, 0, 1200)
    export_ct(saved(ct, tmp_path / "ct.nii"), tmp_path / "ct")
    assert np.array_equal(read_by_itk(tmp_path / "ct").array, np.rint(ct.array)[..., ::-1])


@pytest.mark.parametrize(
    ("position", "entry", "rotation"),
    [("FFS", "102541007", "40199007"), ("FFP", "F-10480", "F-10310"), ("HFP", "102540008", "1240000")],
)
def test_a_pets_position_may_be_in_its_code_sequences(tmp_path, mumap, position, entry, rotation):
    lying = dataset(CodeValue="102538003", PatientOrientationModifierCodeSequence=[dataset(CodeValue=rotation)])
    codes = {"PatientOrientationCodeSequence": [lying]}
    codes["PatientGantryRelationshipCodeSequence"] = [dataset(CodeValue=entry)]
    pet = write_dicom(marked(PET_GRID, 0, 500, 900), tmp_path / "pet", "PT", **codes)
    export_mumap(mumap, tmp_path / "coded.hv", pet=pet)
    export_mumap(mumap, tmp_path / "told.hv", pet=pet, position=position)
    assert (tmp_path / "coded.v").read_bytes() == (tmp_path / "told.v").read_bytes()
