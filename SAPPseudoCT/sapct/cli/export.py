"""Write a pseudo-CT as DICOM, or a μ-map for a PET reconstruction."""

import argparse
from pathlib import Path

from sapct.cli.options import add_allow_rejected, add_progress, add_same_patient
from sapct.cli.suv import announce_export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(required=True, dest="kind", metavar="KIND")

    ct = kinds.add_parser("ct", help="a pseudo-CT as a DICOM CT series")
    ct.add_argument("pseudo_ct", type=Path, metavar="PSEUDO_CT", help="in HU")
    ct.add_argument("out", type=Path, metavar="OUT_DIR", help="a new or empty folder")
    ct.add_argument("--mr", type=Path, metavar="DICOM", help="the MR it was made from, for patient, study and frame")
    add_same_patient(ct)
    add_allow_rejected(ct)
    add_progress(ct)

    mu = kinds.add_parser("mumap", help="a μ-map as NIfTI, NRRD, MetaImage, STIR's Interfile or DICOM")
    mu.add_argument("mumap", type=Path, metavar="MUMAP", help="in cm⁻¹")
    mu.add_argument("out", type=Path, metavar="OUT", help="a file (.hv for Interfile) or, with --template, a folder")
    grid = mu.add_mutually_exclusive_group()
    grid.add_argument("--pet", type=Path, metavar="IMAGE", help="the PET whose grid to take (default: keep the grid)")
    grid.add_argument("--template", type=Path, metavar="DICOM", help="the scanner's own μ-map of this patient")
    mu.add_argument("--smooth", type=float, default=0.0, metavar="MM", help="a Gaussian's FWHM (default: none)")
    mu.add_argument(
        "--hardware", type=Path, action="append", default=[], metavar="MUMAP", help="a couch or coil to add; repeatable"
    )
    mu.add_argument("--overwrite", action="store_true", help="replace the file OUT if it exists")
    stir = mu.add_argument_group("Interfile")
    stir.add_argument(
        "--axis", type=float, nargs=2, metavar=("X", "Y"), help="the scanner's axis, LPS mm (default: the PET's middle)"
    )
    stir.add_argument("--position", choices=("HFS", "HFP", "FFS", "FFP"), help="(default: a DICOM PET's, else HFS)")
    add_same_patient(mu)
    add_allow_rejected(mu)
    add_progress(mu)


def main(args: argparse.Namespace) -> None:
    from sapct.export.commands import export_ct, export_mumap

    if args.kind == "ct":
        findings = export_ct(
            args.pseudo_ct, args.out, mr=args.mr, same_patient=args.same_patient, allow_rejected=args.allow_rejected
        )
    else:
        options = {name: getattr(args, name) for name in ("pet", "template", "hardware", "axis", "position")}
        options |= {"same_patient": args.same_patient, "allow_rejected": args.allow_rejected}
        findings = export_mumap(args.mumap, args.out, smooth_mm=args.smooth, overwrite=args.overwrite, **options)
    announce_export(findings, args)
