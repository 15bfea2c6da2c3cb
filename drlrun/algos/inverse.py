"""What the inverse RL algorithms share: demonstrations, and a reward that is fitted to them and saved."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig
from drlrun.algos.demonstrations import DemonstrationsConfig
from drlrun.core.settings import NonNegative
from drlrun.nets.rewards import Reward


@dataclass(frozen=True, kw_only=True)
class InverseConfig(GradientConfig, DemonstrationsConfig):
    state_only: bool
    reward_penalty: NonNegative


class Inverse(Agent):
    """`reward_from` reads `reward` out of its checkpoints."""

    config: InverseConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.reward = Reward(self.architecture, self.config.state_only)

    @classmethod
    def unused(cls, blueprint: Blueprint) -> dict[str, str]:
        keys = "reward_from", "env.normalize_rewards"
        return super().unused(blueprint) | dict.fromkeys(keys, f"{blueprint.algo.name} learns a reward of its own")

    def value(self, observations: Tensor) -> Any:
        """None, as it has no estimate in the env's units."""
