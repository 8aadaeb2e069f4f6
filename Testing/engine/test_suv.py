import re

import numpy as np
import pytest
from pet_support import saved, write_dicom
from pydicom import uid
from scipy.integrate import quad

from sapct.cli import main
from sapct.errors import InputError, UncorrectedPetError
from sapct.export.commands import export_suv
from sapct.export.series import dataset
from sapct.files.images import read_image, read_suv
from sapct.image import Grid, Image
from sapct.pipeline.patient import Patient

SUV = np.array([[0.2, 1], [4, 0]]) * np.ones((3, 1, 1))
GRID = Grid((2, 2, 3), (4, 4, 3))
F18, GA68, ZR89, HOUR = 6586.2, 4057.7, 282276.0, 3600
TRACER = {"RadionuclideTotalDose": 3.5e8, "RadionuclideHalfLife": F18, "RadiopharmaceuticalStartTime": "100000"}
SCAN = {
    "Units": "BQML",
    "DecayCorrection": "START",
    "CorrectedImage": ["DECY", "ATTN"],
    "PatientWeight": 70,
    "PatientSize": 1.75,
    "PatientSex": "M",
    "SeriesDate": "20250101",
    "SeriesTime": "110000",
    "AcquisitionDate": "20250101",
    "AcquisitionTime": "110000.00",
}
GE, PHILIPS = "GE MEDICAL SYSTEMS", "Philips Medical Systems"


def activity(seconds=HOUR, half_life=F18):
    """Bq/ml for an SUV of 1: 350 MBq in 70 kg."""
    return 5000 * 2 ** (-seconds / half_life)


def bed_activity(bed):
    """The mean over a frame of ten minutes, by integration."""
    return quad(activity, HOUR + 600 * bed, HOUR + 600 * (bed + 1))[0] / 600


def pet(tmp_path, unit, change=lambda file, n: None, tracer=None, **tags):
    """A series whose rescaled values are `unit` times the SUV, with another slope in each slice."""

    def rescaled(file, n):
        file.RescaleSlope = f"{np.broadcast_to(unit, 3)[n] / (1000 * (n + 1)):.8g}"
        change(file, n)

    tracer = dataset(**{name: value for name, value in (TRACER | (tracer or {})).items() if value is not None})
    stored = Image(SUV * 1000 * np.arange(1, 4)[:, None, None], GRID)
    tags = SCAN | {"RadiopharmaceuticalInformationSequence": [tracer]} | tags
    return write_dicom(stored, tmp_path / "pet", "PT", rescaled, **tags)


def private(tag, vr, value, creator=None):
    def change(file, n):
        if creator:
            file.private_block(tag[0], "someone else", create=True)
            file.private_block(tag[0], creator, create=True).add_new(tag[1] & 0xFF, vr, value)
        else:
            file.add_new(tag, vr, value)

    return change


def philips_factors(to_suv, to_activity):
    def change(file, n):
        block = file.private_block(0x7053, "Philips PET Private Group", create=True)
        block.add_new(0x00, "DS", to_suv)
        block.add_new(0x09, "DS", to_activity)

    return change


def beds(delay_s):
    def change(file, n):
        file.AcquisitionTime, file.ActualFrameDuration = f"11{n}000", 600_000
        file.FrameReferenceTime = 1000 * (600 * n + delay_s)

    return change


def stamped_once(file, n):
    """Philips gives every bed the acquisition time of the first."""
    file.FrameReferenceTime, file.ActualFrameDuration = 60_000 + 600_000 * n, 120_700


def injected(moment):
    return {"RadiopharmaceuticalStartDateTime": moment, "RadiopharmaceuticalStartTime": None}


LATE = {"SeriesTime": "150000"}
NIGHT = {"SeriesTime": "003000", "AcquisitionTime": "003000"}
ZIRCONIUM = {"RadionuclideHalfLife": ZR89}
SERIES = {
    "Bq/ml at the start": (activity(), {}),
    "decayed to the injection": (activity(0), {"DecayCorrection": "ADMIN", "tracer": injected(None)}),
    "not decayed": ([bed_activity(n) for n in range(3)], {"DecayCorrection": "NONE", "change": beds(0)}),
    "grams": (activity(), {"PatientWeight": 70000}),
    "MBq": (activity(), {"tracer": {"RadionuclideTotalDose": 350}}),
    "gallium": (activity(half_life=GA68), {"tracer": {"RadionuclideHalfLife": GA68}}),
    "zirconium after days": (activity(73 * HOUR, ZR89), {"tracer": ZIRCONIUM | injected("20241229100000")}),
    "midnight": (activity(), {**NIGHT, "tracer": {"RadiopharmaceuticalStartTime": "233000"}}),
    "midnight with a date": (activity(), {**NIGHT, "tracer": injected("20241231233000")}),
    "anonymised date": (activity(), {**NIGHT, "AcquisitionDate": "19600101", "tracer": injected("20241111233000")}),
    "no dates": (activity(), {"SeriesDate": None, "AcquisitionDate": None}),
    "time zones": (activity(), {"TimezoneOffsetFromUTC": "+0200", "tracer": injected("20250101080000+0000")}),
    "started before the injection": (activity(-60), {"tracer": {"RadiopharmaceuticalStartTime": "110100"}}),
    "several beds": (activity(), {"change": beds(298.4)}),
    "series time before the first bed": (activity(), {"AcquisitionTime": "112000"}),
    "beds stamped a second late": (activity(), {"AcquisitionTime": "110001", "change": stamped_once}),
    "beds stamped a minute late": (activity(), {"AcquisitionTime": "110100", "change": stamped_once}),
    "beds stamped once, late series": (activity(), {**LATE, "change": stamped_once}),
    "series time of a later bed": (activity(), {"SeriesTime": "111000", "change": beds(298.4)}),
    "reference times to the frames' starts": (activity(), {**LATE, "change": beds(0)}),
    "Philips' factors beside Bq/ml": (activity(), {"change": philips_factors(f"{4 / activity():.6f}", "4")}),
    "late series": (activity(), {**LATE, "change": beds(298.4)}),
    "late series from GE": (activity(), {**LATE, "Manufacturer": GE, "change": beds(0)}),
    "GE's scan time": (activity(), {**LATE, "Manufacturer": GE, "change": private((9, 0x100D), "DT", "202501011100")}),
    "Siemens' scan time in another block": (
        activity(),
        {**LATE, "change": private((0x71, 0x1022), "UN", b"20250101110000", "SIEMENS MED PT")},
    ),
    "Philips' SUV factor": (
        2000,
        {"Units": "CNTS", "Manufacturer": PHILIPS, "change": private((0x7053, 0x1000), "DS", "0.0005")},
    ),
    "Philips' activity factor": (
        activity() / 4,
        {"Units": "CNTS", "Manufacturer": PHILIPS, "change": private((0x7053, 0x1009), "DS", "4")},
    ),
    "both of Philips' factors": (
        activity() / 4,
        {"Units": "CNTS", "change": philips_factors(f"{4 / activity():.6f}", "4")},
    ),
    "both, but no weight": (2000, {"Units": "CNTS", "change": philips_factors("0.0005", "4"), "PatientWeight": None}),
    "SUVbw": (1, {"Units": "GML", "PatientWeight": None}),
    # The masses and the area of a person of 70 kg and 175 cm, worked out by hand.
    "lean mass": (57.8 / 70, {"Units": "GML", "SUVType": "LBM"}),
    "James, man": (56.52 / 70, {"Units": "GML", "SUVType": "LBMJAMES128"}),
    "James, woman": (51.22 / 70, {"Units": "GML", "SUVType": "LBMJAMES128", "PatientSex": "F"}),
    "James, other": (53.87 / 70, {"Units": "GML", "SUVType": "LBMJAMES128", "PatientSex": "O"}),
    "Janmahasatian, man": (55.857 / 70, {"Units": "GML", "SUVType": "LBMJANMA"}),
    "Janmahasatian, woman": (45.197 / 70, {"Units": "GML", "SUVType": "LBMJANMA", "PatientSex": "F"}),
    "ideal weight, centimetres": (72.38 / 70, {"Units": "GML", "SUVType": "IBW", "PatientSize": 175}),
    "ideal weight, woman": (66.43 / 70, {"Units": "GML", "SUVType": "IBW", "PatientSex": "F"}),
    "surface area": (18481 / 70000, {"Units": "CM2ML", "SUVType": "BSA"}),
}
REFUSED = [
    ("(0010,1030) is missing", {"PatientWeight": None}),
    ("(0010,1030) is 0", {"PatientWeight": 0}),
    ("(0010,0040) is missing", {"Units": "GML", "SUVType": "IBW", "PatientSex": None}),
    ("(0010,1020) is missing", {"Units": "CM2ML", "PatientSize": None}),
    ("(0054,1006) is BSA", {"Units": "GML", "SUVType": "BSA"}),
    ("(0054,1001) is missing", {"Units": None}),
    ("(0054,1001) is PROPCNTS", {"Units": "PROPCNTS"}),
    ("(7053,1000)", {"Units": "CNTS", "change": private((0x7053, 0x1000), "DS", "0.0005")}),
    ("(0054,1102) is missing", {"DecayCorrection": None}),
    ("(0028,0051) lacks ATTN", {"CorrectedImage": ["DECY", "NORM"]}),
    ("(0028,1053) is missing", {"change": lambda file, n: file.pop("RescaleSlope")}),
    ("(0018,1074) is missing", {"RadiopharmaceuticalInformationSequence": None}),
    ("(0018,1074) is -1", {"tracer": {"RadionuclideTotalDose": -1}}),
    ("(0018,1075) is missing", {"tracer": {"RadionuclideHalfLife": None}}),
    ("(0018,1072) is missing", {"tracer": injected(None)}),
    ("(0018,1072) is 12 half-lives", {"tracer": {"RadiopharmaceuticalStartTime": "130000"}}),
    ("(0018,1078) is missing", {"tracer": ZIRCONIUM}),
    ("(0018,1078) is 366.0 days", {"tracer": ZIRCONIUM | injected("20240101100000")}),
    ("(0018,1242) is missing", {**LATE, "FrameReferenceTime": 1000}),
    ("0.875 times the SUV", {"change": philips_factors(f"{4 / activity() / 0.875:.8f}", "4")}),
    ("0.012 times the SUV", {"Units": "CNTS", "change": philips_factors("0.1", "4")}),
    (
        "differs between its slices",
        {"Manufacturer": GE, "change": lambda f, n: f.add_new(0x9100D, "DT", f"202501011{n}00")},
    ),
    ("(0008,0032) is missing", {"AcquisitionTime": None}),
]


@pytest.mark.parametrize(("unit", "tags"), SERIES.values(), ids=SERIES)
def test_every_kind_of_series_gives_the_suv_it_was_made_from(tmp_path, unit, tags):
    assert read_suv(pet(tmp_path, unit, **tags)).array == pytest.approx(SUV, rel=1e-4)


@pytest.mark.parametrize(("cause", "tags"), REFUSED)
def test_an_suv_that_cannot_be_known_is_refused_by_its_tag(tmp_path, cause, tags):
    with pytest.raises(InputError, match=re.escape(cause)):
        read_suv(pet(tmp_path, activity(), **tags))


def mapping(code, slope):
    return dataset(MeasurementUnitsCodeSequence=[dataset(CodeValue=code)], RealWorldValueSlope=slope / 1000)


@pytest.mark.parametrize(
    ("corrected", "mappings"),
    [
        ("YES", lambda n: [mapping("{counts}", 7), mapping("Bq/ml", activity())]),
        ("NO", lambda n: [mapping("Bq/ml", activity(HOUR + 600 * n))]),
        ("YES", lambda n: [mapping("Bq/ml", 1), mapping("g/ml{SUVbw}", 1)]),
    ],
)
def test_an_enhanced_pet_is_read_through_its_best_mapping(tmp_path, corrected, mappings):
    frames = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=[0, 0, 3 * n])],
            FrameContentSequence=[dataset(FrameReferenceDateTime=f"2025010111{n}000")],
            PixelValueTransformationSequence=[dataset(RescaleSlope=3, RescaleIntercept=5, RescaleType="US")],
            RealWorldValueMappingSequence=mappings(n),
        )
        for n in range(3)
    ]
    file = dataset(SOPClassUID=uid.EnhancedPETImageStorage, Modality="PT", PatientWeight=70, DecayCorrected=corrected)
    file.update({"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [4, 4], "SeriesTime": "150000"})
    file.RadiopharmaceuticalInformationSequence = [dataset(**TRACER | injected("20250101100000"))]
    file.PerFrameFunctionalGroupsSequence, file.DecayCorrectionDateTime = frames, "20250101110000"
    file.set_pixel_data(np.rint(1000 * SUV).astype(np.uint16), "MONOCHROME2", 16)
    file.save_as(tmp_path / "pet.dcm", enforce_file_format=True)
    assert read_suv(tmp_path).array == pytest.approx(SUV, rel=1e-4, abs=1e-6)


def test_each_assumption_is_reported_once(tmp_path):
    folder = pet(tmp_path, activity(), PatientWeight=70000, tracer={"RadionuclideTotalDose": 350})
    messages = [finding.message for finding in export_suv(folder, tmp_path / "suv.nii")]
    assert [message.rpartition(" ")[2] for message in messages] == ["grams.", "MBq."]


def test_the_command_writes_suv_and_replaces_a_file_only_when_asked(tmp_path, capsys):
    command = ["suv", str(pet(tmp_path, activity())), str(tmp_path / "suv.nii.gz")]
    assert [main(command), main(command), main([*command, "--overwrite"])] == [0, 2, 0]
    assert "suv.nii.gz exists" in capsys.readouterr().err
    assert read_image(tmp_path / "suv.nii.gz").array == pytest.approx(SUV, rel=1e-4)


def test_a_run_is_given_suv_and_never_becquerels(tmp_path, phantom):
    mr = saved(phantom.mr, tmp_path / "mr.nii")
    assert Patient.read(mr, pet=pet(tmp_path, activity())).pet.array == pytest.approx(SUV, rel=1e-4)
    with pytest.raises(InputError, match="Bq/ml"):
        Patient.read(mr, pet=saved(phantom.pet.like(phantom.pet.array * activity()), tmp_path / "pet.nii"))


def test_a_run_reports_the_assumptions_that_the_suv_command_does(tmp_path, phantom):
    folder = pet(tmp_path, activity(), PatientWeight=70000)
    patient = Patient.read(saved(phantom.mr, tmp_path / "mr.nii"), pet=folder).changed()
    assert list(patient.findings) == export_suv(folder, tmp_path / "suv.nii") != []


def test_of_a_folder_with_both_pets_each_input_takes_its_own(tmp_path, phantom):
    (tmp_path / "nac").mkdir()
    pet(tmp_path, activity())
    uncorrected = pet(tmp_path / "nac", 7, CorrectedImage=["DECY"], Units="PROPCPS")
    patient = Patient.read(saved(phantom.mr, tmp_path / "mr.nii"), pet=tmp_path, nac_pet=tmp_path)
    assert patient.pet.array == pytest.approx(SUV, rel=1e-4)
    assert patient.nac_pet.array == pytest.approx(7 * SUV, rel=1e-4)
    with pytest.raises(UncorrectedPetError):
        read_suv(uncorrected)
