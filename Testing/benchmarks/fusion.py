"""From warped atlases to a result: the default method against ANTs' joint label fusion, on a crop around bone."""

from dataclasses import replace

import ants
import numpy as np
from clock import timed

from sapct.evaluation.overlap import overlap
from sapct.numerics.masks import middle
from sapct.preprocess.scan import Scan
from sapct.synthesis.methods import DEFAULT_METHOD, METHODS
from sapct.synthesis.methods.sap_plus.inference import opinion
from sapct.synthesis.methods.sap_plus.layers import target_layers

SIDE = 32
METHOD = METHODS[DEFAULT_METHOD]


def cropped(inputs, box):
    scan = Scan.of({name: image.cropped(box) for name, image in inputs.target.images.items() if name != "pet"})
    atlases = [
        replace(atlas, **{name: getattr(atlas, name)[box].copy() for name in ("mr", "ct", "votes", "lungs")})
        for atlas in inputs.atlases
    ]
    return replace(
        inputs, target=scan, atlases=atlases, alone=lambda: opinion(inputs.model, target_layers(scan), scan.mr.grid)
    )


def joint_fusion(inputs):
    """With ANTs' defaults: patches of radius 2, searched within 3."""

    def image(array):
        return ants.from_numpy(array.astype("f4"))

    found = ants.joint_label_fusion(
        image(inputs.target.mr.array),
        image(inputs.target.body.array),
        [image(atlas.mr) for atlas in inputs.atlases],
        label_list=[image(1 + (atlas.ct >= 140)) for atlas in inputs.atlases],
    )
    return found["segmentation"].numpy() == 2


def main(work):
    for library in work.libraries():
        fold = work.held_out(library)
        prediction, truth = fold.prediction(), fold.patient
        bone = (truth.ct.array >= 140) & truth.covered.array
        starts = np.maximum(np.rint(truth.ct.grid.index(middle(bone, truth.ct.grid))).astype(int) - SIDE // 2, 0)
        box = tuple(slice(start, start + SIDE) for start in starts)
        inputs = prediction.inputs(METHOD)
        METHOD.estimate(cropped(inputs, box))
        ours, our_cost = timed(METHOD.estimate, cropped(inputs, box))
        theirs, their_cost = timed(joint_fusion, cropped(inputs, box))
        our_dice, their_dice = (overlap(bone[box], mask)["dice"] for mask in (ours.bone(140), theirs))
        print(
            f"{library.folder.name}: {METHOD.name} {our_cost}, Dice {our_dice:.3f}; ANTs {their_cost}, "
            f"Dice {their_dice:.3f}; {their_cost.over(our_cost)}",
            flush=True,
        )
