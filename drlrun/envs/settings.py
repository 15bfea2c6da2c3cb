"""The `env` section of the config."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from drlrun.core.settings import Count, Range, Settings
from drlrun.envs.sources import anchored, vouch_for


@dataclass(frozen=True, kw_only=True)
class EnvConfig(Settings):
    id: str
    kwargs: dict[str, Any]
    num_envs: Annotated[int, Range(1, 4096, "a whole number from 1 to 4096")]
    max_episode_steps: Count | None
    wrappers: list[Any]
    normalize_observations: bool
    normalize_rewards: bool
    normalizer: Literal["unit_free", "classic"]
    finite_horizon: bool
    action_mask: bool | None  # composing a run settles it
    compiled: bool
    log_info: list[str]
    subprocesses: bool
    single: bool
    probe: bool
    own_returns: bool
    solved_return: float | None

    def __post_init__(self) -> None:
        """A file gets its absolute path, to mean the same from any folder. A single env is one copy, for any use."""
        wrappers = [
            {anchored(name): kwargs for name, kwargs in entry.items()} if isinstance(entry, dict) else anchored(entry)
            for entry in self.wrappers
        ]
        settled = {"id": anchored(self.id), "wrappers": wrappers}
        vars(self).update(settled | ({"num_envs": 1, "subprocesses": False} if self.single else {}))

    @property
    def names(self) -> list[str]:
        """Of the env, and then of its wrappers."""
        entries = [entry if isinstance(entry, dict) else [entry] for entry in self.wrappers]
        return [self.id, *(str(name) for entry in entries for name in entry)]

    def vouch(self) -> None:
        """These are the user's own words, so the code that they name may be run."""
        for name in self.names:
            vouch_for(name)
