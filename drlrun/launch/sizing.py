"""How many jobs this machine can run at once."""

from collections.abc import Iterable

from drlrun.config.schema import RunConfig
from drlrun.core.machine import free_memory, usable_cores
from drlrun.core.processes import spawns
from drlrun.data.replay import Replay
from drlrun.envs.make import describe

FORK_BYTES = 200_000_000  # a fork's own pages, its envs and small networks
SPAWN_BYTES = 400_000_000  # with its own copy of every import


def usable_workers(configs: Iterable[RunConfig]) -> int:
    """As many as have their own cores and fit in the free memory, going by the largest job; at least one."""
    distinct = {(repr(config.env), _replay_rows(config), config.threads): config for config in configs}.values()
    if any(config.env.single for config in distinct):
        return 1
    by_cores = usable_cores() // max(config.threads or 1 for config in distinct)
    by_memory = free_memory() // ((SPAWN_BYTES if spawns() else FORK_BYTES) + max(map(_replay_bytes, distinct)))
    return max(1, min(by_cores, by_memory))


def _replay_rows(config: RunConfig) -> int:
    """Only the rows that get written take memory."""
    return min(getattr(config.algo, "buffer_size", 0), config.total_steps)


def _replay_bytes(config: RunConfig) -> int:
    rows = _replay_rows(config)
    return Replay.bytes_needed(describe(config.env), rows) if rows else 0
