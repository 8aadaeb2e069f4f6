"""A pseudo-CT as a DICOM CT series."""

import copy
from collections.abc import Iterable, Iterator

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.uid import CTImageStorage
from pydicom.valuerep import format_number_as_ds

from sapct.export.series import dataset, derived_series, new_uid
from sapct.files.dicom.study_tags import ALWAYS, study_tags
from sapct.image import AIR_HU, IDENTITY, Image
from sapct.version import __version__


def axial(image: Image) -> Image:
    """The same voxels, stored in the order of an axial series."""
    return Image.from_sitk(sitk.DICOMOrient(image.to_sitk(), "LPS"))


def ct_series(ct: Image, mr: Dataset) -> Iterator[Dataset]:
    """One file a slice, in whole HU, for the patient, study and frame of reference of the header `mr`."""
    kvp, ct = ct.kvp, _upright(ct)
    shared = _shared(ct, mr)
    shared.KVP = kvp
    limits = np.iinfo(np.int16)
    for index, plane in enumerate(ct.array):
        file = copy.deepcopy(shared)
        file.InstanceNumber = index + 1
        file.ImagePositionPatient = _decimals(ct.grid.point((index, 0, 0)))
        file.set_pixel_data(np.rint(plane).clip(limits.min, limits.max).astype(np.int16), "MONOCHROME2", 16)
        yield file


def _upright(ct: Image) -> Image:
    """True axial slices of square pixels, which planning systems and scanners insist on."""
    ct = axial(ct)
    x, y, z = ct.grid.spacing
    return ct.resampled(ct.grid.with_spacing((min(x, y), min(x, y), z)), AIR_HU)


def _shared(ct: Image, mr: Dataset) -> Dataset:
    shared = dataset(StudyInstanceUID=new_uid(), FrameOfReferenceUID=new_uid(), **dict.fromkeys(ALWAYS))
    shared.update(study_tags(mr))
    if "BodyPartExamined" not in shared:
        shared.setdefault("Laterality")
    x, y, z = _decimals(ct.grid.spacing)
    shared.update(derived_series("CT", mr))
    shared.update(
        dataset(
            SpecificCharacterSet="ISO_IR 192",
            SOPClassUID=CTImageStorage,
            Modality="CT",
            ImageType=["DERIVED", "SECONDARY", "AXIAL", "SYNTHETIC"],
            Manufacturer="SlicerSAPPseudoCT",
            ManufacturerModelName="sapct",
            SoftwareVersions=__version__,
            AcquisitionNumber=None,
            ImageOrientationPatient=_decimals(IDENTITY[:6]),
            PixelSpacing=[y, x],
            SliceThickness=z,
            RescaleIntercept=0,
            RescaleSlope=1,
            RescaleType="HU",
            WindowCenter=40,
            WindowWidth=400,
        )
    )
    return shared


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(round(float(value), 8) + 0.0) for value in values]
