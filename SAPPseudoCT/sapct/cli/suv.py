"""Turn a DICOM PET into body-weight SUV."""

import argparse
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from sapct.cli.options import add_progress
from sapct.findings import Finding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pet", type=Path, metavar="DICOM_DIR", help="the PET's folder, or one of its files")
    parser.add_argument("out", type=Path, metavar="OUT", help="the SUV image's file")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    add_progress(parser)


def main(args: argparse.Namespace) -> None:
    from sapct.export.commands import export_suv

    announce_export(export_suv(args.pet, args.out, overwrite=args.overwrite), args)


def announce_export(findings: Iterable[Finding], args: argparse.Namespace) -> None:
    for finding in findings:
        args.console.finding(**asdict(finding))
    args.console.done(f"Wrote {args.out}", path=str(args.out.absolute()))
