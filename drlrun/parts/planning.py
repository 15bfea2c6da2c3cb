"""For algorithms that read the env's transition table, and take no env steps."""

import torch
from torch import Tensor, nn

from drlrun.core.errors import UsageError
from drlrun.envs.tabular import MOST_STATES, Table
from drlrun.maths.distributions import Deterministic
from drlrun.maths.exact import always, greedy_actions
from drlrun.nets.network import Architecture
from drlrun.nets.policies import Policy


class TablePolicy(Policy):
    """One action for each Discrete state."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.features = architecture.features
        [(self.first_state, states)] = self.features.ranges
        self.chosen = nn.Buffer(torch.zeros(states, architecture.actions.width))  # 1 for the action taken

    def states(self, observations: Tensor) -> Tensor:
        return observations[:, 0].long() - self.first_state

    def forward(self, observations: Tensor) -> Deterministic:
        return Deterministic(self.features.masked(observations, self.chosen[self.states(observations)]).argmax(1))

    def make_greedy(self, table: Table, q: Tensor) -> Tensor:
        """π(s) ← argmax_a Q(s, a). Returns how many states changed their action."""
        before = self.greedy(table.observations)
        self.chosen.copy_(always(greedy_actions(table, q, before), table))
        return (self.greedy(table.observations) != before).sum()


def require_table(table: Table | None, algo: str, env: str) -> Table:
    if table is None:
        raise UsageError(
            f"{algo} needs a transition table, and {env} as set up has none. "
            f"env=frozen_lake, cliff_walking and taxi have one (of at most {MOST_STATES:,} states) unless wrappers or "
            "options change their rules. algo=fitted_policy_iteration and algo=fqi learn from samples instead."
        )
    return table


def unused_by_planning(algo: str, *more: str) -> dict[str, str]:
    keys = "env.num_envs", "env.normalize_observations", "env.normalize_rewards", *more
    return dict.fromkeys(keys, f"{algo} works on the transition table alone")
