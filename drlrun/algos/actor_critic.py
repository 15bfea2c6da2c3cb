"""Actor-critic: fit V, take A = r + γV(s′) − V(s), step the policy. With batches of one step, it is online."""

from dataclasses import dataclass

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.critic_fit import CriticFit, CriticFitConfig
from drlrun.algos.on_policy import EpisodesConfig, RolloutConfig, whole_episodes
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.core.settings import NonNegative
from drlrun.data.transitions import Transitions
from drlrun.estimators.gradient import policy_gradient


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(RolloutConfig, EpisodesConfig, CriticFitConfig):
    entropy_weight: NonNegative


@register("algo", "actor_critic", "online_actor_critic")
class ActorCritic(CriticFit):
    """The policy gradient through a critic that has just been fitted to the same batch."""

    config: ActorCriticConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        self.update = self.tape_if_fixed(self._update)

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        config, estimator = blueprint.algo, blueprint.estimator
        assert estimator
        require(
            "critic" in estimator.needs,
            f"{config.name} learns through a critic, and this estimator uses none. "
            "Choose estimator=td, or algo=reinforce.",
        )
        require(
            config.rollout_steps > 1 or not (whole_episodes(blueprint) or estimator.needs & {"n", "lam"}),
            f"With algo.rollout_steps=1, {config.name} learns after every step, so it sees no later rewards and no "
            "whole episodes. Choose estimator=td, or algo=actor_critic with longer batches.",
        )

    def learn(self) -> Metrics:
        batch = self.collect()
        return self.fit_critic(batch) | self.update(batch)

    def _update(self, batch: Transitions) -> Metrics:
        gradient, metrics = policy_gradient(self.sample(batch), self.config.entropy_weight)
        return metrics | {"gradient/norm": self.optimizer.descend(-gradient)}
