"""How time and memory grow with the voxels and with the atlases."""

import os
import shutil
from dataclasses import replace
from itertools import cycle

from clock import command

from sapct.library.manifest import ATLASES, Manifest, write_manifest
from sapct.library.storage import Library

TENTH_MM = (4.31, 4.31, 6.46)  # a tenth of the voxels of the whole body's working grid


def library_of(work, source, count):
    """The same atlases over and over. Their names differ, so no stored stage serves two."""
    folder = work.folder / f"{source.folder.parent.name}-{count}-atlases"
    if not (folder / "models").exists():
        entries = [
            replace(one, id=f"{n:03}", folder=f"{n:08x}" * 2) for n, one in zip(range(count), cycle(source.entries()))
        ]
        for entry, original in zip(entries, cycle(source.entries())):
            shutil.copytree(
                source.folder / ATLASES / original.folder, folder / ATLASES / entry.folder, copy_function=os.link
            )
        write_manifest(Manifest(source.manifest.settings, entries), folder)
        shutil.copytree(source.folder / "models", folder / "models")
    return folder


def main(work):
    whole, tenth = work.whole_body(), work.whole_body(TENTH_MM)
    source = Library(whole / "library")
    command(*work.run_words(tenth))  # compiles
    small, large = (command(*work.run_words(folder)) for folder in (tenth, whole))
    print(f"13 atlases, a tenth of the working voxels: {small}; all: {large}; {large.over(small)}", flush=True)
    few, many = (command(*work.run_words(whole, library_of(work, source, count))) for count in (5, 50))
    print(f"whole body, 5 atlases: {few}; 50 atlases: {many}; {many.over(few)}", flush=True)
