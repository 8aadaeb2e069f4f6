"""Pseudo-CT and attenuation maps for PET/MR from a site's own MR/CT pairs.

Names are imported when they are first used, so `import sapct` needs only the standard library.

The examples in the docstrings assume `import sapct` and `import numpy as np`, in a folder that holds:

- `cases/`: the MR/CT pairs `phantom-1` to `phantom-3`; `library/`, built from them with `settings.toml`;
- `patient/`: another patient's `mr.nii.gz`, `ct.nii.gz` and `pet.nii.gz`;
- `pet_dicom/`: a DICOM PET series.
"""

import importlib
from typing import Any

from sapct.version import __version__

_HOMES = {
    "errors": ("InputError",),
    "settings": ("Settings",),
    "settings.text": ("read_settings",),
    "image": ("Grid", "Image"),
    "files.images": ("read_ct", "read_image", "read_mask", "read_mr", "read_suv", "write_image"),
    "files.mumap": ("read_mumap",),
    "files.cases.case": ("CaseFiles",),
    "files.cases.folders": ("find_case", "find_cases"),
    "library.storage": ("Library",),
    "library.sharing": ("share_library",),
    "attenuation": ("hu_to_mu",),
    "evaluation.scores": ("evaluate",),
    "evaluation.reference": ("align",),
    "pipeline.building": ("add_atlases", "build_library", "remove_atlases", "train_library"),
    "pipeline.patient": ("Patient",),
    "pipeline.run": ("run",),
    "study.batch": ("batch",),
    "study.validation": ("validate",),
    "study.comparison": ("compare",),
    "study.tuning.command": ("tune",),
    "export.commands": ("export_ct", "export_mumap", "export_suv"),
    "export.corrected_pet": ("correct_pet",),
    "pet.bias.commands": ("measure_pet_bias", "simulate_pet_bias"),
    "pet.bias.folder": ("pool_pet_bias",),
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = ["__version__", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
