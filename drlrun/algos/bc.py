"""Behavioural cloning (Pomerleau, 1989)."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.demonstrations import DemonstrationsConfig, demonstrations
from drlrun.algos.imitation import UPDATES_AT_ONCE, Examples, Imitation, ImitationConfig
from drlrun.core.registry import register
from drlrun.core.settings import Range
from drlrun.data.transitions import Transitions
from drlrun.maths.returns import episode_numbers


@dataclass(frozen=True, kw_only=True)
class BCConfig(ImitationConfig, DemonstrationsConfig):
    held_out: Annotated[float, Range(0, 0.5, "a number from 0 to 0.5")]


@register("algo", "bc")
class BC(Imitation):
    """Maximum likelihood on fixed demonstrations. The learner itself never acts."""

    config: BCConfig
    unit = "updates"
    dataset_fields = ()

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        steps = demonstrations(blueprint)
        examples, held_out = Examples(steps.observations, steps.actions), self.hold_out(steps)
        self.train_set, self.held_out_set = examples.take(~held_out), examples.take(held_out)
        self.policy.features.observe(self.train_set.observations)
        self.policy.features.refresh()

    def learn(self) -> Metrics:
        return self.fit(self.train_set, min(UPDATES_AT_ONCE, self.blueprint.total_steps - self.steps))

    def diagnostics(self) -> dict[str, float]:
        loss = {"loss/held_out": self.held_out_loss(self.held_out_set).item()} if len(self.held_out_set.actions) else {}
        return super().diagnostics() | loss

    @property
    def steps(self) -> int:
        return self.updates

    def hold_out(self, steps: Transitions) -> Tensor:
        """Which rows to keep from the fit: whole episodes if there are enough, since neighbouring steps look alike."""
        ends, share = steps.ends, self.config.held_out
        groups = episode_numbers(ends) if share * int(ends.sum()) >= 1 else torch.arange(len(ends))
        count = int(groups[-1]) + 1
        return self.learning_noise.permutations(1, count)[0][groups] < int(share * count)
