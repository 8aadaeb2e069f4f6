"""Too little memory, and no place for compiled kernels."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from numba.core import caching

import sapct
from sapct.cli import main
from sapct.errors import InputError
from sapct.files import memory
from sapct.image import Grid, Image
from sapct.numerics.parallel import kernel
from sapct.pipeline.runner import StageRunner
from sapct.pipeline.target import Target
from sapct.storage.locks import writing_to
from sapct.storage.stage_cache import StageCache

ITK_FAILURE = RuntimeError("itkImportImageContainer.hxx:191:\nFailed to allocate memory for image.")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@on_linux
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_an_image_beyond_ulimit_is_refused_from_its_header(tmp_path, limit):
    (tmp_path / "a.mha").write_text(
        "NDims = 3\nDimSize = 900 900 900\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    script = f"from resource import *; setrlimit({limit}, (2**31, 2**31)); from sapct.cli import main; exit(main())"
    command = [sys.executable, "-c", script, "mumap", tmp_path / "a.mha", tmp_path / "mu.nii"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert result.returncode == 2
    assert "900 × 900 × 900 voxels, needs at least 5.83 GB of memory" in result.stderr


@on_linux
@pytest.mark.parametrize(
    ("own", "folder", "limit", "used"),
    [("0::/job/step", "job", "memory.max", "anon"), ("4:memory:/job", "memory", "memory.limit_in_bytes", "total_rss")],
)
def test_the_limit_of_a_cluster_job_or_container_counts(tmp_path, monkeypatch, own, folder, limit, used):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / limit).write_text("5000\n")
    (tmp_path / folder / "memory.stat").write_text(f"{used} 1000\nfile 3000\n")
    (tmp_path / "own").write_text(f"1:cpu:/\n{own}\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.free_bytes() == 4000


def test_a_run_and_an_evaluation_that_cannot_fit_are_refused_before_they_start(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 100_000_000)
    image = Image(np.zeros((200, 200, 200), np.float32), Grid((200, 200, 200), (2.0, 2.0, 2.0)))
    patient = sapct.Patient(image)
    with pytest.raises(InputError, match=r"mr needs at least 0\.24 GB of memory, and 0\.10 GB are free"):
        Target(patient, sapct.Settings(), StageRunner())
    with pytest.raises(InputError, match=r"needs at least 0\.16 GB"):
        sapct.evaluate(image, image)


@pytest.mark.parametrize("error", [MemoryError(), ITK_FAILURE, RuntimeError("can't start new thread")])
def test_memory_that_runs_out_is_named_and_the_stages_are_kept(tmp_path, error):
    with pytest.raises(InputError, match="too little memory"), writing_to(tmp_path / "out"):
        StageCache(tmp_path / "out" / "stages").result("body", "key", lambda: 1)
        raise error
    assert StageCache(tmp_path / "out" / "stages").result("body", "key", lambda: 2) == (1, True)


def test_a_file_is_not_called_damaged_for_lack_of_memory(tmp_path, monkeypatch, phantom, capsys):
    sapct.write_image(phantom.true_ct, tmp_path / "ct.mha")
    monkeypatch.setattr(sitk.ImageFileReader, "Execute", failing(ITK_FAILURE))
    assert main(["mumap", str(tmp_path / "ct.mha"), str(tmp_path / "mu.nii")]) == 2
    assert "too little memory" in capsys.readouterr().err


def doubled(value):
    return 2 * value


@pytest.mark.parametrize(
    ("owner", "step", "code"),
    [(caching._CacheLocator, "ensure_cache_path", errno.EROFS), (caching.IndexDataCacheFile, "save", errno.ENOSPC)],
)
def test_a_kernel_runs_when_its_cache_is_read_only_or_full(tmp_path, monkeypatch, owner, step, code):
    monkeypatch.setattr(caching.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(owner, step, failing(OSError(code, os.strerror(code))))
    assert kernel(doubled)(21) == 42


def test_a_kernel_is_kept_on_disk_and_a_damaged_one_is_compiled_again(tmp_path, monkeypatch):
    def was_stored():
        compiled = kernel(doubled)
        assert compiled(21) == 42
        return bool(compiled.stats.cache_hits)

    monkeypatch.setattr(caching.config, "CACHE_DIR", str(tmp_path))
    assert [was_stored(), was_stored()] == [False, True]
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        file.write_bytes(b"")
    assert [was_stored(), was_stored()] == [False, True]
