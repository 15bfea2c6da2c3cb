"""Behavioural cloning (Pomerleau, 1989)."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.registry import register
from drlrun.core.settings import Count, ExpertSource, Location, Range
from drlrun.data.minibatches import update_at_random
from drlrun.data.transitions import Transitions
from drlrun.maths.losses import negative_log_likelihood
from drlrun.maths.returns import episode_numbers
from drlrun.parts.demonstrations import NO_REWARD, Examples, require_source, unused_source
from drlrun.tape import tape

UPDATES_AT_ONCE = 25  # between which the run logs, and can be stopped


@dataclass(frozen=True, kw_only=True)
class BCConfig(GradientConfig):
    dataset: Location | None
    expert: ExpertSource | None
    expert_episodes: Count
    batch_size: Count
    held_out: Annotated[float, Range(0, 0.5, "a number from 0 to 0.5")]

    def __post_init__(self) -> None:
        require_source(self.name, self.dataset, self.expert)

    def unused(self) -> dict[str, str]:
        return NO_REWARD | unused_source(self.dataset)


@register("algo", "bc")
class BC(Agent):
    """Maximum likelihood on fixed demonstrations. The learner itself never acts."""

    config: BCConfig
    collects = False
    unit = "updates"
    dataset_fields = ()

    def __init__(self, blueprint: Blueprint[BCConfig]) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        steps = blueprint.dataset
        assert steps
        examples, held_out = Examples(steps.observations, steps.actions), self.hold_out(steps)
        self.train_set, self.held_out_set = examples.take(~held_out), examples.take(held_out)
        self.experience.normalize_by(self.train_set.observations)

    def learn(self) -> Metrics:
        count = min(UPDATES_AT_ONCE, self.blueprint.total_steps - self.steps)
        return update_at_random(self.update, self.train_set, self.config.batch_size, self.learning_noise, count)

    @tape
    def update(self, batch: Examples) -> Metrics:
        loss = negative_log_likelihood(self.policy(batch.observations), batch.actions)
        self.optimizer.minimize(loss)
        return {"loss/policy": loss}

    def diagnostics(self) -> dict[str, float]:
        return {"loss/held_out": self.held_out_set.loss(self.policy).item()} if len(self.held_out_set.actions) else {}

    def hold_out(self, steps: Transitions) -> Tensor:
        """Which rows to keep from the fit: whole episodes if there are enough, since neighbouring steps look alike."""
        ends, share = steps.ends, self.config.held_out
        groups = episode_numbers(ends) if share * int(ends.sum()) >= 1 else torch.arange(len(ends))
        count = int(groups[-1]) + 1
        return self.learning_noise.permutations(1, count)[0][groups] < int(share * count)
