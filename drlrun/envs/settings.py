"""The `env` section of the config."""

from dataclasses import dataclass
from typing import Annotated, Any

from drlrun.core.settings import Count, Range, Settings
from drlrun.envs.ids import anchored, vouch_for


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

    def __post_init__(self) -> None:
        """A file is stored by its absolute path, so that it means the same from any folder."""
        wrappers = [
            {anchored(name): kwargs for name, kwargs in entry.items()} if isinstance(entry, dict) else anchored(entry)
            for entry in self.wrappers
        ]
        object.__setattr__(self, "id", anchored(self.id))
        object.__setattr__(self, "wrappers", wrappers)

    def vouch(self) -> None:
        """These are the user's own words, so the code that they name may be run."""
        for name in (
            self.id,
            *(name for entry in self.wrappers for name in (entry if isinstance(entry, dict) else [entry])),
        ):
            vouch_for(str(name))
