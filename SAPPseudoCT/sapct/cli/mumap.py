"""Turn a CT in HU into attenuation at 511 keV, in cm⁻¹."""

import argparse
from pathlib import Path

from sapct.cli.options import add_shortcut
from sapct.files.limits import TO_CONVERT, check_memory
from sapct.storage.destinations import check_output_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ct", type=Path, metavar="CT", help="a CT or pseudo-CT")
    parser.add_argument("out", type=Path, metavar="OUT", help="the μ-map's file")
    add_shortcut(parser, "--kvp", "attenuation.kvp")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")


def main(args: argparse.Namespace) -> None:
    from sapct.attenuation import hu_to_mu
    from sapct.files.images import read_ct, write_image

    ct = read_ct(args.ct)
    check_output_file(args.out, [args.ct], args.overwrite)
    check_memory(TO_CONVERT * ct.array.size, args.ct)
    write_image(ct.like(hu_to_mu(ct.array, args.settings.attenuation.kvp)), args.out)
