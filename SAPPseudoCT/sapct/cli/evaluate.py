"""Score a pseudo-CT or a bone mask against the patient's real CT."""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sapct.cli.options import add_same_patient, add_settings
from sapct.errors import InputError

if TYPE_CHECKING:
    from sapct.evaluation.measures import Measures
    from sapct.evaluation.scores import Evaluation
    from sapct.image import Image

_DECIMALS = {"_per_cm": 4, "_hu": 1, "_ml": 1, "_percent": 1, "_mm": 2, "_db": 2}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reference", type=Path, required=True, metavar="CT", help="the real CT")
    parser.add_argument(
        "--candidate", type=Path, required=True, metavar="IMAGE", help="a pseudo-CT in HU, or a bone mask of 0 and 1"
    )
    parser.add_argument(
        "--mr", type=Path, help="the candidate's MR, to align the CT to if need be (default: the one that its run kept)"
    )
    parser.add_argument("--as-it-lies", action="store_true", help="score the CT without checking its alignment")
    parser.add_argument("--mask", type=Path, metavar="IMAGE", help="where to score (default: the body in the CT)")
    parser.add_argument("--lungs", type=Path, metavar="IMAGE", help="a lung mask (default: the lungs in the CT)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the distance-error and difference maps here")
    parser.add_argument("--overwrite", action="store_true", help="replace maps that were edited")
    add_same_patient(parser)
    add_settings(parser)


def main(args: argparse.Namespace) -> None:
    from sapct.evaluation.scores import evaluate
    from sapct.files.images import read_ct, read_mask, read_mr

    mask = read_mask(args.mask) if args.mask else None
    evaluation = evaluate(
        read_ct(args.reference),
        _read_candidate(args.candidate),
        mask,
        lungs=read_mask(args.lungs) if args.lungs else None,
        bone_hu=args.settings.bone.threshold_hu,
        cortical_hu=args.settings.bone.cortical_hu,
        kvp=args.settings.attenuation.stated_kvp,
        mr=read_mr(args.mr) if args.mr else None,
        align=not args.as_it_lies,
        same_patient=args.same_patient,
        settings=args.settings,
    )
    if not evaluation.scores["body"]["volume_ml"] and (mask is None or mask.array.any()):
        raise InputError(
            f"{args.reference} and {args.candidate} do not overlap within {args.mask or 'the body'}; "
            "they must be aligned in the same coordinates"
        )
    if args.out:
        _write_maps(evaluation, args)
    for finding in evaluation.findings:
        print(f"Note: {finding.message}", file=sys.stderr)
    print(json.dumps(evaluation.scores, indent=2) if args.json else _tables(evaluation.scores))


def _read_candidate(path: Path) -> Image:
    from sapct.files.images import read_ct, read_image

    try:
        return read_ct(path)
    except InputError:
        image = read_image(path)
        if not ((bone := image.array == 1) | (image.array == 0)).all():
            raise
        return replace(image, array=bone)


def _write_maps(evaluation: Evaluation, args: argparse.Namespace) -> None:
    from sapct.files.images import write_image
    from sapct.storage.results import results_folder

    maps = {"distance_error.nii.gz": evaluation.distance_error, "difference.nii.gz": evaluation.difference}
    inputs = args.reference, args.candidate, args.mask, args.lungs, args.mr
    # Any evaluation replaces an earlier one's maps, and they may lie beside the results of a run.
    with results_folder(args.out, min(maps), maps, "", args.overwrite, inputs, ".evaluated.json") as folder:
        for name, image in maps.items():
            if image is not None:
                write_image(image, folder / name)


def _tables(scores: dict[str, Measures]) -> str:
    """One table for each set of tissues that have the same measures."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for tissue, measures in scores.items():
        groups.setdefault(tuple(measures), []).append(tissue)
    tables = []
    for names, tissues in groups.items():
        rows = [("", tissues)] + [(name, [_cell(name, scores[t][name]) for t in tissues]) for name in names]
        tables.append("\n".join(f"{name:22}" + "".join(f"{cell:>13}" for cell in cells) for name, cells in rows))
    return "\n\n".join(tables)


def _cell(name: str, value: float | None) -> str:
    decimals = next((n for unit, n in _DECIMALS.items() if name.endswith(unit)), 3)
    return "undefined" if value is None else f"{value:z.{decimals}f}"
