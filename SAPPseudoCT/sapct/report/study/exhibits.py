"""The figures of a study that its page and its `paper` folder share. Each caption stands alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sapct.evaluation.study_measures import PET_PREFIX
from sapct.report.study import charts
from sapct.report.study.pictures import range_picture
from sapct.report.study.plots import bland_altman, box_plots, paired

Study = Mapping[str, Any]

NAMES = (
    *("box-plots", "patients", "bland-altman-suv", "bland-altman-lung"),
    *("lung-mu", "lung-volume", "number-of-atlases"),
)
_LINES = "The solid line is the mean difference, and the dashed lines are 1.96 SD either side of it."


class Exhibit(NamedTuple):
    figure: Any
    caption: str


def exhibits(study: Study, folder: Path) -> dict[str, Exhibit]:
    """By their `NAMES`, less those that the study has no data for. The patients' images are in `folder`."""
    patients, lead = patient_count(study), lead_method(study)
    lesions = paired(study, (), "reference_mean", "mean")
    tissues = [f"{PET_PREFIX}{tissue}" for tissue in ("bone", "soft_tissue", "lung")]
    points = "one lesion" if lesions else "the bone, the soft tissue or the lungs of one patient"
    made = (
        Exhibit(
            box_plots(study),
            f"Accuracy of each method against the CT, in {patients}. A point is one patient; boxes show the median and "
            "quartiles, and whiskers the range. MAE: mean absolute error; μ: linear attenuation at 511 keV.",
        ),
        Exhibit(
            range_picture(study, lead, folder),
            f"The worst, median and best of {patients} by the bone Dice of {lead}, each in the coronal plane with the "
            "most bone. From the top: the MR; the CT and the method's result, from −1000 to 1000 HU; and bone that was "
            "found (white), missed (blue) or falsely added (orange). Grey was not scored.",
        ),
        Exhibit(
            bland_altman(lesions or paired(study, tissues, "reference_mean", "mean"), "mean SUV", relative=True),
            "Bland–Altman plots of the mean standardised uptake value (SUV) in a simulated PET reconstruction with "
            f"each method's attenuation map, against one with the CT's. A point is {points}. {_LINES}",
        ),
        Exhibit(
            bland_altman(
                paired(study, ["lung"], "reference_mu_per_cm", "candidate_mu_per_cm"), "lung μ, cm⁻¹", relative=False
            ),
            "Bland–Altman plots of the lungs' mean linear attenuation coefficient (μ) at 511 keV, by each method "
            f"against the CT. A point is one patient. {_LINES}",
        ),
        Exhibit(
            charts.lung_mu_chart(study),
            "The lungs' mean linear attenuation coefficient (μ) at 511 keV, by each method against the CT. Points are "
            "numbered by patient; on the line the two agree.",
        ),
        Exhibit(
            charts.lung_volume_chart(study),
            "Lung density against lung volume in the CTs, numbered by patient. Hollow points are lungs that the field "
            "of view cuts, which the fit leaves out.",
        ),
        Exhibit(
            charts.curve_chart(study),
            f"Bone Dice and relative volume difference (RVD) against the number of atlases: mean ± SD of {patients}. "
            "Each patient's atlases were added in a random order.",
        ),
    )
    return {name: one for name, one in zip(NAMES, made, strict=True) if one.figure}


def patient_count(study: Study) -> str:
    return f"{len(study['cases'])} patient{'s' * (len(study['cases']) > 1)}"


def lead_method(study: Study) -> str:
    """The one with the best mean bone Dice."""
    dice = study["summary"]["bone.dice"]
    return max(study["methods"], key=lambda method: (dice[method]["mean"] or 0, dice[method]["n"]))
