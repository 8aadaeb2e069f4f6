"""The stored values of a DICOM file, in any transfer syntax."""

import tempfile
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import pixel_array

from sapct.errors import InputError, is_out_of_memory
from sapct.files.dicom.datasets import DAMAGE, read_dataset
from sapct.image import Array

_LAYOUT = ("Rows", "Columns", "BitsAllocated", "BitsStored", "PixelRepresentation")
_HIGH_THROUGHPUT = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)


def stored_frames(path: Path) -> Array:
    """[frame, row, column], before any rescale."""
    try:
        file = read_dataset(path, pixels=True)
        syntax = file.file_meta.TransferSyntaxUID
        # pydicom alone has no decoder for the JPEG family, which archives favour. ITK has GDCM's.
        is_jpeg = syntax.is_compressed and syntax != uid.RLELossless
        return (_decoded_by_itk(file) if is_jpeg else pixel_array(file)).reshape(-1, file.Rows, file.Columns)
    except (*DAMAGE, RuntimeError, StopIteration) as error:
        if is_out_of_memory(error):
            raise MemoryError from error
        raise InputError(f"{path} is cut off, or its pixels cannot be decoded") from error


def _decoded_by_itk(file: Dataset) -> Array:
    """Each frame is handed over as a bare picture, so that ITK applies no rescale and needs no valid geometry."""
    import SimpleITK as sitk  # Slicer's DICOM plugin reads headers in its own process

    from sapct.files.itk_io import quietly

    picture = Dataset()
    for keyword in _LAYOUT:
        setattr(picture, keyword, getattr(file, keyword))
    picture.SOPClassUID, picture.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    picture.SamplesPerPixel, picture.PhotometricInterpretation = 1, "MONOCHROME2"
    picture.HighBit = file.BitsStored - 1
    picture.file_meta = FileMetaDataset()
    syntax = file.file_meta.TransferSyntaxUID
    # GDCM's JPEG 2000 decoder reads the high-throughput kind too.
    picture.file_meta.TransferSyntaxUID = uid.JPEG2000 if syntax in _HIGH_THROUGHPUT else syntax
    frames, count = [], int(file.get("NumberOfFrames") or 1)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "frame.dcm")
        for frame in generate_frames(file.PixelData, number_of_frames=count):
            picture.add_new("PixelData", "OB", encapsulate([frame]))
            picture.save_as(copy, enforce_file_format=True)
            with quietly():
                frames.append(sitk.GetArrayFromImage(sitk.ReadImage(str(copy), imageIO="GDCMImageIO")))
    return np.reshape(frames, (count, file.Rows, file.Columns))
