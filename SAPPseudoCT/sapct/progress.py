"""The callback for progress reports."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps that are done, and their total."""


def silent(stage: str, done: int, total: int) -> None:
    """A progress callback that does nothing."""
