"""Kills, full disks and rivals. `SAPCT_KILLS=50` kills each command that many times."""

import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import threading
import time

import pytest

from sapct.cli import main
from sapct.library.storage import Library
from sapct.storage.hashes import file_hash
from sapct.storage.locks import writing_to

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")

KILLS = int(os.environ.get("SAPCT_KILLS", 2))
CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")


def command(name, small, out):
    if name == "add" and not out.exists():
        shutil.copytree(small.library, out)
    words = {
        "build": ["library", "build", small.cases, out, "--settings", small.settings],
        "add": ["library", "add", out, small.patient],
        "run": ["run", "--mr", small.patient / "mr.nii.gz", "--library", small.library, "--out", out],
        "compare": ["compare", small.library, "--out", out, "--methods", "sap-plus", "mv", "--no-curve"],
    }[name]
    return [*map(str, words), *(["--settings", str(small.settings)] if name in ("run", "compare") else [])]


def in_a_child(words, prepare):
    """The exit status. A fork has everything imported and compiled already."""

    def work():
        prepare()
        sys.exit(main(words))

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(300)
    return child.exitcode


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def on_changes(folder, act):
    """Call `act` with the count so far, just before each change to the folder. It cannot be undone."""
    count = iter(range(10**9))
    sys.addaudithook(lambda event, what: event in CHANGES and str(folder) in str(what[0]) and act(next(count)))


def contents(folder):
    """Everything that a user keeps. Records and reports hold times, so only their results are compared."""
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    kept = {name: file_hash(path) for name, path in files.items() if name.endswith((".nii.gz", ".png"))}
    if "manifest.json" in files:
        kept["manifest"] = files["manifest.json"].read_text()
    if "study.json" in files:
        kept["summary"] = json.loads(files["study.json"].read_text())["summary"]
    return kept | {"names": sorted(name for name in files if not name.startswith(("stages", ".lock")))}


def assert_opens_whole(folder):
    if (folder / "manifest.json").exists():
        library = Library(folder)
        assert all(library.patient(entry).covered.array.any() for entry in library.entries())


@pytest.fixture(scope="module", params=["build", "add", "run", "compare"])
def undisturbed(request, small, tmp_path_factory):
    """The command's name, what it leaves, how long it takes, and about how many changes it makes."""
    out = tmp_path_factory.mktemp(request.param) / "out"
    words = command(request.param, small, out)
    start = time.perf_counter()
    assert main(words) == 0
    return request.param, contents(out), time.perf_counter() - start, 2 * len(list(out.rglob("*")))


def test_a_killed_command_resumes_to_the_same_result(undisturbed, small, tmp_path):
    """Half of the kills come at any time. The others come at a change to the folder, where they can do most harm."""
    (name, expected, seconds, changes), chance, kills, out = undisturbed, random.Random(0), 0, tmp_path / "out"
    reach = 1.0
    while kills < KILLS:
        delay, fatal = reach * chance.uniform(0, seconds), int(reach * chance.uniform(0, changes))

        def prepare(delay=delay, fatal=fatal, timed=kills % 2):
            timer = threading.Timer(delay, die)
            timer.daemon = True
            return timer.start() if timed else on_changes(out, lambda count: count == fatal and die())

        status = in_a_child(command(name, small, out), prepare)
        assert status in (0, -signal.SIGKILL)
        assert_opens_whole(out)
        kills += status != 0
        reach = 1.0 if status else reach / 4  # a command that got to its end is killed sooner next time
        if status == 0:
            assert contents(out) == expected
            shutil.rmtree(out)
    assert main(command(name, small, out)) == 0
    assert contents(out) == expected


def test_a_full_disk_is_named_and_the_command_resumes(undisturbed, small, tmp_path, capfd):
    (name, expected, *_), out = undisturbed, tmp_path / "out"
    words = command(name, small, out)
    capfd.readouterr()
    assert in_a_child(words, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))) == 2
    message = capfd.readouterr().err
    assert f"sapct: {out}" in message
    assert "cannot be written" in message
    assert_opens_whole(out)
    assert not (out / "pseudo_ct.nii.gz").exists()
    assert main(words) == 0
    assert contents(out) == expected


def test_a_second_writer_is_refused(undisturbed, small, tmp_path, capfd):
    words = command(undisturbed[0], small, tmp_path / "out")
    with writing_to(tmp_path / "out"):
        assert main(words) == 2
    assert "is being written by another process" in capfd.readouterr().err


def test_two_runs_at_once_can_share_their_stages(small, tmp_path):
    runs = [[*command("run", small, tmp_path / name), "--stages", str(tmp_path / "stages")] for name in "ab"]
    children = [multiprocessing.get_context("fork").Process(target=main, args=(words,)) for words in runs]
    for step in ("start", "join"):
        for child in children:
            getattr(child, step)()
    assert "pseudo_ct.nii.gz" in contents(tmp_path / "a")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_damaged_stages_are_made_again(small, tmp_path):
    words, chance = command("run", small, tmp_path), random.Random(0)
    assert main(words) == 0
    expected = contents(tmp_path)
    for number, path in enumerate(sorted((tmp_path / "stages").glob("*.npz"))):
        data = path.read_bytes()
        middle = len(data) // 2
        path.write_bytes([b"", data[:middle], data[:middle] + chance.randbytes(64) + data[middle + 64 :]][number % 3])
    assert main(words) == 0
    assert contents(tmp_path) == expected
    assert not any(stage["reused"] for stage in json.loads((tmp_path / "run.json").read_text())["stages"])


def test_ctrl_c_stops_with_a_message_and_no_result(small, tmp_path, capfd):
    def prepare():
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts out deaf to it
        on_changes(tmp_path / "stages", lambda count: count == 5 and os.kill(os.getpid(), signal.SIGINT))

    assert in_a_child(command("run", small, tmp_path), prepare) == 130
    assert "interrupted" in capfd.readouterr().err
    assert contents(tmp_path) == {"names": []}
