"""What users wait for, against release 0.1.0 on the same inputs."""

import shutil

from clock import command
from scaling import library_of

from sapct.library.storage import Library


def costs(work, title, words, **variables):
    """Each cost by what it is of. `words` leave the training out of a build, or make it brief."""
    folder, demo = work.whole_body(), work.fresh("first-demo")
    patient, result, library = folder / "patient", work.folder / "result", work.fresh(f"library-{title}")

    def sapct(*given, **more):
        return command(*given, **variables, **more)

    yield "first demo", sapct("demo", demo, NUMBA_CACHE_DIR=str(work.fresh("compiled")))
    sapct(*work.run_words(demo))  # compiles
    yield "library build", sapct("library", "build", folder / "cases", library, *words)
    if title == "now":
        shutil.copytree(folder / "library" / "models", library / "models")
    yield "run, one atlas excluded", sapct(*work.run_words(folder, library), "--exclude", "phantom-1")
    yield "run", sapct(*work.run_words(folder, library))
    print(f"{title}: stored stages {sum(one.stat().st_size for one in result.glob('stages/*')) / 1e6:.0f} MB")
    ct, pet = patient / "ct.nii.gz", patient / "pet.nii.gz"
    yield "evaluate", sapct("evaluate", "--reference", ct, "--candidate", result / "pseudo_ct.nii.gz")
    simulation = ["--ct", ct, "--activity", pet, "--mumap", f"default={result / 'mumap.nii.gz'}"]
    yield "pet-bias simulate", sapct("pet-bias", "simulate", *simulation, "--out", work.fresh("bias"))
    yield "library add", sapct("library", "add", library, patient)


def main(work):
    now = dict(costs(work, "now", ["--set", "learning.effort=0"]))
    before = {}
    if work.release:
        before = dict(
            costs(work, "0.1.0", ["--set", "learning.steps=100"], PYTHONPATH=str(work.release / "SAPPseudoCT"))
        )
    for title, cost in now.items():
        print(f"{title}: {cost}" + (f"; 0.1.0: {before[title]}; {cost.over(before[title])}" if before else ""))
    folder = work.whole_body()
    many = command(*work.run_words(folder, library_of(work, Library(folder / "library"), 200)))
    print(f"run, 200 atlases: {many}; over 13: {many.over(now['run'])}")
