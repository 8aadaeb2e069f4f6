"""Score a library, and other programs' pseudo-CTs or μ-maps, on patients who are not in it."""

import argparse
from pathlib import Path

from sapct.cli.compare import announce_study
from sapct.cli.options import add_progress, add_results, add_same_patient, add_scheduler, add_settings, by_name
from sapct.synthesis.methods import METHODS, VALIDATED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", type=Path, metavar="CASES", help="the test patients: a folder or a CSV list of pairs")
    parser.add_argument("--library", type=Path, required=True, help="the atlas library")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    text = f"of {', '.join(METHODS)} (default: {' '.join(VALIDATED)})"
    parser.add_argument("--methods", action="extend", nargs="+", metavar="NAME", help=text)
    text = "another program's pseudo-CT, or a scanner's μ-map; FILE is its name in each case's folder"
    parser.add_argument("--rival", action="extend", nargs="+", default=[], metavar="NAME=FILE", help=text)
    text = "test on N of the cases, and first build LIBRARY from the others"
    parser.add_argument("--hold-out", type=int, metavar="N", help=text)
    add_scheduler(parser)
    add_same_patient(parser)
    add_results(parser)
    add_progress(parser)
    add_settings(parser, engine=True)


def main(args: argparse.Namespace) -> None:
    from sapct.study.validation import validate

    names = "hold_out", "same_patient", "settings", "stages", "scheduler", "overwrite"
    options = {name: getattr(args, name) for name in names} | {"progress": args.console.progress}
    methods, rivals = args.methods or VALIDATED, by_name(args.rival)
    announce_study(validate(args.cases, args.library, args.out, methods=methods, rivals=rivals, **options), args)
