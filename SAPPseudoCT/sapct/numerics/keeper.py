"""Keeping large results in memory, up to a limit."""

from collections.abc import Callable, Hashable


class Keeper[Item]:
    """A cache that keeps the first items that fit. Atlases are read cyclically, so an LRU cache would always miss."""

    def __init__(self, budget_bytes: int, size: Callable[[Item], int]) -> None:
        self._free, self._size = budget_bytes, size
        self._kept: dict[Hashable, Item] = {}

    def get(self, key: Hashable, make: Callable[[], Item]) -> Item:
        if key in self._kept:
            return self._kept[key]
        item = make()
        if self._size(item) <= self._free:
            self._free -= self._size(item)
            self._kept[key] = item
        return item
