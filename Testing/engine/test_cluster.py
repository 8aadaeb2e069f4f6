import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from chest_library import chest_library

from sapct.cli import main
from sapct.settings.text import read_settings
from sapct.study.batch import batch
from sapct.study.comparison import compare

REQUEST = {"methods": ["gla", "smv"]}


def results(study):
    cases = [(case["curves"], [one["scores"] for one in case["methods"].values()]) for case in study["cases"]]
    return cases, study["summary"], study["tests"]


def test_a_cluster_that_loses_a_worker_midway_gives_the_same_results(library, tmp_path):
    distributed = pytest.importorskip("distributed")
    library = chest_library(library)
    expected = compare(library, tmp_path / "here", **REQUEST)
    out = tmp_path / "there"
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        workers = client.run(os.getpid)
        running = pool.submit(compare, library, out, scheduler=cluster.scheduler_address, **REQUEST)
        while not running.done() and not any(out.glob("stages/register-*")):
            time.sleep(0.02)
        busy = next(address for address, tasks in client.processing().items() if tasks)
        os.kill(workers[busy], signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
        study = running.result(timeout=300)
        assert workers[busy] not in client.run(os.getpid).values()
    assert results(study) == results(expected)
    written = {path.suffix for path in out.rglob("[!.]*.*") if path.parent.name != "paper"}
    assert written == {".npz", ".gz", ".json", ".csv", ".html"}


def test_a_batch_on_a_cluster_gives_the_same_results(small, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"method": "msp", "settings": read_settings(small.settings)}
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, local_directory=tmp_path, **addresses) as cluster:
        batch(small.cases, small.library, tmp_path / "there", scheduler=cluster.scheduler_address, **options)
    batch(small.cases, small.library, tmp_path / "here", **options)
    here, there = ((tmp_path / name / "phantom-2/mumap.nii.gz").read_bytes() for name in ("here", "there"))
    assert here == there


def test_without_dask_the_message_names_the_extra(library, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["compare", str(library), "--out", str(tmp_path / "out"), "--scheduler", "unused"]) == 2
    assert "sapct[cluster]" in capsys.readouterr().err and not (tmp_path / "out").exists()
