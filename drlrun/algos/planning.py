"""What policy iteration and value iteration share: they read the env's transition table, and take no env steps."""

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, AlgoConfig, Blueprint
from drlrun.core.errors import require
from drlrun.envs.tabular import MOST_STATES, Table
from drlrun.evaluation.exact import always
from drlrun.maths.exact import greedy_actions
from drlrun.nets.value_policies import TablePolicy


class Planning(Agent):
    """A subclass writes `learn`, which sets `values`, calls `improve` and says whether it has `converged`."""

    config: AlgoConfig
    action_kinds = ("Discrete",)
    unit = "iterations"

    values: Tensor
    iterations: Tensor
    converged: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        assert blueprint.task
        self.table: Table = blueprint.task
        self.register_buffer("values", torch.zeros_like(self.table.start))
        self.register_buffer("iterations", torch.tensor(0))
        self.register_buffer("converged", torch.tensor(False))

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        require(
            blueprint.table,
            f"{blueprint.algo.name} needs a transition table, and {blueprint.env.id} as set up has none. "
            f"env=frozen_lake, cliff_walking and taxi have one (of at most {MOST_STATES:,} states) unless wrappers or "
            "options change their rules. algo=fitted_policy_iteration and algo=fqi learn from samples instead.",
        )

    @classmethod
    def unused(cls, blueprint: Blueprint) -> dict[str, str]:
        keys = "network", "env.num_envs", "env.normalize_observations", "env.normalize_rewards"
        return dict.fromkeys(keys, f"{blueprint.algo.name} works on the transition table alone")

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> TablePolicy:
        return TablePolicy(blueprint.architecture())

    @property
    def steps(self) -> int:
        return int(self.iterations)

    @property
    def updates(self) -> int:
        return self.steps

    @property
    def done(self) -> bool:
        return bool(self.converged)

    @property
    def actions(self) -> Tensor:
        return self.policy.greedy(self.table.observations)

    def value(self, observations: Tensor) -> Tensor:
        return self.values[self.policy.states(observations)]

    def improve(self, q: Tensor) -> Tensor:
        """Make the policy greedy in Q, which ends an iteration. Returns how many states changed their action."""
        before = self.actions
        self.policy.chosen.copy_(always(greedy_actions(self.table, q, before), self.table))
        self.iterations.add_(1)
        return (self.actions != before).sum()
