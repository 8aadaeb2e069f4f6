"""What the benchmarks work on. It is made when it is first needed."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sapct.files.cases.folders import find_case
from sapct.library.storage import Library
from sapct.phantom import make_patient, write_case
from sapct.pipeline.building import build_library
from sapct.pipeline.demo import make_demo
from sapct.settings import Settings
from sapct.storage.stage_cache import StageCache
from sapct.study.fold import folds

PAPER_MM, ATLAS_MM, ATLASES = (0.85, 0.85, 3.0), (2.0, 2.0, 3.0), 13
BRIEF = Settings().changed({"learning.effort": 0.05})  # a network is as quick however long it was trained


@dataclass
class Workload:
    folder: Path
    given: list[Path] | None
    targets: int
    quick: bool
    release: Path | None
    spacing: tuple[float, float, float]

    def libraries(self):
        return [Library(path) for path in self.given or [self.demo() / "library"]]

    def held_out(self, library):
        """The library's first patient, against the others."""
        entries = library.entries()
        return folds(library, entries, [entries[0].id], Settings(), StageCache(self.folder / "stages"))[0]

    def demo(self):
        make_demo(self.folder / "demo")
        return self.folder / "demo"

    def whole_body(self, spacing=None):
        """A folder with a `patient`, 13 `cases` and their `library`."""
        spacing = spacing or self.spacing
        folder = self.folder / "x".join(f"{mm:g}" for mm in spacing)
        cases = [folder / "patient", *(folder / "cases" / f"phantom-{seed}" for seed in range(1, ATLASES + 1))]
        for seed, case in enumerate(cases):
            if not (case / "pet.nii.gz").exists():
                write_case(
                    make_patient(seed, tuple(np.maximum(spacing, ATLAS_MM if seed else 0)), lesion=seed == 0), case
                )
        if not (folder / "library" / "models" / "sap-plus.npz").exists():
            build_library([find_case(case) for case in cases[1:]], folder / "library", settings=BRIEF)
        return folder

    def fresh(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return self.folder / name

    def run_words(self, folder, library=None):
        """`sapct run` on all four Dixon channels and the PET, into an empty folder."""
        roles = ("mr", "water", "fat", "out_phase", "pet")
        images = [f"--{role.replace('_', '-')}={folder / 'patient' / role}.nii.gz" for role in roles]
        return ["run", *images, "--library", library or folder / "library", "--out", self.fresh("result")]
