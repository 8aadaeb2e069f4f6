"""Print every kind of finding, and what it means."""

import argparse

from sapct.findings import reference_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no arguments."""


def main(args: argparse.Namespace) -> None:
    print(reference_page(), end="")
