"""Give the PET that a better μ-map would have made, from the reconstructed PET and the μ-map it was made with."""

import argparse
from pathlib import Path

from sapct.cli.options import add_allow_rejected, add_progress, add_same_patient, add_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pet", type=Path, required=True, help="the scanner's attenuation-corrected PET")
    parser.add_argument("--mumap", type=Path, required=True, help="the better μ-map, in cm⁻¹")
    text = "the μ-map that the PET was made with: DICOM, Interfile or an image (default: the run's, by method dixon)"
    parser.add_argument("--old-mumap", type=Path, metavar="MUMAP", help=text)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="an image file, or a folder for DICOM")
    text = "the timing resolution (FWHM) of the reconstruction, or 0 for none (default: by the DICOM tags)"
    parser.add_argument("--tof", type=float, metavar="PICOSECONDS", help=text)
    parser.add_argument("--vois", type=Path, metavar="IMAGE", help="a label map, .seg.nrrd, DICOM SEG or RTSTRUCT")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    add_same_patient(parser)
    add_allow_rejected(parser)
    add_progress(parser)
    add_settings(parser)


def main(args: argparse.Namespace) -> None:
    from sapct.export.corrected_pet import correct_pet

    names = "old_mumap", "tof", "vois", "same_patient", "allow_rejected", "settings", "overwrite"
    options = {name: getattr(args, name) for name in names}
    record = correct_pet(args.pet, args.mumap, args.out, **options, progress=args.console.progress)
    for finding in record["findings"]:
        args.console.finding(**finding)
    tissues = [row for row in record["rows"] if row["kind"] == "tissue" and row["change_percent"] is not None]
    changes = ", ".join(f"{row['region'].replace('_', ' ')} {row['change_percent']:+z.1f} %" for row in tissues)
    timing = f"{tof:g} ps" if (tof := record["simulation"]["tof_ps"]) else "none"
    lines = f"Mean uptake: {changes}", f"Time of flight: {timing}. Unit: {record['unit']}", f"Wrote {args.out}"
    args.console.done("\n".join(lines), path=str(args.out.absolute()))
