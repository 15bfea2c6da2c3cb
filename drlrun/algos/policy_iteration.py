"""Policy iteration (Howard, 1960): evaluate the policy exactly, make it greedy, and repeat until nothing changes."""

import torch
from torch import Tensor, nn

from drlrun.algos.agent import Agent, AlgoConfig, Blueprint, Metrics
from drlrun.core.errors import RunError, require
from drlrun.core.registry import register
from drlrun.maths.exact import action_values, always, policy_values, uniform
from drlrun.parts.planning import TablePolicy, require_table, unused_by_planning

ENDLESS = "At algo.gamma=1 some states have no finite value, as rewards can go on for ever. Set algo.gamma below 1."


@register("algo", "policy_iteration")
class PolicyIteration(Agent):
    """Exact evaluation and greedy improvement, on the env's transition table."""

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
        table, gamma = self.table, self.config.gamma
        policy = always(self.policy.greedy(table.observations), table)
        values = policy_values(table, policy, gamma)
        loops = values.isnan()  # only at γ = 1
        if loops.any():  # random actions get out of every loop, so improve on those
            values = policy_values(table, torch.where(loops[:, None], uniform(table), policy), gamma)
        self.values.copy_(values)
        changes = self.policy.make_greedy(table, action_values(table, values, gamma))
        if loops.any() and changes == 0:
            raise RunError(ENDLESS)

        self.iterations.add_(1)
        self.converged.copy_(changes == 0)
        return {"policy/changes": changes}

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
        table = require_table(blueprint.table, blueprint.algo.name, blueprint.env.id)
        require(policy_values(table, uniform(table), blueprint.algo.gamma).isfinite().all(), ENDLESS)

    @classmethod
    def unused(cls, blueprint: Blueprint[AlgoConfig]) -> dict[str, str]:
        return unused_by_planning(blueprint.algo.name, "network")
