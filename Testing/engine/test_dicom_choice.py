"""Which volume a folder or a file stands for."""

import re

import numpy as np
import pydicom
import pytest
from dicom_files import AXIAL, HEIGHTS, dataset, expected, write_series, write_slice
from pydicom import uid

from sapct.errors import InputError
from sapct.files.dicom.volume import find_stack
from sapct.files.dixon import read_dixon
from sapct.files.images import read_image, read_mr

BEDS = (0, 3, 6, 9), (9, 12, 15, 18)
BODY = range(0, 19, 3)
BASES = {"mr": 1000, "water": 600, "fat": 300}
SUFFIXES = {"mr": "in", "water": "W", "fat": "F"}
ECHOES = {"SeriesInstanceUID": "1.2", "MagneticFieldStrength": 1.5, "ScanningSequence": "GR"}


def write_dixon(folder, tail="", extra=0, number=0, apart=False, roles=BASES, **tags):
    for bed, heights in enumerate(BEDS):
        for n, role in enumerate(roles):
            name = f"dixon_{SUFFIXES[role]}{tail}"
            own = {"SeriesDescription": name, "SeriesNumber": number + 3 * bed + n, "StudyInstanceUID": "1.9", **tags}
            prefix = f"{number}{name}{bed}_"
            write_series(folder / prefix if apart else folder, prefix, heights, base=BASES[role] + extra, **own)


def assert_whole(*paths, extra=0):
    images, _ = read_dixon({"mr": paths})
    for role, base in BASES.items():
        assert images[role].array == pytest.approx(expected(BODY, base + extra)), role


def edit(folder, pattern, change):
    for path in folder.glob(pattern):
        change(file := pydicom.dcmread(path))
        file.save_as(path)


@pytest.mark.parametrize("apart", [False, True], ids=["one folder", "a folder a series"])
def test_the_folder_or_any_one_file_gives_all_corrected_stations_with_water_and_fat(tmp_path, apart):
    write_dixon(tmp_path, apart=apart)
    write_dixon(tmp_path, "_ND", 50, 10, apart)
    assert_whole(tmp_path)
    for name in ("0dixon_in0_0", "0dixon_in1_2", "0dixon_F1_0"):
        assert_whole(*tmp_path.rglob(name))
    assert_whole(*tmp_path.rglob("0dixon_in?_0"))
    assert_whole(*tmp_path.rglob("10dixon_in_ND0_0"), extra=50)


def test_a_neighbouring_folder_of_another_study_is_left_alone(tmp_path):
    write_series(tmp_path / "a", heights=BEDS[0], StudyInstanceUID="1.1")
    write_series(tmp_path / "b", heights=BEDS[1], StudyInstanceUID="1.2")
    assert np.array_equal(read_mr(tmp_path / "a/a0").array, expected())


def test_each_file_that_a_refusal_suggests_gives_its_own_whole_scan(tmp_path):
    write_dixon(tmp_path)
    write_dixon(tmp_path, extra=50, number=6)
    with pytest.raises(InputError, match="Name one file") as refusal:
        read_mr(tmp_path)
    suggested = [tmp_path / path for path in re.findall(r"such as (.*?)\)", str(refusal.value))]
    assert len(suggested) == 4
    for path in suggested:
        assert_whole(path, extra=50 * path.name.startswith("6"))


def test_water_and_fat_alone_are_found_from_one_file_and_can_name_an_export(tmp_path):
    write_dixon(tmp_path, roles=("water", "fat"))
    images, _ = read_dixon({"mr": [tmp_path / "0dixon_W0_0"]})
    assert images["mr"].array == pytest.approx(expected(BODY, 600) + expected(BODY, 300))
    assert find_stack(tmp_path, "MR", "in_phase")[0].get("StudyInstanceUID") == "1.9"


@pytest.mark.parametrize(
    ("wanted", "other"),
    [
        ({}, {"base": 0}),
        ({}, {"SOPClassUID": uid.SecondaryCaptureImageStorage}),
        ({}, {"ImageType": ["DERIVED", "SECONDARY", "MIP"]}),
        ({}, {"ImageType": ["DERIVED", "SECONDARY", "MPR"], "orientation": (1, 0, 0, 0, 0, 1), "PixelSpacing": [3, 3]}),
        ({}, {"LossyImageCompression": "01"}),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "DIS2D"]}, {"ImageType": ["ORIGINAL", "PRIMARY", "M", "ND"]}),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "NORM"]}, {"ImageType": ["ORIGINAL", "PRIMARY", "M"]}),
        ({**ECHOES, "EchoTime": 4.6}, {**ECHOES, "EchoTime": 9.2}),
    ],
    ids=["copy", "capture", "projection", "reformat", "lossy", "distorted", "not normalised", "later echo"],
)
def test_what_only_repeats_a_volume_is_passed_over(tmp_path, wanted, other):
    write_series(tmp_path, "a", **{"base": 500, **other})
    write_series(tmp_path, "b", **wanted)
    assert np.array_equal(read_mr(tmp_path).array, expected())


@pytest.mark.parametrize("heights", [(3,), HEIGHTS])
def test_slices_that_were_exported_twice_count_once_but_time_frames_are_refused(tmp_path, heights):
    write_series(tmp_path, SeriesInstanceUID="1.2")
    write_series(tmp_path, "b", heights, SeriesInstanceUID="1.2")
    assert np.array_equal(read_mr(tmp_path).array, expected())
    write_series(tmp_path, "b", heights, base=1, SeriesInstanceUID="1.2")
    with pytest.raises(InputError, match="several slices at one position"):
        read_mr(tmp_path)


def test_a_file_chooses_among_the_acquisitions_of_one_series(tmp_path):
    for number in (1, 2):
        write_series(
            tmp_path, f"{number}_", base=number, Modality="CT", SeriesInstanceUID="1.2", AcquisitionNumber=number
        )
    assert np.array_equal(read_image(tmp_path / "2_0").array, expected(base=2))


def test_the_opposed_echo_of_a_dual_echo_series_leads_to_the_one_in_phase(tmp_path):
    write_series(tmp_path, "a", base=500, EchoTime=2.3, SeriesDescription="AX IN/OUT PHASE", **ECHOES)
    write_series(tmp_path, "b", EchoTime=4.6, SeriesDescription="AX IN/OUT PHASE", **ECHOES)
    assert np.array_equal(read_mr(tmp_path / "a0").array, expected())


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ({"EchoTime": 4.6}, {"EchoTime": 2.3}),
        ({"ImageType": ["DERIVED", "PRIMARY", "IP"]}, {"ImageType": ["DERIVED", "PRIMARY", "W"]}),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M"]}, {"ImageType": ["ORIGINAL", "PRIMARY", "P"]}),
    ],
)
def test_a_series_that_changes_its_kind_midway_is_no_volume(tmp_path, lower, upper):
    write_series(tmp_path, "a", **ECHOES, **lower)
    write_series(tmp_path, "b", (12, 15, 18), **ECHOES, **upper)
    with pytest.raises(InputError, match=r"lacks slices.*of another kind"):
        read_mr(tmp_path)


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("3D_GRE_TRA_bh_F_COMPOSED", "no in-phase"),
        ("t1_vibe_dixon_W_ND", "no in-phase"),
        ("mDIXON-Water", "no in-phase"),
        ("Ph1/FAT: LAVA-Flex", "no in-phase"),
        ("Ax T1 out of phase", "no in-phase"),
        ("Head_MRAC_PET_UMAP", "a μ-map"),
        ("vibe_q-dixon_FF", "fraction map"),
    ],
)
def test_a_series_that_is_named_as_something_else_is_no_in_phase_image(tmp_path, description, cause):
    write_series(tmp_path, SeriesDescription=description)
    with pytest.raises(InputError, match=cause):
        read_mr(tmp_path)


@pytest.mark.parametrize(
    "description", ["AX T1 FAT SAT", "T1_W", "AX T1 FS W", "t1_tse_post_op", "Ax T1 no fat", "dixon_in_COMPOSED"]
)
def test_other_words_in_a_description_do_not_label_it(tmp_path, description):
    write_series(tmp_path, SeriesDescription=description)
    assert np.array_equal(read_mr(tmp_path).array, expected())


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize(
    ("group", "creator", "element", "vr", "value"),
    [
        (0x0043, "GEMS_PARM_01", 0x2F, "SS", 1),
        (0x0043, "GEMS_PARM_01", 0x2F, "SS", 2),
        (0x2005, "Philips MR Imaging DD 001", 0x11, "CS", "P"),
        (0x0021, "SIEMENS MR SDI 02", 0x75, "CS", ["ORIGINAL", "PRIMARY", "P"]),
    ],
)
def test_a_makers_private_image_type_tells_the_magnitude(tmp_path, implicit, group, creator, element, vr, value):
    def label(file):
        file.private_block(group, creator, create=True).add_new(element, vr, value)
        file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian

    write_series(tmp_path, "a", base=500, SeriesInstanceUID="1.2")
    write_series(tmp_path, "b", SeriesInstanceUID="1.2")
    edit(tmp_path, "a*", label)
    assert np.array_equal(read_mr(tmp_path).array, expected())


def test_siemens_xa_labels_its_frames_in_a_private_sequence(tmp_path):
    def frame(z, word):
        inner, group = dataset(), dataset(PlanePositionSequence=[dataset(ImagePositionPatient=[0, 0, z])])
        inner.private_block(0x21, "SIEMENS MR SDI 02", create=True).add_new(0x75, "CS", ["DERIVED", "DIXON", word])
        group.private_block(0x21, "SIEMENS MR SDI 02", create=True).add_new(0xFE, "SQ", [inner])
        return group

    for word, base in (("WATER", 500), ("IN_PHASE", 0)):
        tags = {"ImageOrientationPatient": list(AXIAL), "PixelSpacing": [2, 2], "SeriesInstanceUID": uid.generate_uid()}
        frames = [frame(z, word) for z in HEIGHTS]
        write_slice(tmp_path / word, expected(base=base).astype("u2"), PerFrameFunctionalGroupsSequence=frames, **tags)
    images, _ = read_dixon({"mr": [tmp_path / "IN_PHASE"]})
    assert np.array_equal(images["mr"].array, expected())
    assert np.array_equal(images["water"].array, expected(base=500))
