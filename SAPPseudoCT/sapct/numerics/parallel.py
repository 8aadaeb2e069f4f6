"""Threads for compiled kernels.

Kernels release the GIL and work on a range of planes, so plain threads run them side by side. This compiles several
times sooner than numba's own parallel loops, is safe to call from any thread, and gives the same numbers on any
number of cores.
"""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core.caching import FunctionCache

THREADS: int = numba.config.NUMBA_NUM_THREADS
_PARTS_PER_THREAD = 3
_IN_FLIGHT = 2


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The thread pool of this process. It is keyed by process id, since a forked child has no inherited threads."""
    return ThreadPoolExecutor(THREADS, thread_name_prefix=f"sapct-{process}")


class _KernelCache(FunctionCache):
    """What `cache=True` installs, except that a full disk or a damaged file costs only the time to compile."""

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(*arguments)
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and keep the result on disk if there is a place for it."""
    compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled._cache = _KernelCache(function)
    return compiled


def split[Result](work: Callable[..., Result], count: int, *arguments: Any) -> list[Result]:
    """Call `work(start, stop, *arguments)` on ranges that together make `range(count)`."""
    parts = min(count, THREADS * _PARTS_PER_THREAD)
    if THREADS == 1 or parts < 2:
        return [work(0, count, *arguments)]
    bounds, pool = [count * part // parts for part in range(parts + 1)], _pool(os.getpid())
    return [job.result() for job in [pool.submit(work, a, b, *arguments) for a, b in itertools.pairwise(bounds)]]


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """Run independent jobs concurrently, and return their results in order."""
    return list(each(lambda job: job(), jobs))


def each[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, with two items in progress at once, which fills idle cores while memory stays bounded."""
    workers = min(THREADS, _IN_FLIGHT)
    pool, wait = ThreadPoolExecutor(workers), True
    try:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) == workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except KeyboardInterrupt:
        wait = False
        raise
    finally:
        pool.shutdown(wait)
