"""Show, limit or clear stored stages. Results are never touched."""

import argparse
from pathlib import Path

from sapct.errors import InputError
from sapct.storage.stage_folder import DEFAULT_LIMIT_GB, GB, limit_bytes, set_limit, stored, trim


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="a folder of stages, or of results with `stages` in it"
    )
    parser.add_argument("--clear", action="store_true", help="delete them all")
    parser.add_argument(
        "--limit",
        type=float,
        metavar="GB",
        help=f"beyond this size the least recently used are deleted (default: {DEFAULT_LIMIT_GB:g})",
    )


def main(args: argparse.Namespace) -> None:
    folder = args.folder / "stages" if (args.folder / "stages").is_dir() else args.folder
    if args.limit is not None:
        if not args.limit >= 0:
            raise InputError(f"--limit must be 0 or more gigabytes, not {args.limit:g}")
        set_limit(folder, args.limit)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if args.clear:
        trim(folder, 0)
    sizes = [one.size for one in stored(folder)]
    print(f"{folder} holds {len(sizes)} stages: {sum(sizes) / GB:.2f} GB of at most {limit_bytes(folder) / GB:g}.")
