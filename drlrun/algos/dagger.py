"""Dataset aggregation (Ross et al., 2011)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.imitation import Examples, Imitation, ImitationConfig
from drlrun.core.registry import register
from drlrun.core.settings import Count, Fraction
from drlrun.data.experts import Untaped
from drlrun.maths.schedules import ramp
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class DAggerConfig(ImitationConfig):
    expert: str
    rollout_steps: Count
    updates_per_train: Count
    beta_start: Fraction
    beta_end: Fraction
    beta_fraction: Fraction


class Aggregate(nn.Module):
    """Every example so far. It grows, so tapes get minibatches from it and never read it themselves."""

    tape_opaque = True

    def __init__(self, examples: Examples) -> None:
        super().__init__()
        self.examples = examples

    def add(self, new: Examples) -> Examples:
        self.examples = Examples(*map(torch.cat, zip(self.examples, new, strict=True)))
        return self.examples

    def get_extra_state(self) -> dict[str, Tensor]:
        return self.examples._asdict()

    def set_extra_state(self, state: dict[str, Tensor]) -> None:
        self.examples = Examples(**{name: torch.as_tensor(field).clone() for name, field in state.items()})


@register("algo", "dagger")
class DAgger(Imitation):
    """The expert labels the states that the learner visits, so that it learns to recover from its own mistakes."""

    config: DAggerConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        nothing = self.collector.envs.empty(0)
        self.aggregate = Aggregate(Examples(*(torch.as_tensor(field).flatten(0, 1) for field in nothing[:2])))

    def learn(self) -> Metrics:
        new = self.visit_and_label()
        metrics = {"loss/held_out": self.held_out_loss(new), "policy/beta": self.beta()}
        return metrics | self.fit(self.aggregate.add(new), self.config.updates_per_train)

    def visit_and_label(self) -> Examples:
        """Each env step costs one label, and no more are asked for than total_steps needs."""
        expert, labels = self.blueprint.expert, []

        def act(observations: np.ndarray) -> np.ndarray:
            assert expert
            labels.append(expert.numpy(observations))
            return self.mix.numpy(observations, labels[-1])

        left = -((self.steps - self.blueprint.total_steps) // self.blueprint.env.num_envs)
        visited = self.collect_steps(min(self.config.rollout_steps, left), Untaped(act)).observations
        return Examples(visited.flatten(0, 1), torch.as_tensor(np.concatenate(labels)))

    def beta(self) -> Tensor:
        return ramp(self.config.beta_start, self.config.beta_end, self.config.beta_fraction, self.progress)

    @tape
    def mix(self, observations: Tensor, labels: Tensor) -> Tensor:
        """The expert's action with probability β, and else the learner's greedy one, as it will act in the end."""
        follow_expert = self.acting_noise.chance(self.beta(), labels)
        with torch.no_grad():
            return torch.where(follow_expert, labels, self.policy.greedy(observations))
