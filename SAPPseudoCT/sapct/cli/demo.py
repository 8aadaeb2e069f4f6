"""Make a phantom cohort, build a library of it, and run on one more patient."""

import argparse
from pathlib import Path

from sapct.cli.options import add_progress
from sapct.cli.run import announce


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT", help="the folder for the cases, the library and the result")
    add_progress(parser)


def main(args: argparse.Namespace) -> int:
    from sapct.files.cases.folders import find_case
    from sapct.pipeline.demo import make_demo
    from sapct.pipeline.patient import Patient
    from sapct.pipeline.run import run

    make_demo(args.out, args.console.progress)
    patient = Patient.read(**find_case(args.out / "patient").without_ct, same_patient=False)
    record = run(patient, args.out / "library", args.out / "result", progress=args.console.progress)
    return announce(record, args.out / "result", args.console)
