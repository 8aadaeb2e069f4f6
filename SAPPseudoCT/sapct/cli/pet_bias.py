"""Measure or simulate how μ-maps bias a PET, against the CT's."""

import argparse
from pathlib import Path

from sapct.cli.options import add_progress, add_same_patient, add_settings, add_shortcut, by_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    modes = parser.add_subparsers(required=True, dest="mode", metavar="MODE")

    measure = modes.add_parser("measure", help="from PETs that you reconstructed with each μ-map")
    measure.add_argument("--reference", type=Path, required=True, metavar="PET", help="the PET corrected with the CT")
    _add_named(measure, "--pet", "the PET corrected with a method's μ-map")

    simulate = modes.add_parser("simulate", help="from one PET, reconstructed here with each μ-map")
    simulate.add_argument("--activity", type=Path, required=True, metavar="PET", help="a corrected PET, in any unit")
    _add_named(simulate, "--mumap", "a method's μ-map, in cm⁻¹")
    _add_named(simulate, "--pseudo-ct", "a method's pseudo-CT, in HU")
    simulate.add_argument("--mr", type=Path, help="their MR, to align the CT to (default: the one that a run kept)")
    add_shortcut(simulate, "--tof", "simulation.tof_ps")

    for mode in (measure, simulate):
        mode.add_argument("--ct", type=Path, required=True, help="the real CT")
        mode.add_argument("--vois", type=Path, metavar="IMAGE", help="a label map, .seg.nrrd, DICOM SEG or RTSTRUCT")
        mode.add_argument("--mask", type=Path, metavar="IMAGE", help="where to score (default: the body in the CT)")
        mode.add_argument("--lungs", type=Path, metavar="IMAGE", help="a lung mask (default: the lungs in the CT)")
        mode.add_argument("--as-it-lies", action="store_true", help="use the CT without checking its alignment")
        add_same_patient(mode)
        add_settings(mode)

    pool = modes.add_parser("pool", help="the tables over several patients")
    pool.add_argument("results", type=Path, nargs="+", metavar="RESULTS", help="folders from `measure` or `simulate`")

    for mode in (measure, simulate, pool):
        mode.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
        mode.add_argument("--overwrite", action="store_true", help="replace other results that are there")
        add_progress(mode)


def main(args: argparse.Namespace) -> None:
    from sapct.pet.bias.commands import measure_pet_bias, simulate_pet_bias
    from sapct.pet.bias.folder import REPORT, pool_pet_bias

    if args.mode == "pool":
        record = pool_pet_bias(args.results, args.out, overwrite=args.overwrite)
    else:
        options = {name: getattr(args, name) for name in ("vois", "mask", "lungs", "settings", "overwrite")}
        options |= {"align": not args.as_it_lies, "same_patient": args.same_patient, "progress": args.console.progress}
        if args.mode == "measure":
            record = measure_pet_bias(args.ct, args.reference, by_name(args.pet), args.out, **options)
        else:
            options |= {"mumaps": by_name(args.mumap), "pseudo_cts": by_name(args.pseudo_ct), "mr": args.mr}
            record = simulate_pet_bias(args.ct, args.activity, args.out, **options)
    if record["note"]:
        args.console.finding("simulated", record["note"])
    for finding in record["findings"]:
        args.console.finding(**finding)
    report = (args.out / REPORT).absolute()
    args.console.done(f"Report: {report}", report=str(report))


def _add_named(parser: argparse.ArgumentParser, flag: str, text: str) -> None:
    parser.add_argument(flag, action="extend", nargs="+", default=[], metavar="NAME=IMAGE", help=text)
