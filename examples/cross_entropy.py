"""Your own algorithm: the cross-entropy method, which imitates the best episodes of each batch.

drlrun train "plugins=[cross_entropy]" algo=cross_entropy algo.elite_share=0.3
"""

from dataclasses import dataclass

import torch

from drlrun import register
from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.settings import Count, Positive, PositiveFraction
from drlrun.data.minibatches import minibatches
from drlrun.data.transitions import Transitions
from drlrun.maths.returns import discounted_sums, first_steps
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class CrossEntropyConfig(GradientConfig):
    """Each field is a key under `algo.`, checked against its type."""

    lr: Positive = 3e-3
    episodes_per_batch: Count = 16
    elite_share: PositiveFraction = 0.25
    batch_size: Count = 64


@register("algo", "cross_entropy")
class CrossEntropy(Agent):
    """Maximum likelihood on the episodes with the highest returns."""

    config: CrossEntropyConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)  # makes self.policy, the envs and the random streams
        self.optimizer = self.make_optimizer(self.policy)

    def learn(self) -> Metrics:
        batch = self.collect_episodes(self.config.episodes_per_batch)
        returns = discounted_sums(batch.rewards, batch.ends, self.config.gamma)[first_steps(batch.ends)]
        bar = returns[batch.ends].quantile(1 - self.config.elite_share)
        elite = batch.take(returns >= bar)
        losses = self.update.scan(minibatches(elite, self.config.batch_size, self.learning_noise))
        return {"loss/policy": losses, "train/elite_bar": bar}

    @tape  # recorded once, then replayed at compiled speed
    def update(self, batch: Transitions) -> torch.Tensor:
        loss = -self.policy(batch.observations).log_prob(batch.actions).mean()
        self.optimizer.minimize(loss)
        return loss
