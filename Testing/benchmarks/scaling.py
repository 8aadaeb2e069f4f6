"""How time and memory grow with the voxels and with the atlases."""

from dataclasses import replace

from clock import command

from sapct.library.manifest import Manifest, write_manifest
from sapct.library.storage import Library

TENTH_MM = (4.31, 4.31, 6.46)  # a tenth of the voxels of the whole body's working grid


def library_of(work, source, count):
    """The same atlases over and over, each a little brighter so that no stored stage serves two."""
    folder = work.folder / f"{source.folder.parent.name}-{count}-atlases"
    if not (folder / "models").exists():
        folder.mkdir(exist_ok=True)
        write_manifest(Manifest(source.manifest.settings), folder)
        library, entries = Library(folder), source.entries()
        for number in range(count):
            entry = entries[number % len(entries)]
            images = {name: source.image(entry, name) for name in ("mr", "ct", "covered", "body", "lungs")}
            images["mr"], images["ct"] = (
                images["mr"].like(images["mr"].array + number).rounded(),
                images["ct"].rounded(),
            )
            library.add(replace(entry, id=f"{number:03}", folder=f"{number:016x}", images=list(images)), images, b"")
        library.write_model("sap-plus", source.read_model("sap-plus"))
    return folder


def main(work):
    whole, tenth = work.whole_body(), work.whole_body(TENTH_MM)
    source = Library(whole / "library")
    command(*work.run_words(tenth))  # compiles
    small, large = (command(*work.run_words(folder)) for folder in (tenth, whole))
    print(f"13 atlases, a tenth of the working voxels: {small}; all: {large}; {large.over(small)}", flush=True)
    few, many = (command(*work.run_words(whole, library_of(work, source, count))) for count in (5, 50))
    print(f"whole body, 5 atlases: {few}; 50 atlases: {many}; {many.over(few)}", flush=True)
