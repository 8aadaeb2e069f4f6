"""How much memory this process can still get."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By the controller's name, which is empty in version 2: the limit's file, and the statistic of what is not file cache.
_ACCOUNTS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def free_bytes() -> int:
    """The least of what the computer has free and what `ulimit`, a container or a cluster job leaves."""
    memory = psutil.virtual_memory()
    if sys.platform == "darwin":
        return memory.total  # it compresses memory and adds swap space as needed
    limits = [*_left_by_ulimit(), *_left_by_cgroups()] if sys.platform == "linux" else []
    return max(min([memory.available + psutil.swap_memory().free, *limits]), 0)


def _left_by_ulimit() -> Iterator[int]:
    process = psutil.Process()
    used = process.memory_info()
    for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - size


def _left_by_cgroups() -> Iterator[int]:
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in _ACCOUNTS:
            continue
        (limit, used), group = _ACCOUNTS[controller], Path(name.lstrip("/"))
        for folder in (_CGROUPS / controller / place for place in (group, *group.parents)):
            # A group without a limit has no such file, or has "max" in it.
            with suppress(OSError, ValueError, KeyError):
                statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(statistics[used])
