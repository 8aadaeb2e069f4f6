"""Turn a CT in HU into attenuation at 511 keV, in cm⁻¹."""

import argparse
from pathlib import Path

from sapct.files.limits import TO_CONVERT, check_memory
from sapct.storage.destinations import check_output_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ct", type=Path, metavar="CT", help="a CT or pseudo-CT")
    parser.add_argument("out", type=Path, metavar="OUT", help="the μ-map's file")
    parser.add_argument("--kvp", type=int, help="the CT's tube voltage (default: that in its header, else 120)")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")


def main(args: argparse.Namespace) -> None:
    from sapct.attenuation import hu_to_mu
    from sapct.files.images import read_ct, write_image
    from sapct.files.sources import source_files

    ct = read_ct(args.ct)
    check_output_file(args.out, source_files([args.ct]), args.overwrite)
    check_memory(TO_CONVERT * ct.array.size, args.ct)
    kvp = args.kvp or ct.kvp or args.settings.attenuation.kvp
    write_image(ct.like(hu_to_mu(ct.array, kvp)).marked(ct.rejected), args.out)
    if ct.kvp and ct.kvp != kvp:
        args.console.finding("tube-voltage", f"{kvp:g} kVp was used, as given, but {args.ct} is of {ct.kvp:g} kVp.")
    elif not (ct.kvp or args.kvp):
        args.console.finding("tube-voltage", f"{args.ct} does not give its tube voltage; {kvp:g} kVp was assumed.")
