"""REINFORCE (Williams, 1992): run the policy, estimate ∇J from whole episodes, take one step."""

from dataclasses import dataclass

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.on_policy import OnPolicy, OnPolicyConfig
from drlrun.core.registry import register
from drlrun.core.settings import Count, NonNegative, Positive
from drlrun.data.transitions import Transitions
from drlrun.estimators.gradient import advantages, ascent


@dataclass(frozen=True, kw_only=True)
class ReinforceConfig(OnPolicyConfig):
    episodes_per_batch: Count | None
    steps_per_batch: Count | None
    entropy_weight: NonNegative
    value_lr: Positive
    value_epochs: Count
    value_batch_size: Count

    def needs_advantages(self) -> bool:
        return False


@register("algo", "reinforce")
class Reinforce(OnPolicy):
    """The policy gradient from whole episodes, with any estimator."""

    config: ReinforceConfig

    def __init__(self, blueprint: Blueprint[ReinforceConfig]) -> None:
        super().__init__(blueprint)  # makes the policy π(a|s), and a critic V(s) if the estimator needs one
        self.optimizer = self.make_optimizer(self.policy)
        config = self.config
        self.fit_critic = self.make_critic_fit(config.value_lr, config.value_epochs, config.value_batch_size)

    def learn(self) -> Metrics:
        episodes = self.collect()
        metrics = self.update(episodes)
        # The critic is fitted last: a baseline that had seen these episodes would bias their gradient.
        return metrics | self.fit_critic(episodes)

    def update(self, batch: Transitions) -> Metrics:
        """θ += α∇J, where ∇J ≈ (1/N) Σ_episodes Σ_t ∇ log π(a_t|s_t) A_t. A_t is the target less the baseline."""
        sample, distribution, episodes = self.sample(batch), self.policy(batch.observations), batch.ends.sum()
        entropy = distribution.entropy()
        objective = (distribution.log_prob(batch.actions) * advantages(sample)).sum() / episodes
        gradient = ascent(objective + self.config.entropy_weight * entropy.sum() / episodes, sample)
        norm = self.optimizer.descend(-gradient)
        return {"loss/policy": -objective, "policy/entropy": entropy.mean(), "gradient/norm": norm}
