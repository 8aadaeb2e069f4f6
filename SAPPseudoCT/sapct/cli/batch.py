"""Make the pseudo-CTs of many patients, and list them by verdict."""

import argparse
from pathlib import Path

from sapct.cli.options import (
    BAD_INPUT,
    FAILED,
    add_progress,
    add_results,
    add_same_patient,
    add_scheduler,
    add_settings,
)
from sapct.synthesis.methods import DEFAULT_METHOD, METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("patients", type=Path, metavar="PATIENTS", help="a folder of patients, or a CSV list")
    parser.add_argument("--library", type=Path, help="the atlas library, for the methods that need one")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument("--method", choices=METHODS, help=f"(default: {DEFAULT_METHOD})")
    parser.add_argument("--exclude", action="extend", nargs="+", default=[], metavar="ID", help="atlases not to use")
    add_scheduler(parser)
    add_same_patient(parser)
    add_results(parser)
    add_progress(parser)
    add_settings(parser, engine=True)


def main(args: argparse.Namespace) -> int:
    from sapct.study.batch import ERROR, INDEX, batch

    names = "method", "settings", "exclude", "same_patient", "stages", "scheduler", "overwrite"
    options = {name: getattr(args, name) for name in names}
    record = batch(args.patients, args.library, args.out, **options, progress=args.console.progress)
    for row in record["patients"]:
        why = f": {row['reasons'][0]}" if row["reasons"] else ""
        args.console.patient(f"{row['verdict'].upper():5} {row['id']}{why}", row)
    index, counts = (args.out / INDEX).absolute(), record["counts"]
    args.console.done(f"Patients: {index}", report=str(index), counts=counts)
    return FAILED if counts["fail"] else BAD_INPUT if counts[ERROR] else 0
