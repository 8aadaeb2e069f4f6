"""Align a patient's CT to their MR, and write it on the MR's grid."""

import argparse
from pathlib import Path

from sapct.cli.options import add_progress, add_same_patient, add_settings
from sapct.cli.suv import announce_export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "the in-phase or T1-weighted MR (a file, a DICOM folder, or one for each station)"
    parser.add_argument("--mr", type=Path, required=True, action="extend", nargs="+", metavar="IMAGE", help=text)
    parser.add_argument("--ct", type=Path, required=True, metavar="IMAGE", help="the same patient's CT")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the aligned CT's file")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    add_same_patient(parser)
    add_progress(parser)
    add_settings(parser)


def main(args: argparse.Namespace) -> None:
    from sapct.evaluation.reference import align
    from sapct.files.images import read_ct, write_image
    from sapct.files.sources import source_files
    from sapct.pipeline.patient import Patient
    from sapct.storage.destinations import check_output_file

    check_output_file(args.out, source_files([*args.mr, args.ct]), args.overwrite)
    mr = Patient.read(args.mr, same_patient=args.same_patient).mr
    aligned, findings = align(mr, read_ct(args.ct), settings=args.settings, same_patient=args.same_patient)
    write_image(aligned.rounded(), args.out)
    announce_export(findings, args)
