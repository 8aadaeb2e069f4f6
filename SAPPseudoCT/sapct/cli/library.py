"""Build, change, list or share an atlas library."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from sapct.cli.options import add_progress, add_same_patient, add_settings
from sapct.errors import InputError
from sapct.files.cases.case import CaseFiles
from sapct.files.cases.folders import find_cases
from sapct.library.manifest import ATLASES, OPTIONAL_IMAGES, OVERLAY, Manifest, read_manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    build = actions.add_parser("build", help="make a library of a folder of cases")
    build.add_argument("cases", type=Path, metavar="CASES", help="a folder of patients' folders, or a CSV list")
    add = actions.add_parser("add", help="add patients")
    remove = actions.add_parser("remove", help="take atlases out")
    train = actions.add_parser("train", help="train the network, from its last weights if atlases were added")
    train.add_argument("--effort", type=float, help="its length, relative to the default (default: as for the build)")
    info = actions.add_parser("info", help="list the atlases")
    share = actions.add_parser("share", help="copy the library without the cases' names")
    for action, function in (
        (build, _build),
        (add, _add),
        (remove, _remove),
        (train, _train),
        (info, _info),
        (share, _share),
    ):
        action.add_argument("library", type=Path, metavar="LIBRARY", help="the library's folder")
        action.set_defaults(action=function)
    add.add_argument("cases", type=Path, nargs="+", metavar="CASE", help="a patient's folder, or cases as for build")
    remove.add_argument("ids", nargs="+", metavar="ID", help="as `library info` shows it")
    info.add_argument("--json", action="store_true", help="print the manifest")
    share.add_argument("out", type=Path, metavar="OUT", help="a new folder")
    for action, default in ((build, "unknown"), (add, "as for the build")):
        text = f"the tube voltage of CTs whose header gives none (default: {default})"
        action.add_argument("--kvp", type=int, help=text)
        add_same_patient(action)
    add_settings(build)
    for action in (build, add, remove, train):
        add_progress(action)


def main(args: argparse.Namespace) -> None:
    args.action(args)


def _build(args: argparse.Namespace) -> None:
    from sapct.pipeline.building import build_library

    cases = find_cases(args.cases)
    options = {"kvp": args.kvp, "same_patient": args.same_patient, "progress": args.console.progress}
    library = build_library(cases, args.library, settings=args.settings, **options)
    _announce(args, library.manifest, cases)


def _add(args: argparse.Namespace) -> None:
    from sapct.pipeline.building import add_atlases

    cases = [case for path in args.cases for case in find_cases(path)]
    options = {"kvp": args.kvp, "same_patient": args.same_patient, "progress": args.console.progress}
    manifest = add_atlases(args.library, cases, **options).manifest
    if all(case.id in manifest.left_out for case in cases):
        raise InputError(f"{args.cases[0]} was left out: {manifest.left_out[cases[0].id]}")
    _announce(args, manifest, cases, " `sapct library train` trains the network on those that it has not seen.")


def _remove(args: argparse.Namespace) -> None:
    from sapct.pipeline.building import remove_atlases

    _announce(args, remove_atlases(args.library, args.ids, progress=args.console.progress).manifest, [])


def _train(args: argparse.Namespace) -> None:
    from sapct.pipeline.building import train_library

    _announce(args, train_library(args.library, effort=args.effort, progress=args.console.progress).manifest, [])


def _share(args: argparse.Namespace) -> None:
    from sapct.library.sharing import share_library

    share_library(args.library, args.out)
    args.console.done(f"{args.out} has the atlases under their aliases. The images themselves may show a face.")


def _announce(args: argparse.Namespace, manifest: Manifest, cases: Sequence[CaseFiles], advice: str = "") -> None:
    for case in cases:
        if case.id in manifest.left_out:
            args.console.finding("pair-left-out", f"{case.id} was left out: {manifest.left_out[case.id]}.")
    count = len(manifest.atlases)
    alone = sum(entry.ct_only for entry in manifest.atlases)
    kinds = f", {alone} from a CT alone" if alone else ""
    args.console.done(
        f"{args.library} has {count} {'atlas' if count == 1 else 'atlases'}{kinds}.{advice}", atlases=count
    )


def _info(args: argparse.Namespace) -> None:
    manifest = read_manifest(args.library)
    if args.json:
        print(json.dumps(manifest.as_dict(), indent=2))
        return
    rows = [("id", "alias", "alignment", "kVp", "lungs", "also has", "overlay")]
    for entry in manifest.atlases:
        lungs = f"{entry.lung_volume_ml:.0f} ml{', cut' * entry.lungs_cut}" if entry.lung_volume_ml else "none"
        extras = " ".join(name for name in entry.images if name in OPTIONAL_IMAGES)
        kvp, overlay = f"{entry.kvp:g}" if entry.kvp else "unknown", f"{ATLASES}/{entry.folder}/{OVERLAY}"
        rows.append((entry.id, entry.alias, entry.alignment, kvp, lungs, extras, overlay))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    for name, reason in manifest.left_out.items():
        print(f"{name} was left out: {reason}.")
