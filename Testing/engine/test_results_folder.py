"""A results folder holds one run, and costs the user no file."""

from pathlib import Path

from sapct.storage.results import results_folder

NAMES = ("mumap.txt", "rejected/mumap.txt")


def write(out: Path, name: str, request: str = "first", overwrite: bool = False) -> None:
    with results_folder(out, "run.json", NAMES, request, overwrite) as folder:
        (folder / name).parent.mkdir(exist_ok=True)
        for file in (name, "run.json"):
            (folder / file).write_text(request)


def visible(out: Path) -> list[str]:
    return sorted(path.relative_to(out).as_posix() for path in out.rglob("[!.]*"))


def test_a_rerun_leaves_no_image_of_the_other_outcome(tmp_path: Path) -> None:
    write(tmp_path, "mumap.txt")
    write(tmp_path, "rejected/mumap.txt", "second", overwrite=True)
    write(tmp_path, "rejected/mumap.txt", "second")
    assert visible(tmp_path) == ["rejected", "rejected/mumap.txt", "run.json"]
    write(tmp_path, "mumap.txt", "third", overwrite=True)
    assert visible(tmp_path) == ["mumap.txt", "run.json"]
