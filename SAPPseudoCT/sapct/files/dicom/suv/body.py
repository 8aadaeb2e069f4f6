"""The measures of the body that the types of SUV are normalised by (DICOM PS3.3, C.8.9.1.1)."""

from sapct.files.dicom.suv.tags import Tags, named

_HEAVIEST_KG = 1000
_TALLEST_M = 3


def weight_kg(tags: Tags) -> float:
    weight = tags.number("PatientWeight")
    if weight < _HEAVIEST_KG:
        return weight
    tags.note(f"{named('PatientWeight')} is {weight:g}, and was taken as grams.")
    return weight / 1000


def to_body_weight(tags: Tags, suv_type: str) -> float:
    """The factor from SUV of this type to SUVbw."""
    if suv_type == "BW":
        return 1.0
    kg, cm = weight_kg(tags), _height_cm(tags)
    if suv_type == "BSA":
        du_bois_cm2 = 71.84 * kg**0.425 * cm**0.725
        return 1000 * kg / du_bois_cm2
    bmi = kg / (cm / 100) ** 2
    lean_woman = 1.07 * kg - 148 * (kg / cm) ** 2
    man, woman = {
        "LBM": (1.10 * kg - 120 * (kg / cm) ** 2, lean_woman),
        "LBMJAMES128": (1.10 * kg - 128 * (kg / cm) ** 2, lean_woman),
        "LBMJANMA": (9270 * kg / (6680 + 216 * bmi), 9270 * kg / (8780 + 244 * bmi)),
        "IBW": (48.0 + 1.06 * (cm - 152), 45.5 + 0.91 * (cm - 152)),
    }[suv_type]
    mass = {"M": man, "F": woman, "O": (man + woman) / 2}[tags.choice("PatientSex", "M", "F", "O")]
    if mass <= 0:
        raise tags.refusal(f"{suv_type} is not defined for {kg:g} kg and {cm:g} cm")
    return kg / mass


def _height_cm(tags: Tags) -> float:
    size = tags.number("PatientSize")
    if size <= _TALLEST_M:
        return 100 * size
    tags.note(f"{named('PatientSize')} is {size:g}, and was taken as centimetres.")
    return size
