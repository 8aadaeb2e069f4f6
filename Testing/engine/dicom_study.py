"""A patient's visit as a scanner exports it."""

import numpy as np
from pet_support import write_dicom
from pydicom import uid

from sapct.attenuation import hu_to_mu
from sapct.export.series import dataset

DOSE_BQ, WEIGHT_KG = 3.5e8, 70


def write_study(folder, patient_id, mr, out_phase=None, pet=None, ct=None, mumap_of=None):
    """Both echoes in one series for each of two stations, the PET in Bq/ml, and a μ-map without bone."""
    folder.mkdir(parents=True)
    tags = {"PatientID": patient_id, "PatientName": f"Test^{patient_id}", "StudyDate": "20240305"}
    tags |= {"StudyInstanceUID": uid.generate_uid(), "FrameOfReferenceUID": uid.generate_uid()}
    tags |= {"PatientPosition": "HFS", "StudyDescription": "PET/MR", "AccessionNumber": "A1"}
    gain, middle = 3000 / mr.array.max(), len(mr.array) // 2
    for station, part in enumerate((np.s_[: middle + 2], np.s_[middle - 2 :])):
        series = {"SeriesInstanceUID": uid.generate_uid(), "SeriesNumber": 1 + station, "MagneticFieldStrength": 3}
        series |= {"SeriesDescription": "T1 MRAC", "ScanningSequence": "GR"}
        for echo, image in {2.3: mr, 1.15: out_phase}.items():
            if image:
                slab = image.like(image.array * gain).cropped((part, slice(None), slice(None)))
                write_dicom(slab, folder / f"mr-{station}-{echo}", "MR", EchoTime=echo, **tags, **series)
    if pet:
        tracer = dataset(
            RadionuclideTotalDose=DOSE_BQ, RadionuclideHalfLife=6586, RadiopharmaceuticalStartTime="090000"
        )
        units = {"Units": "BQML", "DecayCorrection": "ADMIN", "CorrectedImage": ["ATTN", "DECY"], "SeriesNumber": 5}
        slope = round(float(pet.array.max()) * DOSE_BQ / WEIGHT_KG / 1000 / 30_000, 4)
        units |= {"RescaleSlope": slope, "RescaleIntercept": 0, "RadiopharmaceuticalInformationSequence": [tracer]}
        stored = pet.like(np.maximum(pet.array, 0) * DOSE_BQ / WEIGHT_KG / 1000 / slope)
        write_dicom(stored, folder / "emission", "PT", PatientWeight=WEIGHT_KG, **tags, **units)
    if ct:
        other = tags | {"FrameOfReferenceUID": uid.generate_uid(), "RescaleSlope": 1, "RescaleIntercept": -1024}
        write_dicom(ct.like(np.maximum(ct.array + 1024, 0)), folder / "xray", "CT", KVP=120, SeriesNumber=7, **other)
    if mumap_of:
        mu = mumap_of.like(hu_to_mu(np.minimum(mumap_of.array, 50)) * 10_000)
        write_dicom(mu, folder / "attenuation", "MR", SeriesDescription="MRAC_UMAP", SeriesNumber=9, **tags)
    return folder
