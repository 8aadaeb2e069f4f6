"""A phantom cohort and its library, for trying everything without any data."""

from pathlib import Path

from sapct.files.cases.folders import find_case
from sapct.numerics.parallel import each
from sapct.phantom.patient import make_patient, write_case
from sapct.pipeline.building import build_library
from sapct.progress import Progress, silent
from sapct.settings import Settings
from sapct.storage.atomic import replacing
from sapct.storage.destinations import check_outside_library

ATLASES = 5
_EFFORT = 0.05  # phantoms are simple
SPACING_MM = (4.0, 4.0, 5.0)


def make_demo(out: Path, progress: Progress = silent, spacing: tuple[float, float, float] = SPACING_MM) -> None:
    """Write `out/patient`, who has a lung lesion, the other patients in `out/cases`, and `out/library` of those."""
    check_outside_library(out)
    folders = [out / "patient", *(out / "cases" / f"phantom-{seed}" for seed in range(1, ATLASES + 1))]

    def make(seed: int) -> None:
        if not folders[seed].exists():
            folders[seed].parent.mkdir(parents=True, exist_ok=True)
            with replacing(folders[seed]) as temporary:
                write_case(make_patient(seed, spacing, lesion=seed == 0), temporary)

    progress("phantoms", 0, len(folders))
    for done, _ in enumerate(each(make, range(len(folders))), 1):
        progress("phantoms", done, len(folders))
    settings = Settings().changed({"learning.effort": _EFFORT})
    build_library([find_case(folder) for folder in folders[1:]], out / "library", settings=settings, progress=progress)
