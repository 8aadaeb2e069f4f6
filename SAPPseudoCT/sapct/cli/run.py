"""Make a pseudo-CT and a μ-map from a patient's MR."""

import argparse
from pathlib import Path
from typing import Any

from sapct.channels import CHANNELS, MASKS, OF_A_PATIENT
from sapct.cli.console import Console
from sapct.cli.options import FAILED, add_progress, add_results, add_same_patient, add_settings
from sapct.files.origin import has_failed, image_folder
from sapct.quality.verdict import summary
from sapct.synthesis.methods import DEFAULT_METHOD, METHODS

_CORRECTIONS = {
    "lung_seeds": ("FILE", "points in the lungs, as Slicer's .mrk.json, .fcsv or .csv (default: find the lungs)"),
    **{role: ("IMAGE", text) for role, text in MASKS.items()},
    "corrections": (
        "IMAGE",
        "a label map: 1 bone, 2 lung, 3 soft tissue, 4 fat, 5 gas, 6 no bone, 7 no lung, 10000 + HU",
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for channel in map(CHANNELS.__getitem__, OF_A_PATIENT):
        stations: dict[str, Any] = {"action": "extend", "nargs": "+"} if channel.is_mr else {}
        text = channel.help + " (a file, a DICOM folder, or one for each station)" * channel.is_mr
        parser.add_argument(f"--{channel.name.replace('_', '-')}", type=Path, metavar="IMAGE", help=text, **stations)
    parser.add_argument("--library", type=Path, help="the atlas library, for the methods that need one")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    for role, (metavar, text) in _CORRECTIONS.items():
        parser.add_argument(f"--{role.replace('_', '-')}", type=Path, metavar=metavar, help=text)
    parser.add_argument("--exclude", action="extend", nargs="+", default=[], metavar="ID", help="atlases not to use")
    parser.add_argument(
        "--method", choices=METHODS, help=f"(default: {DEFAULT_METHOD}; dixon with --earlier-ct and no library)"
    )
    parser.add_argument("--label", metavar="TEXT", help="what the report calls the patient (default: ID and date)")
    add_same_patient(parser)
    add_results(parser)
    add_progress(parser)
    add_settings(parser, engine=True)


def main(args: argparse.Namespace) -> int:
    from sapct.pipeline.patient import Patient
    from sapct.pipeline.run import run

    record = run(
        Patient.read(**{name: getattr(args, name) for name in (*OF_A_PATIENT, *_CORRECTIONS, "same_patient")}),
        args.library,
        args.out,
        method=args.method,
        settings=args.settings,
        exclude=args.exclude,
        label=args.label,
        stages=args.stages,
        overwrite=args.overwrite,
        progress=args.console.progress,
    )
    return announce(record, args.out, args.console)


def announce(record: dict[str, Any], out: Path, console: Console) -> int:
    """Print a run's findings and verdict, and return its exit status."""
    from sapct.pipeline.result import REPORT

    for finding in record["findings"]:
        console.finding(**finding)
    report, verdict = (out / REPORT).absolute(), record["verdict"]
    failed = has_failed(record)
    where = f". Do not use the images; they are in {image_folder(report.parent, record)}" if failed else ""
    console.verdict(summary(verdict) + where, verdict)
    console.done(f"Report: {report}", report=str(report))
    return FAILED if failed else 0
