"""A results folder holds one run, and costs the user no file."""

import errno
import json
import os
import socket
import subprocess
import sys

import pytest

from sapct.errors import InputError
from sapct.storage.atomic import WRITTEN
from sapct.storage.locks import writing_to
from sapct.storage.results import results_folder
from sapct.storage.stage_cache import StageCache

NAMES = ("mumap.txt", "rejected/mumap.txt")


def write(out, name="mumap.txt", request="first", overwrite=False, inputs=(), meanwhile=lambda: None):
    with results_folder(out, "run.json", NAMES, request, overwrite, inputs) as folder:
        meanwhile()
        (folder / name).parent.mkdir(exist_ok=True)
        for file in (name, "run.json"):
            (folder / file).write_text(request)


def visible(out):
    return sorted(path.relative_to(out).as_posix() for path in out.rglob("[!.]*"))


def test_a_rerun_leaves_no_image_of_the_other_outcome(tmp_path):
    write(tmp_path)
    write(tmp_path, "rejected/mumap.txt", "second", overwrite=True)
    write(tmp_path, "rejected/mumap.txt", "second")
    assert visible(tmp_path) == ["rejected", "rejected/mumap.txt", "run.json"]
    write(tmp_path, "mumap.txt", "third", overwrite=True)
    assert visible(tmp_path) == ["mumap.txt", "run.json"]


@pytest.mark.parametrize("after_a_run", [False, True])
def test_overwrite_spares_a_file_that_no_run_wrote(tmp_path, after_a_run):
    if after_a_run:
        write(tmp_path, "rejected/mumap.txt")
    (tmp_path / "mumap.txt").write_text("the scanner's")
    with pytest.raises(InputError, match=r"mumap\.txt is no result of an earlier run"):
        write(tmp_path, "rejected/mumap.txt", "second", overwrite=True)
    assert (tmp_path / "mumap.txt").read_text() == "the scanner's"


def test_a_file_saved_during_the_run_is_not_replaced(tmp_path):
    mine = tmp_path / "out" / "mumap.txt"
    with pytest.raises(InputError, match="is no result"):
        write(mine.parent, overwrite=True, meanwhile=lambda: mine.write_text("mine"))
    assert mine.read_text() == "mine"


def test_overwrite_spares_an_input_under_any_name(tmp_path):
    write(tmp_path / "out")
    (tmp_path / "link").symlink_to(tmp_path / "out")
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path / "out", request="second", overwrite=True, inputs=[None, tmp_path / "link" / "mumap.txt"])
    assert (tmp_path / "out" / "mumap.txt").read_text() == "first"


def test_a_damaged_list_deletes_nothing_outside_the_folder(tmp_path):
    write(tmp_path / "out")
    (tmp_path / "mine").touch()
    listing = tmp_path / "out" / WRITTEN
    listing.write_text(json.dumps(json.loads(listing.read_text()) | {"../mine": ""}))
    with pytest.raises(InputError, match="is no result"):
        write(tmp_path / "out", overwrite=True)
    assert (tmp_path / "mine").exists()


@pytest.mark.parametrize("mine", [None, "notes.txt", "stages/notes.txt"])
def test_a_refused_run_removes_its_new_folder_unless_the_user_has_put_a_file_there(tmp_path, mine):
    out = tmp_path / "new" / "out"

    def refuse():
        StageCache(out / "stages").result("body", "key", lambda: 1)
        if mine:
            (out / mine).write_text("mine")
        raise InputError("bad")

    with pytest.raises(InputError, match="bad"):
        write(out, meanwhile=refuse)
    assert (out / mine).read_text() == "mine" if mine else visible(tmp_path) == []


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EACCES])
def share(request, tmp_path, monkeypatch):
    """A folder on a file system that refuses `flock`."""

    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    return tmp_path


def test_a_share_without_flock_takes_one_writer_at_a_time(share):
    with writing_to(share), pytest.raises(InputError, match="being written by another process"):
        write(share)
    write(share)
    assert sorted(path.name for path in share.iterdir()) == [WRITTEN, "mumap.txt", "run.json"]


def test_on_a_share_the_lock_of_a_killed_writer_does_not_last(share):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    (share / f".lock-00000000-{ended.pid}-{socket.gethostname()}").touch()
    write(share)
    (remote := share / ".lock-00000000-1-node-7").touch()
    with pytest.raises(InputError, match="being written"):
        write(share)
    os.utime(remote, (0, 0))
    write(share)
    assert not list(share.glob(".lock*"))
