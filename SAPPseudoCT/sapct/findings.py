"""Findings: what a user should know about a result before trusting it. Every kind is declared here, once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

Point = tuple[float, float, float]
"""A position in the patient: x, y, z in millimetres, LPS."""
Part = Literal["body", "lungs", "bone"]
PARTS: tuple[Part, ...] = get_args(Part)


@dataclass(frozen=True)
class Kind:
    """One kind of finding: what was `found`, and what was `done` about it."""

    name: str
    found: str
    done: str = "Nothing."
    part: Part | None = None
    """The part of the verdict that it bears on. Without one, it counts only towards the overall verdict."""
    severity: Literal["note", "check", "fail"] = "note"


_REJECTED = "The images are rejected."
_GROUPS = {
    "The patient's images": (
        Kind("other-study", "Images in one frame of reference are of different DICOM studies.", severity="check"),
        Kind("stations-stitched", "A joint between two stations.", "Their gains are matched."),
        Kind("water-fat-swap", "Water and fat are swapped in whole slices, or in a region.", "They are exchanged."),
        Kind(
            "not-in-phase", "The MR has the contrast of another channel, a PET or a μ-map.", _REJECTED, "body", "fail"
        ),
        Kind("body-implausible", "Noise or a ghost was taken for body.", _REJECTED, "body", "fail"),
        Kind("body-mask-wrong", "The given mask misses tissue or lungs, or is shifted.", _REJECTED, "body", "fail"),
        Kind("body-doubtful", "A few percent of the body mask disagree with the MR.", "It is used.", "body", "check"),
        Kind("lungs-implausible", "The lungs are too large, or lie under the skin.", _REJECTED, "lungs", "fail"),
        Kind(
            "lung-mask-wrong", "The given mask or seeds miss lung, or take tissue for it.", _REJECTED, "lungs", "fail"
        ),
        Kind(
            "lung-mask-doubtful", "The same, for less than a quarter of the lungs.", "They are used.", "lungs", "check"
        ),
        Kind("pet-not-suv", "The PET is not in SUV, so lesions cannot be told from lung.", _REJECTED, "lungs", "fail"),
        Kind("pet-unit", "The PET is not in SUV, but no lung is in view.", "Only its outline is used."),
        Kind("skin-void", "A void of under 20 ml in the skin, or a pit like the navel.", "It stays in the body."),
        Kind(
            "regional-scan", "The scan is under 28 cm wide, and ends within the body.", "The μ-map covers that region."
        ),
        Kind(
            "truncation",
            "The field of view cuts the arms or the trunk, and no PET shows the rest.",
            "That tissue is missing from the μ-map.",
            "body",
            "check",
        ),
        Kind("body-completed", "The PET shows body that the MR does not.", "It is added to the body."),
        Kind(
            "metal-void",
            "A signal void breaks through the skin or the chest wall.",
            "It stays in the body. Metal's own attenuation is not modelled.",
            "body",
            "check",
        ),
        Kind(
            "effusion",
            "At least 100 ml in or against a lung are dark, but brighter than aerated lung.",
            "They are left out of the lungs.",
            "lungs",
            "check",
        ),
        Kind("lung-erased", "A given lung mask leaves out dark tissue beside its lungs.", "It becomes soft tissue."),
        Kind("one-lung", "Over 85 % of the lung mask is on one side.", part="lungs", severity="check"),
        Kind("doubtful-seed", "A lung seed's region is under 150 ml.", "It is taken as lung.", "lungs", "check"),
        Kind("no-skin", "The body fills the whole image.", part="body", severity="check"),
    ),
    "The pseudo-CT": (
        Kind("bone-implausible", "No body has so much bone, or so little.", _REJECTED, "bone", "fail"),
        Kind(
            "lung-density",
            "The lungs' mean μ is that of air or of tissue.",
            "They get a fixed value.",
            "lungs",
            "check",
        ),
        Kind("wrong-library", "The atlases show another anatomy or contrast.", _REJECTED, "bone", "fail"),
        Kind(
            "poor-fit", "The atlases fit the MR loosely, or cover only part of it.", "They are used.", "bone", "check"
        ),
        Kind(
            "uncovered",
            "No atlas reaches this part of the body.",
            "It gets tissue classes without bone, or the network's values.",
        ),
        Kind("bone-quality", "The bone's predicted quality is high enough."),
        Kind("bone-doubtful", "It is lower, or there is hardly any bone.", part="bone", severity="check"),
        Kind("bone-unreliable", "It is under 0.57.", _REJECTED, "bone", "fail"),
        Kind("doubtful-region", "Here `sap-plus` is unsure what is bone.", "The report shows the place."),
        Kind("void", "A dark region where no atlas or earlier CT has gas; it may be metal.", "It is not made air."),
        Kind("lung-lesion", "The PET shows a lesion in the lungs.", "It is set to soft tissue."),
        Kind("pet-elsewhere", "The PET does not cover the lungs.", "No lesion is looked for."),
        Kind("no-pet", "`three-class-corrected` was given no PET.", "The result is the plain three-class map."),
        Kind(
            "lungs-cut",
            "The field of view cuts the patient's lungs, or nearly all atlases' lungs.",
            "`sap` estimates lung density without lung volume.",
        ),
        Kind(
            "atlas-lungs-cut",
            "The field of view cuts the lungs of some atlases.",
            "`sap` estimates lung density from the others.",
        ),
        Kind(
            "lungs-unmatched",
            "No atlas has lung where the lung mask is.",
            "The lungs get a fixed value.",
            "lungs",
            "check",
        ),
        Kind("atlas-dropped", "An atlas could not be registered.", "The others are used."),
        Kind("target-in-library", "The patient is one of the atlases, which flatters the result."),
        Kind("target-in-training", "The patient is excluded, but the network was trained on them.", severity="check"),
        Kind("added-since-training", "Atlases were added after the network was trained.", "They are used as atlases."),
        Kind("not-learned", "`sap-plus` has no network to use.", "The atlases are only fused.", "bone", "check"),
    ),
    "A bone mask, and corrections by hand": (
        Kind("bone-mask", "The given mask agrees with the method's bone by Dice 0.6 or more.", "It is used."),
        Kind("bone-mask-doubtful", "By less, or the method has no bone.", "It is used.", "bone", "check"),
        Kind(
            "bone-mask-wrong",
            "It lies outside the body or in the lungs, or has an implausible volume.",
            _REJECTED,
            "bone",
            "fail",
        ),
        Kind("corrected", "One kind of correction, with the volume that it changed.", "It is in the images."),
    ),
    "An earlier CT": (
        Kind("earlier-ct-fit", "Its bones correlate with the MR by at least 0.5.", "They are used."),
        Kind(
            "earlier-ct-doubtful", "By less, or over a tenth of them do not fit.", "The rest is used.", "bone", "check"
        ),
        Kind("earlier-ct-changed", "Over 10 ml of bone do not fit here.", "The method fills in.", "bone", "check"),
        Kind(
            "earlier-ct-unused",
            "They correlate by under 0.3, over half do not fit, or their size differs by over 7 %.",
            "The result is the method's.",
            "bone",
            "check",
        ),
        Kind(
            "person-unconfirmed",
            "It shares no Patient ID with the MR, and their fine detail agrees by under 0.3.",
            "It is used.",
            "bone",
            "check",
        ),
        Kind("no-bone", "The CT is not used, and the method has no bone.", _REJECTED, "bone", "fail"),
        Kind(
            "bone-missing",
            "The CT does not show or fit over 5 % of the body, and the method has no bone.",
            "That part has none.",
            "bone",
            "check",
        ),
        Kind("method-unused", "The method's own result would fail.", "Tissue classes fill in."),
        Kind("earlier-ct-metal", "It has over 1 ml of metal.", "That is moved like bone, with its streaks there."),
        Kind("contrast-agent", "Blood or urine is as dense as bone.", "It is left out."),
    ),
    "Libraries, studies and tuning": (
        Kind("pair-left-out", "A pair's CT could not be aligned to its MR.", "The pair is not added."),
        Kind("failed", "A method has no result for one patient of a study.", "The study goes on without it."),
        Kind("not-tuned", "No patient has the measure, or every value scores the same.", "The setting is kept."),
        Kind("sweep-edge", "The best value is at the end of its sweep; a better one may lie beyond."),
    ),
    "PET and export": (
        Kind("suv-assumption", "A DICOM tag is unusual or ambiguous.", "The message says how it was read."),
        Kind("tube-voltage", "A CT's tube voltage is unknown, or not the other image's.", "The message says which."),
        Kind("ct-aligned", "The reference CT does not lie on the images that it judges.", "It is aligned first."),
        Kind("unlike-pet", "In `pet-bias`, no shift puts the CT's body on the PET's outline.", severity="check"),
        Kind("rejected", "An image of a failed run is exported on request.", "The output is marked.", None, "check"),
        Kind("no-patient", "A CT is exported without a DICOM MR.", "The series has no patient, and its own study."),
        Kind("gantry", "Interfile needs the scanner's axis.", "The message says where it was put."),
        Kind(
            "not-covered",
            "The μ-map misses slices of the PET.",
            "They hold air or the template's values; `correct-pet` leaves them as they are.",
            None,
            "check",
        ),
        Kind("cut-off", "The body reaches the side of the PET's grid.", "What lies beyond is lost.", None, "check"),
        Kind("assumed-mumap", "A PET is corrected without its own μ-map.", "`dixon`'s stands in.", None, "check"),
        Kind("assumed-timing", "Nothing says whether a PET has time of flight.", "None is modelled.", None, "check"),
        Kind("old-matter-kept", "Only a PET's old μ-map has arms, a couch or a coil.", "They stay in the new one."),
        Kind("no-suv", "A DICOM PET that is corrected lacks a tag for SUV.", "It keeps its own unit.", None, "check"),
        Kind("empty-voi", "A VOI holds no activity that is scored.", "Its row has no values."),
        Kind("simulated", "The PET bias comes from a simulated reconstruction.", "The message says what is left out."),
    ),
}
KINDS = {kind.name: kind for kinds in _GROUPS.values() for kind in kinds}


@dataclass(frozen=True)
class Finding:
    """`kind` is one of `KINDS`, for programs. `message` is a sentence for people."""

    kind: str
    message: str
    position: Point | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"the finding {self.kind!r} is not declared in sapct.findings")


def seed_name(seed: Iterable[float]) -> str:
    """How a message refers to a lung seed."""
    return f"the lung seed at ({', '.join(f'{value:.0f}' for value in seed)}) mm, LPS,"


def reference_page() -> str:
    """The manual's page on findings, in Markdown."""
    lines = [
        "# Findings",
        "",
        "A finding has a `kind`, a `message` and, if it has a place, a `position` in LPS millimetres. Commands print",
        "their findings, and reports and JSON records list them. `sapct findings` prints this page.",
        "A run's [verdict](verdict.md) is that of its gravest finding. The others are notes.",
    ]
    for title, kinds in _GROUPS.items():
        lines += ["", f"## {title}", "", "| Kind | Verdict | What was found | What is done |", "|---|---|---|---|"]
        for kind in kinds:
            effect = "" if kind.severity == "note" else f"{kind.part or 'overall'}: {kind.severity}"
            lines.append(f"| `{kind.name}` | {effect} | {kind.found} | {kind.done} |")
    return "\n".join(lines) + "\n"
