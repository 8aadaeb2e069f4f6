"""Running one stage: stored, timed and announced."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sapct.numerics.parallel import each
from sapct.progress import Progress, silent
from sapct.storage.stage_cache import StageCache


class StageRunner:
    def __init__(self, cache: StageCache | None = None, progress: Progress = silent) -> None:
        self.cache, self.progress = cache or StageCache(None), progress
        self.times: list[dict[str, Any]] = []

    def run[Result](self, name: str, key: Any, compute: Callable[[], Result]) -> Result:
        """Compute a stage's result, or read it from the cache. `key` must cover all that the result depends on."""
        return self.run_each(name, [(key, compute)])[0]

    def run_each[Result](self, name: str, jobs: Sequence[tuple[Any, Callable[[], Result]]]) -> list[Result]:
        """A stage of several parts, each stored as soon as it is done."""
        results = []
        with self.timed(name, len(jobs)) as record:
            record["reused"] = True
            for result, reused in each(lambda job: self.cache.result(name, *job), jobs):
                results.append(result)
                record["reused"] &= reused
                if len(results) < len(jobs):
                    self.progress(name, len(results), len(jobs))
        return results

    @contextmanager
    def timed(self, name: str, total: int = 1) -> Iterator[dict[str, Any]]:
        record: dict[str, Any] = {"name": name, "seconds": 0.0, "reused": False}
        start = time.perf_counter()
        self.progress(name, 0, total)
        yield record
        record["seconds"] = round(time.perf_counter() - start, 3)
        self.times.append(record)
        self.progress(name, total, total)
