"""The `env` section of the config."""

from dataclasses import dataclass
from typing import Annotated, Any

from drlrun.core.settings import Count, Range, Settings


@dataclass(frozen=True, kw_only=True)
class EnvConfig(Settings):
    id: str
    kwargs: dict[str, Any]
    num_envs: Annotated[int, Range(1, 4096, "a whole number from 1 to 4096")]
    max_episode_steps: Count | None
    wrappers: list[Any]
    normalize_observations: bool
    normalize_rewards: bool
    finite_horizon: bool
    action_mask: bool
    compiled: bool
    log_info: list[str]
    subprocesses: bool
    solved_return: float | None
