"""Options that several subcommands share."""

import argparse
from pathlib import Path

from sapct.errors import InputError
from sapct.settings import PRESETS, Settings
from sapct.settings.text import assign, read_settings

BAD_INPUT, FAILED, INTERRUPTED = 2, 3, 130
"""The exit statuses."""


def add_settings(parser: argparse.ArgumentParser, *, engine: bool = False) -> None:
    group = parser.add_argument_group("settings", "Each of these overrides those above it. `sapct settings` lists all.")
    group.add_argument("--preset", choices=PRESETS, default="sap", help="which paper's values (default: sap)")
    group.add_argument("--settings", type=Path, dest="settings_file", metavar="FILE", help="a TOML file of settings")
    group.add_argument(
        "--set", action="append", default=[], dest="assignments", metavar="NAME=VALUE", help="one setting; repeatable"
    )
    if engine:
        add_shortcut(group, "--engine", "registration.engine")


def add_shortcut(parser: argparse._ActionsContainer, flag: str, name: str) -> None:
    """Add a command-line flag, such as `--kvp`, that overrides one setting."""
    spec = Settings().specs()[name]
    parser.add_argument(
        flag, type=type(spec.default), choices=spec.choices or None, help=f"{spec.help} (default: {spec.default})"
    )


def add_allow_rejected(parser: argparse.ArgumentParser) -> None:
    text = "use an image of a run whose verdict is fail, and mark the output as rejected"
    parser.add_argument("--allow-rejected", action="store_true", help=text)


def add_same_patient(parser: argparse.ArgumentParser) -> None:
    text = "the images are one person's, although their DICOM tags differ, as after pseudonymising each series apart"
    parser.add_argument("--same-patient", action="store_true", help=text)


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    text = "run on this Dask cluster, whose workers see the same folders"
    parser.add_argument("--scheduler", metavar="ADDRESS", help=text)


def add_progress(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--progress",
        choices=("auto", "bar", "json", "none"),
        default="auto",
        help="bars on standard error, or JSON lines on standard output (default: bars in a terminal)",
    )


def add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stages", type=Path, metavar="DIR", help="where stage results are kept (default: OUT/stages)")
    parser.add_argument("--overwrite", action="store_true", help="replace other results that are there")


def chosen_settings(args: argparse.Namespace) -> Settings:
    settings = Settings.preset(args.preset)
    if args.settings_file:
        settings = read_settings(args.settings_file, settings)
    for assignment in args.assignments:
        settings = assign(settings, assignment)
    shortcuts = {"registration.engine": args.engine, "attenuation.kvp": args.kvp, "simulation.tof_ps": args.tof}
    return settings.changed({name: value for name, value in shortcuts.items() if value is not None})


def by_name(pairs: list[str]) -> dict[str, Path]:
    files = {}
    for pair in pairs:
        name, _, path = pair.partition("=")
        if not path:
            raise InputError(f"{pair} needs a method's name before it, as in sap=image.nii.gz")
        if name in files:
            raise InputError(f"the name {name!r} is given twice; each method needs its own")
        files[name] = Path(path)
    return files
