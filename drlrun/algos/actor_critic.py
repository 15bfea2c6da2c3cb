"""Actor-critic: fit V, take A = r + γV(s′) − V(s), step the policy. With batches of one step, it is online."""

from dataclasses import dataclass

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.on_policy import OnPolicy, OnPolicyConfig
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.core.settings import Count, NonNegative, Positive
from drlrun.data.transitions import Transitions
from drlrun.estimators.gradient import policy_gradient
from drlrun.parts.batch_size import size_of_batch
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(OnPolicyConfig):
    rollout_steps: Count
    episodes_per_batch: Count | None
    steps_per_batch: Count | None
    entropy_weight: NonNegative
    value_lr: Positive
    value_epochs: Count
    value_batch_size: Count

    def needs_advantages(self) -> bool:
        return False


@register("algo", "actor_critic", "online_actor_critic")
class ActorCritic(OnPolicy):
    """The policy gradient through a critic that has just been fitted to the same batch."""

    config: ActorCriticConfig

    def __init__(self, blueprint: Blueprint[ActorCriticConfig]) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        config = self.config
        self.fit_critic = self.make_critic_fit(config.value_lr, config.value_epochs, config.value_batch_size)

    def learn(self) -> Metrics:
        batch = self.collect()
        return self.fit_critic(batch) | self.update(batch)

    @tape
    def update(self, batch: Transitions) -> Metrics:
        """θ += α Σ_t ∇ log π(a_t|s_t) A_t, as in REINFORCE, but with A from the critic."""
        gradient, metrics = policy_gradient(self.sample(batch), self.config.entropy_weight)
        return metrics | {"gradient/norm": self.optimizer.descend(-gradient)}

    @classmethod
    def check(cls, blueprint: Blueprint[ActorCriticConfig]) -> None:
        super().check(blueprint)
        config, estimator = blueprint.algo, blueprint.estimator
        assert estimator
        require(
            "critic" in estimator.needs,
            f"{config.name} learns through a critic, and this estimator uses none. "
            "Choose estimator=td, or algo=reinforce.",
        )
        in_rollouts = size_of_batch(config, estimator, blueprint.env.num_envs).rollout_steps
        require(
            config.rollout_steps > 1 or (in_rollouts and not estimator.needs & {"n", "lam"}),
            f"With algo.rollout_steps=1, {config.name} learns after every step, so it sees no later rewards and no "
            "whole episodes. Choose estimator=td, or algo=actor_critic with longer batches.",
        )
