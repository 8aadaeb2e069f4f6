"""VOIs from DICOM segmentations and structure sets, against shapes of known volume and place."""

import numpy as np
import pytest
from pet_support import positions
from pydicom import FileMetaDataset, uid
from pydicom.pixels import pack_bits

from sapct.errors import InputError
from sapct.export.series import dataset
from sapct.files.vois import read_vois


def save(path, kind, **tags):
    file = dataset(SOPClassUID=kind, SOPInstanceUID=uid.generate_uid(), PatientID="a", **tags)
    file.file_meta = FileMetaDataset(dataset(TransferSyntaxUID=uid.ExplicitVRLittleEndian))
    file.save_as(path, enforce_file_format=True)
    return path


def measured(path):
    """Each VOI's volume in mm³, followed by its centre."""
    return {
        name: [1000 * mask.grid.voxel_ml * mask.array.sum(), *positions(mask.grid)[:, mask.array].mean(1)]
        for name, mask in read_vois(path)
    }


def square(centre, half, order=(0, 1, 2)):
    corners = np.add(centre, half * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]))[:, order]
    return dataset(ContourGeometricType="CLOSED_PLANAR", ContourData=corners.ravel().tolist())


def structure_set(path, **rois):
    return save(
        path,
        uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        StructureSetROISequence=[dataset(ROINumber=n, ROIName=name) for n, name in enumerate(rois, 3)],
        ROIContourSequence=[dataset(ReferencedROINumber=n, ContourSequence=c) for n, c in enumerate(rois.values(), 3)],
    )


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0)])
def test_contours_fill_their_slices_and_one_within_another_is_a_hole(tmp_path, order):
    ring = [square((10, -20, z), half, order) for z in (30, 33, 36) for half in (10, 4)]
    marker = [dataset(ContourGeometricType="POINT", ContourData=[1, 2, 3])]
    structure_set(tmp_path / "rs", ring=ring, marker=marker, flat=[square((50, 0, 42), 5, order)])
    assert measured(tmp_path) == {
        "ring": pytest.approx([9 * (400 - 64), *np.take((10, -20, 33), order)], abs=0.01),
        "flat": pytest.approx([300, *np.take((50, 0, 42), order)], abs=0.01),
    }


def test_a_lone_contour_has_no_thickness_and_is_refused(tmp_path):
    with pytest.raises(InputError, match="single plane"):
        measured(structure_set(tmp_path / "rs.dcm", flat=[square((0, 0, 0), 5)]))


def test_segments_keep_their_names_and_the_slices_that_the_file_leaves_out(tmp_path):
    frames, places = np.zeros((3, 5, 6), np.uint8), [(1, 18), (2, 12), (1, 6)]
    frames[:, 1:3, 2:5] = 1
    groups = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=[-7, 8, z])],
            SegmentIdentificationSequence=[dataset(ReferencedSegmentNumber=number)],
        )
        for number, z in places
    ]
    shared = dataset(
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[dataset(PixelSpacing=[2, 1.5], SliceThickness=3)],
    )
    bits = {"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "PixelRepresentation": 0, "SamplesPerPixel": 1}
    path = save(
        tmp_path / "seg.dcm",
        uid.SegmentationStorage,
        Modality="SEG",
        SegmentationType="BINARY",
        SegmentSequence=[dataset(SegmentNumber=n, SegmentLabel=name) for n, name in ((1, "rib"), (2, "node"))],
        PerFrameFunctionalGroupsSequence=groups,
        SharedFunctionalGroupsSequence=[shared],
        **bits | {"NumberOfFrames": 3, "Rows": 5, "Columns": 6, "PhotometricInterpretation": "MONOCHROME2"},
        PixelData=pack_bits(frames),
    )
    assert measured(path) == {"rib": pytest.approx([108, -2.5, 11, 12]), "node": pytest.approx([54, -2.5, 11, 12])}
    assert next(read_vois(path))[1].header.patient_id == "a"
