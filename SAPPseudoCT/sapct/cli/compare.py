"""Compare methods on a library, holding out each patient in turn."""

import argparse
from pathlib import Path
from typing import Any

from sapct.cli.options import add_progress, add_results, add_scheduler, add_settings
from sapct.study.tuning.sweeps import SWEEPS
from sapct.synthesis.methods import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY", help="the atlas library")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument(
        "--methods", action="extend", nargs="+", metavar="NAME", help=f"of {', '.join(METHODS)} (default: all)"
    )
    curve = parser.add_mutually_exclusive_group()
    curve.add_argument(
        "--curve", nargs="+", metavar="NAME", help="methods to plot against the number of atlases (default: gla mv)"
    )
    curve.add_argument("--no-curve", action="store_const", const=(), dest="curve", help="leave that plot out")
    text = "each patient's lesions, for their SUV error: DIR/ID.nii.gz or the like, or DIR/ID/lesions"
    parser.add_argument("--vois", type=Path, metavar="DIR", help=text)
    add_sweeps(parser, "--tune", "tune for each patient on the others alone, which is slow")
    add_leave_one_out(parser)
    add_results(parser)
    add_progress(parser)
    add_settings(parser, engine=True)


def add_leave_one_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cases", action="extend", nargs="+", metavar="ID", help="hold out only these patients (default: everyone)"
    )
    add_scheduler(parser)


def add_sweeps(parser: argparse.ArgumentParser, flag: str, purpose: str) -> None:
    def sweep(text: str) -> tuple[str, list[float]]:
        name, _, values = text.partition("=")
        return name, [float(value) for value in values.split(",") if values]

    text = f"{purpose}; NAME=1,2,4 gives the values to try. Without a name: {', '.join(SWEEPS)}"
    parser.add_argument(flag, action="extend", nargs="*", type=sweep, dest="sweeps", metavar="NAME", help=text)


def main(args: argparse.Namespace) -> None:
    from sapct.study.comparison import compare

    study = compare(
        args.library,
        args.out,
        methods=args.methods or METHODS,
        cases=args.cases,
        curve=args.curve,
        tune=None if args.sweeps is None else dict(args.sweeps),
        vois=args.vois,
        settings=args.settings,
        stages=args.stages,
        scheduler=args.scheduler,
        overwrite=args.overwrite,
        progress=args.console.progress,
    )
    announce_study(study, args)


def announce_study(study: dict[str, Any], args: argparse.Namespace) -> None:
    from sapct.study.output import RECORD, REPORT

    for finding in study["findings"]:
        args.console.finding(**finding)
    report, record = ((args.out / name).absolute() for name in (REPORT, RECORD))
    args.console.done(f"Report: {report}", report=str(report), study=str(record))
