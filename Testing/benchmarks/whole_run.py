"""A whole body of the paper's size with 13 atlases, from files to files: the defaults against the paper's recipe."""

import json

from clock import command

from sapct.evaluation.overlap import overlap
from sapct.files.images import read_ct, read_mask
from sapct.storage.hashes import file_hash


def main(work):
    folder, result, demo = work.whole_body(), work.folder / "result", work.demo()
    for method in ("sap-plus",) if work.quick else ("sap-plus", "sap"):
        command(*work.run_words(demo), "--method", method)  # compiles

    def measured(title, *options, threads=None):
        cost = command(*work.run_words(folder), *options, threads=threads)
        bone = read_mask(result / "bone.nii.gz")
        truth = read_ct(folder / "patient" / "ct.nii.gz").resampled(bone.grid, -1000).array >= 140
        dice = overlap(truth & read_mask(result / "body.nii.gz").array, bone.array)["dice"]
        stages = json.loads((result / "run.json").read_text())["stages"]
        print(f"{title}: {cost}, bone Dice {dice:.3f}", flush=True)
        print("  " + ", ".join(f"{stage['name']} {stage['seconds']:.1f}" for stage in stages), flush=True)
        return cost, file_hash(result / "pseudo_ct.nii.gz")

    two, two_hash = measured("default, two threads", threads=2)
    one, one_hash = measured("default, one thread", threads=1)
    print(f"one thread over two: {one.over(two)}; {'the same' if one_hash == two_hash else 'ANOTHER'} pseudo-CT")
    if work.quick:
        return
    paper, _ = measured("elastix and sap, two threads", "--engine", "elastix", "--method", "sap", threads=2)
    print(f"the paper's recipe over the default: {paper.over(two)}")
