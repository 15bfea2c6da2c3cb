"""What SAC and TD3 share: bounded continuous actions, and a policy that climbs its critics."""

from dataclasses import dataclass

from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.core.errors import require
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Count, Fraction, PositiveFraction
from drlrun.data.transitions import Transitions
from drlrun.maths.losses import squared_error
from drlrun.maths.noise import CorrelatedNoise
from drlrun.maths.returns import td_target
from drlrun.nets.critics import Critics
from drlrun.nets.network import Target


@dataclass(frozen=True, kw_only=True)
class ContinuousConfig(OffPolicyConfig):
    critics: Count
    tau: PositiveFraction
    noise_correlation: Fraction


class ContinuousControl(OffPolicy):
    config: ContinuousConfig
    action_kinds = ("Box",)

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.critics = Critics(self.architecture, self.config.critics)
        self.target_critics = Target(self.critics)
        self.optimizer = self.make_optimizer(self.critics)
        self.policy_optimizer = self.make_optimizer(self.policy)
        shape = (blueprint.env.num_envs, blueprint.spaces.actions.width)
        self.exploration = CorrelatedNoise(
            child_seed(blueprint.seed, "exploration"), self.config.noise_correlation, *shape
        )

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        require(
            blueprint.spaces.actions.bounded,
            f"{blueprint.algo.name} squashes its actions into the env's bounds, and {blueprint.env.id} has none. "
            "Give its action space finite bounds, or use algo=ppo.",
        )

    def fit_critics(self, batch: Transitions, next_values: Tensor) -> Metrics:
        """One step of every critic toward r + γ V(s′)."""
        q = self.critics(batch.observations, batch.actions)
        targets = td_target(batch.rewards, next_values, batch.terminated, self.config.gamma)
        loss = squared_error(q, targets.expand_as(q))
        return {"loss/q": loss, "value/q": q.mean(), "gradient/norm": self.optimizer.minimize(loss)}

    def value(self, observations: Tensor) -> Tensor:
        return self.critics.least(observations, self.policy.greedy(observations)).detach() * self.reward_scale
