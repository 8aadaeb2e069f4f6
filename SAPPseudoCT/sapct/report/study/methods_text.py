"""A study's design in words, with its versions, settings and references, as a draft for a paper's methods."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from sapct.evaluation.study_measures import PET_PREFIX
from sapct.report.pet_tables import simulation_note
from sapct.report.study.exhibits import patient_count
from sapct.settings import Settings
from sapct.settings.pet import Simulation

Study = Mapping[str, Any]

_PACKAGES = ("NumPy", "SciPy", "SimpleITK", "JAX")
_REFERENCES = {
    "Arabi and Zaidi 2016": "Arabi H, Zaidi H. Magnetic resonance imaging-guided attenuation correction in whole-body "
    "PET/MRI using a sorted atlas approach. Med Image Anal 2016;31:1–15. doi:10.1016/j.media.2016.02.002",
    "Arabi and Zaidi 2014": "Arabi H, Zaidi H. Comparison of atlas-based bone segmentation methods in whole-body "
    "PET/MRI. IEEE NSS/MIC 2014. doi:10.1109/NSSMIC.2014.7430932",
    "Hofmann et al. 2011": "Hofmann M, et al. MRI-based attenuation correction for whole-body PET/MRI: quantitative "
    "evaluation of segmentation- and atlas-based methods. J Nucl Med 2011;52:1392–1399.",
    "Martinez-Möller et al. 2009": "Martinez-Möller A, et al. Tissue classification as a potential approach for "
    "attenuation correction in whole-body PET/MRI: evaluation with PET/CT data. J Nucl Med 2009;50:520–526.",
    "Carney et al. 2006": "Carney JPJ, Townsend DW, Rappoport V, Bendriem B. Method for transforming CT images for "
    "attenuation correction in PET/CT imaging. Med Phys 2006;33:976–983.",
}
_SOURCES = {
    "Arabi and Zaidi 2016": ("sap", "three-class-corrected"),
    "Arabi and Zaidi 2014": ("gla", "saa", "mv", "msp", "wca", "smv", "sba"),
    "Hofmann et al. 2011": ("hofmann",),
    "Martinez-Möller et al. 2009": ("dixon",),
}


def methods_paragraph(study: Study) -> str:
    settings, atlases = Settings().changed(study["settings"]), len(study["atlases"])
    alone = f", of which {count} were CTs without an MR" if (count := study["ct_only_atlases"]) else ""
    if study["design"] == "validation":
        design = f"on {patient_count(study)} with MR and CT who were not among the library's {atlases} atlases{alone}"
    else:
        design = f"by leave-one-out cross-validation of {patient_count(study)} in a library of {atlases} atlases{alone}"
        if "sap-plus" in study["methods"]:
            design += f"; the network was trained without the patient, in {settings.plus.folds} folds"
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    tuned = ", ".join(study["cases"][0].get("tuned", ()))
    has_pet = any(name.startswith(PET_PREFIX) for name in study["summary"])
    sentences = (
        f"Pseudo-CTs were made with sapct {study['version']} (Python {platform.python_version()}, {packages}) and "
        f"evaluated {design}.",
        f"The methods were {'; '.join(_method(name, title) for name, title in study['titles'].items())}.",
        f"The library was built with {_changes(study['library_settings'])}, and the methods ran with "
        f"{_changes(study['settings'])}.",
        f"For each patient, {tuned} was tuned on the others." if tuned else "",
        "Each CT was registered deformably to the same patient's MR, and compared with the pseudo-CTs within the body "
        f"that both showed, on a grid no finer than {settings.preprocess.spacing_mm:g} mm.",
        f"Bone was defined as at least {settings.bone.threshold_hu:g} HU, and cortical bone as above "
        f"{settings.bone.cortical_hu:g} HU.",
        f"CT numbers at {settings.attenuation.kvp} kVp were converted to attenuation at 511 keV by a bilinear curve "
        "(Carney et al. 2006).",
        f"The effect on PET: {simulation_note(Simulation(**study['settings']['simulation']))}" if has_pet else "",
        "Results are given as mean ± SD over the patients, with 95 % confidence intervals from Student's t.",
        "Methods were compared by two-sided paired t-tests and Wilcoxon signed-rank tests, with Holm's adjustment over "
        "all pairs of methods for each measure." * bool(study["tests"]),
    )
    return " ".join(filter(None, sentences))


def references(study: Study) -> list[str]:
    paragraph = methods_paragraph(study)
    return [text for name, text in _REFERENCES.items() if name in paragraph]


def _changes(sections: Mapping[str, Mapping[str, Any]]) -> str:
    own, usual = Settings().changed(sections).as_dict(), Settings().as_dict()
    changed = [
        f"{section}.{name} = {value}"
        for section, values in own.items()
        for name, value in values.items()
        if value != usual[section][name]
    ]
    return "the default settings" + f", except {', '.join(changed)}" * bool(changed)


def _method(name: str, title: str) -> str:
    source = next((f"; {cited}" for cited, names in _SOURCES.items() if name in names), "")
    return f"{name} ({title}{source})"
