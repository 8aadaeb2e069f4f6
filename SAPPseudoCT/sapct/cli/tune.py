"""Tune the selection window and the kernel widths on a library, by leave-one-out."""

import argparse
from pathlib import Path

from sapct.cli.compare import add_leave_one_out, add_sweeps
from sapct.cli.options import add_progress, add_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY", help="the atlas library")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the settings file to write; the plots go to FILE.html"
    )
    add_sweeps(parser, "--sweep", "the settings to tune, in this order")
    parser.add_argument("--exclude", action="extend", nargs="+", default=[], metavar="ID", help="patients not to use")
    add_leave_one_out(parser)
    parser.add_argument(
        "--stages", type=Path, metavar="DIR", help="where stage results are kept (default: FILE.stages)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE and FILE.html")
    add_progress(parser)
    add_settings(parser, engine=True)


def main(args: argparse.Namespace) -> None:
    from sapct.study.tuning.command import report_path, tune

    record = tune(
        args.library,
        args.out,
        sweeps=dict(args.sweeps or ()),
        cases=args.cases,
        exclude=args.exclude,
        settings=args.settings,
        stages=args.stages,
        scheduler=args.scheduler,
        overwrite=args.overwrite,
        progress=args.console.progress,
    )
    for finding in record["findings"]:
        args.console.finding(**finding)
    lines = [f"{sweep['setting']}: {sweep['start']:g} -> {sweep['chosen']:g}" for sweep in record["sweeps"]]
    settings, report = args.out.absolute(), report_path(args.out.absolute())
    message = "\n".join([*lines, f"Settings: {settings}", f"Report: {report}"])
    args.console.done(message, settings=str(settings), report=str(report), sweeps=record["sweeps"])
