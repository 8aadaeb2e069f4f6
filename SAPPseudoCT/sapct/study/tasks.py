"""Doing one task for each patient: here, or on a Dask cluster."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sapct.errors import InputError
from sapct.progress import Progress

Advance = Callable[[int], None]
"""A task calls it with the number of its steps that are done."""


class Tasks:
    """Runs tasks locally or on Dask. Tasks keep their work in files, so any can be rerun after an interruption."""

    def __init__(self, progress: Progress, client: Any = None) -> None:
        self.progress, self._client = progress, client

    def run[Item, Result](
        self, name: str, task: Callable[[Item, Advance], Result], items: Sequence[Item], steps: int
    ) -> list[Result]:
        """The results in the items' order. Each task has that many `steps`."""
        total = len(items) * steps
        results: dict[int, Result] = {}

        def advance(done: int) -> None:
            if done < steps:
                self.progress(name, len(results) * steps + done, total)

        self.progress(name, 0, total)
        here = ((index, _perform(task, item, advance)) for index, item in enumerate(items))
        for index, result in self._remote(task, items) if self._client else here:
            results[index] = result
            self.progress(name, len(results) * steps, total)
        return [results[index] for index in range(len(items))]

    def _remote[Item, Result](
        self, task: Callable[[Item, Advance], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        from distributed import as_completed

        futures = [self._client.submit(_perform, task, item, _unheard, pure=False) for item in items]
        for future in as_completed(futures, loop=self._client.loop):
            yield futures.index(future), future.result()


@contextmanager
def tasks_on(scheduler: str | None, progress: Progress) -> Iterator[Tasks]:
    """`scheduler` is the address of a Dask scheduler, or None for this process."""
    if scheduler is None:
        yield Tasks(progress)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("a cluster needs Dask: pip install 'sapct[cluster]'") from error
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        try:
            yield Tasks(progress, client)
        except KilledWorker as error:
            raise InputError(f"workers of {scheduler} keep dying on one patient; they may need more memory") from error


def _perform[Item, Result](task: Callable[[Item, Advance], Result], item: Item, advance: Advance) -> Result:
    result = task(item, advance)
    # A prediction and its warped atlases refer to each other, and the collector goes by objects, not by their size.
    gc.collect()
    return result


def _unheard(done: int) -> None:
    """Ignore a remote task's progress; its steps are counted when it ends."""
