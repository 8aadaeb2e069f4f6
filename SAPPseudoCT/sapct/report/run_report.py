"""The HTML report of a run: who, the verdict and the bone; a slice viewer; two pages to sign; then the details."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sapct.channels import CHANNELS, Content, holding
from sapct.findings import KINDS, PARTS
from sapct.image import Image
from sapct.quality.verdict import rank
from sapct.report import pictures, planes
from sapct.report.numbers import numbers
from sapct.report.page import render_page
from sapct.report.pictures import Outline, Window
from sapct.report.viewer import viewer_data, viewer_script

CT_WINDOW = (-1000.0, 1000.0)
MU_WINDOW = (0.0, 0.16)
UNCERTAINTY_WINDOW = (0.0, 300.0)
MR_UNIT = "arbitrary units"
MOST_CLOSE_UPS = 8


class Share(NamedTuple):
    name: str
    colour: str
    percent: float


def run_report(record: Mapping[str, Any], images: Mapping[str, Image]) -> str:
    """The HTML for the contents of `run.json` and the run's images, which share one grid along the patient's axes.

    `images` has mr, body, lungs, bone and asm (0 for no atlas, k for `record["atlases"][k - 1]`) and, unless the
    method yields only a bone mask, pseudo_ct and mumap. It may have uncertainty, sources and other MR sequences.
    """
    mr, asm = images["mr"], images["asm"]
    body, lungs, bone = (mr.like(images[name].array > 0) for name in ("body", "lungs", "bone"))
    window = pictures.mr_window(mr)
    # Bone is what these methods are judged by, and the middle of a limb can miss it.
    centre = planes.through(bone) if bone.array.any() else planes.middle(body)
    in_lungs = planes.through(lungs)
    outlines = [
        Outline("body", body, pictures.GREEN),
        Outline("lungs", lungs, pictures.BLUE),
        Outline("bone", bone, pictures.ORANGE),
    ]

    drawn = {"masks": pictures.grey_picture(mr, MR_UNIT, window, at=centre, outlines=outlines)}
    sequences = [
        (
            CHANNELS[name].title,
            pictures.grey_picture(images[name], MR_UNIT, pictures.mr_window(images[name]), at=centre),
        )
        for name in holding(Content.MR)
        if name in images
    ]
    if "pseudo_ct" in images:
        drawn["pseudo_ct"] = pictures.grey_picture(images["pseudo_ct"], "HU", CT_WINDOW, at=centre)
        drawn["mumap"] = pictures.grey_picture(images["mumap"], "cm⁻¹", MU_WINDOW, at=centre)
    if "uncertainty" in images:
        drawn["uncertainty"] = pictures.grey_picture(images["uncertainty"], "HU", UNCERTAINTY_WINDOW, at=centre)
    if asm.array.any():
        drawn["asm"] = pictures.label_picture(asm.like(asm.array * body.array), record["atlases"], at=centre)
    if "sources" in images:
        drawn["sources"] = pictures.label_picture(images["sources"], list(record["earlier_ct"]["sources"]), at=centre)
    if lungs.array.any():
        drawn["lungs"] = pictures.grey_picture(mr, MR_UNIT, window, at=in_lungs, outlines=outlines)
    if bone.array.any():
        drawn["projection"] = pictures.projection_picture(bone)

    script, script_hash = viewer_script()
    return render_page(
        "run.html",
        record=record,
        findings=list(_illustrated(sorted(record["findings"], key=lambda one: -rank(KINDS[one["kind"]])), mr, window)),
        numbers=list(numbers(images)),
        volumes=viewer_data(images, window, centre, record["settings"]["attenuation"]["kvp"]),
        views=planes.THREE_PLANES,
        script=script,
        script_hash=script_hash,
        kinds=KINDS,
        parts=PARTS,
        pictures=drawn,
        sequences=sequences,
        shares=_shares(asm, body, record["atlases"]),
        centre=centre,
        in_lungs=in_lungs,
        bone_ml=bone.array.sum() * bone.grid.voxel_ml,
    )


def _illustrated(
    findings: Sequence[Mapping[str, Any]], mr: Image, window: Window
) -> Iterator[tuple[Mapping[str, Any], bytes | None]]:
    low, high = planes.bounds(mr.grid).T
    remaining = MOST_CLOSE_UPS
    for finding in findings:
        at = finding["position"]
        if remaining and at and np.all((low <= at) & (at <= high)):
            remaining -= 1
            yield finding, pictures.close_up(mr, window, at)
        else:
            yield finding, None


def _shares(asm: Image, body: Image, atlases: Sequence[str]) -> list[Share]:
    """Each atlas's share of the body in the selection matrix, largest first, then the share without an atlas."""
    counts = np.bincount(asm.array[body.array].astype(int), minlength=len(atlases) + 1)
    percent = 100 * counts / max(int(counts.sum()), 1)
    shares = [Share(f"{k}: {name}", pictures.label_colour(k), percent[k]) for k, name in enumerate(atlases, 1)]
    shares.sort(key=lambda share: -share.percent)
    return [*shares, Share("no atlas", "black", percent[0])] if counts[0] else shares
