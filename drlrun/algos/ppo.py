"""Proximal policy optimisation (Schulman et al., 2017). Its update is in proximal.py, which AIRL shares."""

from dataclasses import dataclass

from drlrun.algos.agent import Metrics
from drlrun.algos.proximal import Proximal, ProximalConfig
from drlrun.core.registry import register


@dataclass(frozen=True, kw_only=True)
class PPOConfig(ProximalConfig):
    pass


@register("algo", "ppo")
class PPO(Proximal):
    """Several epochs on each rollout, with no reward for moving the policy far from the one that collected it."""

    config: PPOConfig

    def learn(self) -> Metrics:
        return self.improve(self.collect())
