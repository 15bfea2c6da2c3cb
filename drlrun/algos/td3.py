"""Twin delayed DDPG (Fujimoto et al., 2018). With one critic, no delay and no target noise it is DDPG itself."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.core.registry import register
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Count, Fraction, NonNegative, PositiveFraction
from drlrun.maths.losses import squared_error
from drlrun.maths.noise import CorrelatedNoise
from drlrun.maths.returns import td_target
from drlrun.nets.critics import Critics
from drlrun.nets.policies import DeterministicPolicy
from drlrun.parts.target import Target
from drlrun.tape import tape

NOISE_CLIP = 2.5  # in standard deviations


@dataclass(frozen=True, kw_only=True)
class TD3Config(OffPolicyConfig):
    critics: Count
    tau: PositiveFraction
    noise_correlation: Fraction
    exploration_std: NonNegative
    target_noise_std: NonNegative
    policy_delay: Count


@register("algo", "td3", "ddpg")
class TD3(OffPolicy):
    """A deterministic policy that follows its critic's gradient, off-policy."""

    config: TD3Config
    action_kinds = ("Box",)
    needs_bounded_actions = True

    @classmethod
    def make_policy(cls, blueprint: Blueprint[TD3Config]) -> DeterministicPolicy:
        return DeterministicPolicy(blueprint.architecture())

    def __init__(self, blueprint: Blueprint[TD3Config]) -> None:
        super().__init__(blueprint)
        config, width = self.config, blueprint.spaces.actions.width
        self.critics = Critics(self.architecture, config.critics)
        self.target_critics, self.target_policy = Target(self.critics), Target(self.policy)

        self.optimizer = self.make_optimizer(self.critics)
        self.policy_optimizer = self.make_optimizer(self.policy)
        self.delayed[config.policy_delay] = self.update_policy
        seed = child_seed(blueprint.seed, "exploration")
        self.exploration = CorrelatedNoise(seed, config.noise_correlation, blueprint.env.num_envs, width)

    @tape
    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        actions = self.policy.greedy(observations)
        return (actions + self.config.exploration_std * self.exploration.normal(*actions.shape)).clamp(-1, 1)

    @tape
    def update(self) -> Metrics:
        """The critics move toward y = r + γ min_i Q′_i(s′, μ′(s′) + noise)."""
        batch = self.sample()
        noise = self.learning_noise.normal(*batch.actions.shape).clamp(-NOISE_CLIP, NOISE_CLIP)
        next_actions = self.target_policy.network.greedy(batch.next_observations) + self.config.target_noise_std * noise
        next_q = self.target_critics.network.least(batch.next_observations, next_actions.clamp(-1, 1))
        targets = td_target(batch.rewards, next_q, batch.terminated, self.config.gamma)

        q = self.critics(batch.observations, batch.actions)
        loss = squared_error(q, targets.expand_as(q))
        return {"loss/q": loss, "value/q": q.mean(), "gradient/norm": self.optimizer.minimize(loss)}

    @tape
    def update_policy(self) -> Metrics:
        """The policy climbs Q_1(s, μ(s)), and the target networks follow."""
        observations = self.sample().observations
        loss = -self.critics.members[0](observations, self.policy.greedy(observations)).mean()
        self.policy_optimizer.minimize(loss)
        self.target_policy.follow(self.policy, self.config.tau)
        self.target_critics.follow(self.critics, self.config.tau)
        return {"loss/policy": loss}

    def value(self, observations: Tensor) -> Tensor:
        return self.critics.least(observations, self.policy.greedy(observations))
