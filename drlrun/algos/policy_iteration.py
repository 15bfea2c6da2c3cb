"""Policy iteration (Howard, 1960): evaluate the policy exactly, make it greedy, and repeat until nothing changes."""

import torch
from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.planning import Planning
from drlrun.core.errors import RunError, require
from drlrun.core.registry import register
from drlrun.evaluation.exact import always
from drlrun.maths.exact import MDP, action_values, policy_values

ENDLESS = "At algo.gamma=1 some states have no finite value, as rewards can go on for ever. Set algo.gamma below 1."


@register("algo", "policy_iteration")
class PolicyIteration(Planning):
    """Exact evaluation and greedy improvement, on the env's transition table."""

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        table = blueprint.table
        assert table
        require(policy_values(table, uniform(table), blueprint.algo.gamma).isfinite().all(), ENDLESS)

    def learn(self) -> Metrics:
        table, gamma = self.table, self.config.gamma
        policy = always(self.actions, table)
        values = policy_values(table, policy, gamma)
        loops = values.isnan()  # only at γ = 1
        if loops.any():  # random actions get out of every loop, so improve on those
            values = policy_values(table, torch.where(loops[:, None], uniform(table), policy), gamma)
        self.values.copy_(values)
        changes = self.improve(action_values(table, values, gamma))
        if loops.any() and changes == 0:
            raise RunError(ENDLESS)
        self.converged.copy_(changes == 0)
        return {"policy/changes": changes}


def uniform(mdp: MDP) -> Tensor:
    return mdp.allowed.double() / mdp.allowed.sum(1, keepdim=True)
