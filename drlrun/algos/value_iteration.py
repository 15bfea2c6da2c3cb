"""Value iteration (Bellman, 1957): V(s) ← max_a Σ p(s′, r | s, a) (r + γ V(s′)), until nothing changes."""

import torch
from torch import Tensor, nn

from drlrun.algos.agent import Agent, AlgoConfig, Blueprint, Metrics
from drlrun.core.registry import register
from drlrun.maths.exact import action_values, best_values, within_rounding
from drlrun.parts.planning import TablePolicy, require_table, unused_by_planning


@register("algo", "value_iteration")
class ValueIteration(Agent):
    """Policy iteration with one backup in place of the exact evaluation."""

    policy: TablePolicy
    action_kinds = ("Discrete",)
    collects = False
    unit = "iterations"

    @classmethod
    def make_policy(cls, blueprint: Blueprint[AlgoConfig]) -> TablePolicy:
        return TablePolicy(blueprint.architecture())

    def __init__(self, blueprint: Blueprint[AlgoConfig]) -> None:
        super().__init__(blueprint)
        assert blueprint.task
        self.table = blueprint.task
        self.values = nn.Buffer(torch.zeros_like(self.table.start))
        self.iterations, self.converged = nn.Buffer(torch.tensor(0)), nn.Buffer(torch.tensor(False))

    def learn(self) -> Metrics:
        q = action_values(self.table, self.values, self.config.gamma)
        values, before = best_values(self.table, q), self.values.clone()
        self.values.copy_(values)
        changes = self.policy.make_greedy(self.table, q)

        self.iterations.add_(1)
        self.converged.copy_(within_rounding(values, before).all())
        return {"policy/changes": changes, "value/largest_change": (values - before).abs().max()}

    def value(self, observations: Tensor) -> Tensor:
        return self.values[self.policy.states(observations)]

    @property
    def updates(self) -> int:
        return int(self.iterations)

    @property
    def done(self) -> bool:
        return bool(self.converged)

    @classmethod
    def check(cls, blueprint: Blueprint[AlgoConfig]) -> None:
        super().check(blueprint)
        require_table(blueprint.table, blueprint.algo.name, blueprint.env.id)

    @classmethod
    def unused(cls, blueprint: Blueprint[AlgoConfig]) -> dict[str, str]:
        return unused_by_planning(blueprint.algo.name, "network")
