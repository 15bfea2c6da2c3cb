"""What the imitation algorithms share: maximum likelihood on observations that an expert has labelled."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.settings import Count
from drlrun.maths.likelihood import negative_log_likelihood
from drlrun.tape import tape

UPDATES_AT_ONCE = 25  # their minibatches are gathered together
ROWS_AT_ONCE = 4096  # when a loss is only measured


@dataclass(frozen=True, kw_only=True)
class ImitationConfig(GradientConfig):
    expert: str | None
    batch_size: Count


class Examples(NamedTuple):
    observations: Tensor
    actions: Tensor

    def take(self, rows: Tensor) -> "Examples":
        return Examples(self.observations[rows], self.actions[rows])


class Imitation(Agent):
    config: ImitationConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)

    @classmethod
    def unused(cls, blueprint: Blueprint) -> dict[str, str]:
        keys = "env.normalize_rewards", "reward_from"
        return super().unused(blueprint) | dict.fromkeys(keys, "imitation learns from no reward")

    def fit(self, examples: Examples, updates: int) -> Metrics:
        """Gradient steps on random minibatches."""
        losses = []
        for done in range(0, updates, UPDATES_AT_ONCE):
            shape = min(UPDATES_AT_ONCE, updates - done), self.config.batch_size
            losses.append(self.update.scan(examples.take(self.learning_noise.integers(len(examples.actions), *shape))))
        return {"loss/policy": torch.cat(losses)}

    @tape
    def update(self, batch: Examples) -> Tensor:
        loss = negative_log_likelihood(self.policy(batch.observations), batch.actions)
        self.optimizer.minimize(loss)
        return loss

    def held_out_loss(self, examples: Examples) -> Tensor:
        """The same loss, on examples that the policy has not been fitted to."""
        was_training = self.policy.training
        self.policy.eval()  # or a user's BatchNorm would learn from them
        with torch.no_grad():
            pieces = zip(*(field.split(ROWS_AT_ONCE) for field in examples), strict=True)
            sums = [negative_log_likelihood(self.policy(rows), actions) * len(rows) for rows, actions in pieces]
        self.policy.train(was_training)
        return torch.stack(sums).sum() / len(examples.actions)
