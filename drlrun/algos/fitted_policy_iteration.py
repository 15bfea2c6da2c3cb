"""Policy iteration from samples: collect ε-greedily, fit Q^π, and make the policy greedy in it."""

from dataclasses import dataclass

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.algos.q_learning import EpsilonGreedy, EpsilonGreedyConfig
from drlrun.core.registry import register
from drlrun.nets.network import Target
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class FittedPolicyIterationConfig(OffPolicyConfig, EpsilonGreedyConfig):
    pass


@register("algo", "fitted_policy_iteration")
class FittedPolicyIteration(OffPolicy, EpsilonGreedy):
    """Each round fits Q to r + γ Q(s′, π(s′)) with π held still. The next π is greedy in that fit."""

    config: FittedPolicyIterationConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.evaluated = Target(self.policy)

    def update_many(self, count: int, earlier: int) -> Metrics:
        self.evaluated.follow(self.policy)
        return self.update.repeat(count)

    @tape
    def update(self) -> Metrics:
        batch = self.sample()  # older steps serve too, since the target asks π for the next action
        targets = self.targets(batch, self.config.gamma, valuer=self.policy, chooser=self.evaluated.network)
        return self.regress(batch, targets)
