"""How many jobs this machine can run at once."""

import os
from collections.abc import Iterable

import psutil

from drlrun.config.schema import RunConfig
from drlrun.data.replay import Replay
from drlrun.envs.make import describe

BASE_BYTES = 200_000_000  # a fork's own pages, its envs and small networks


def usable_workers(configs: Iterable[RunConfig]) -> int:
    """As many as have their own cores and fit in the free memory, going by the largest job; at least one."""
    distinct = {(repr(config.env), _replay_rows(config), config.threads): config for config in configs}.values()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    by_cores = cores // max(config.threads for config in distinct)
    by_memory = psutil.virtual_memory().available // (BASE_BYTES + max(map(_replay_bytes, distinct)))
    return max(1, min(by_cores, by_memory))


def _replay_rows(config: RunConfig) -> int:
    """Only the rows that get written take memory."""
    return min(getattr(config.algo, "buffer_size", 0), config.total_steps)


def _replay_bytes(config: RunConfig) -> int:
    rows = _replay_rows(config)
    return Replay.bytes_needed(describe(config.env), rows) if rows else 0
