"""REINFORCE (Williams, 1992): run the policy, estimate ∇J from whole episodes, take one step."""

from dataclasses import dataclass

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.critic_fit import CriticFit, CriticFitConfig
from drlrun.algos.on_policy import EpisodesConfig
from drlrun.core.registry import register
from drlrun.core.settings import NonNegative
from drlrun.estimators.gradient import policy_gradient


@dataclass(frozen=True, kw_only=True)
class ReinforceConfig(EpisodesConfig, CriticFitConfig):
    entropy_weight: NonNegative


@register("algo", "reinforce")
class Reinforce(CriticFit):
    """The policy gradient from whole episodes, with any estimator."""

    config: ReinforceConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)

    def learn(self) -> Metrics:
        batch = self.collect()
        gradient, metrics = policy_gradient(self.sample(batch), self.config.entropy_weight)
        metrics["gradient/norm"] = self.optimizer.descend(-gradient)
        # The critic is fitted last: a baseline that had seen this batch would bias its gradient.
        return metrics | self.fit_critic(batch)
