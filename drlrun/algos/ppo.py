"""Proximal policy optimisation (Schulman et al., 2017). Its update is in proximal.py, which others share."""

from drlrun.algos.agent import Metrics
from drlrun.algos.proximal import Proximal
from drlrun.core.registry import register


@register("algo", "ppo")
class PPO(Proximal):
    """Several epochs on each rollout, with no reward for moving the policy far from the one that collected it."""

    def learn(self) -> Metrics:
        return self.improve(self.collect())
