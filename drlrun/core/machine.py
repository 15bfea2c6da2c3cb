"""The cores and memory that this process may use, which a container or a batch system sets below the machine's."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# In versions 2 and 1 of Linux's control groups: the limit, the use, and the prefix of the figures in memory.stat.
MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _groups("cpu"):
        match _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us"):
            case [quota, period] if quota.isdigit():
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def total_memory() -> int:
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _memory_limits())])


def free_memory() -> int:
    return min([psutil.virtual_memory().available, *(max(limit - used, 0) for limit, used in _memory_limits())])


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Each limit, and how much of it is used. Cached files do not count, as they make way."""
    for group in _groups("memory"):
        for limit_file, use_file, prefix in MEMORY_FILES:
            if (limit := "".join(_words(group / limit_file))).isdigit():
                stat = _words(group / "memory.stat")
                figures = dict(zip(stat[::2], stat[1::2], strict=True))
                cached = sum(int(figures.get(f"{prefix}{name}_file", 0)) for name in ("active", "inactive"))
                yield int(limit), sum(map(int, _words(group / use_file))) - cached


def _groups(controller: str) -> Iterator[Path]:
    """This process's control group and all above it. In a container, the topmost may be the only one that exists."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            yield from (CGROUPS / (controllers and controller) / group for group in (own, *own.parents))


def _words(file: Path) -> list[str]:
    return _text(file).split()


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
