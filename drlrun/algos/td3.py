"""Twin delayed DDPG (Fujimoto et al., 2018). With one critic, no delay and no target noise it is DDPG itself."""

from dataclasses import dataclass

from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.continuous import ContinuousConfig, ContinuousControl
from drlrun.core.registry import register
from drlrun.core.settings import Count, NonNegative
from drlrun.nets.network import Target
from drlrun.nets.policies import DeterministicPolicy
from drlrun.tape import tape

NOISE_CLIP = 2.5  # in standard deviations


@dataclass(frozen=True, kw_only=True)
class TD3Config(ContinuousConfig):
    exploration_std: NonNegative
    target_noise_std: NonNegative
    policy_delay: Count


@register("algo", "td3", "ddpg")
class TD3(ContinuousControl):
    """A deterministic policy that follows its critic's gradient, off-policy."""

    config: TD3Config

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.target_policy = Target(self.policy)
        self.update_period = self.config.policy_delay

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> DeterministicPolicy:
        return DeterministicPolicy(blueprint.architecture())

    @tape
    def act(self, observations: Tensor) -> Tensor:
        actions = self.policy.greedy(observations).detach()
        return (actions + self.config.exploration_std * self.exploration.normal(*actions.shape)).clamp(-1, 1)

    def update_many(self, count: int, earlier: int) -> Metrics:
        metrics: Metrics = {}
        for number in range(earlier + 1, earlier + count + 1):
            metrics |= self.update()
            if number % self.config.policy_delay == 0:
                metrics |= self.update_policy()
        return metrics

    @tape
    def update(self) -> Metrics:
        batch = self.sample()
        noise = self.learning_noise.normal(*batch.actions.shape).clamp(-NOISE_CLIP, NOISE_CLIP)
        next_actions = self.target_policy.network.greedy(batch.next_observations) + self.config.target_noise_std * noise
        return self.fit_critics(
            batch, self.target_critics.network.least(batch.next_observations, next_actions.clamp(-1, 1))
        )

    @tape
    def update_policy(self) -> Metrics:
        observations = self.sample().observations
        loss = -self.critics.members[0](observations, self.policy.greedy(observations)).mean()
        self.policy_optimizer.minimize(loss)
        self.target_policy.follow(self.policy, self.config.tau)
        self.target_critics.follow(self.critics, self.config.tau)
        return {"loss/policy": loss}
