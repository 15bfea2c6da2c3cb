"""How good an agent really is, on an env with a transition table."""

from typing import Any

from torch import Tensor

from drlrun.envs.tabular import Table
from drlrun.maths.distributions import Categorical
from drlrun.maths.exact import always, monte_carlo_values, occupancy, policy_values

STEPS_WITHOUT_LIMIT = 1000  # over which visits are counted when the env has no time limit


def probabilities(distribution: Any, table: Table) -> Tensor:
    """π(a|s) as [state, action] in float64, from a policy's distribution at `table.observations`."""
    if isinstance(distribution, Categorical):
        return distribution.logits.double().softmax(1)
    return always(distribution.mode(), table)


def start_value(table: Table, policy: Tensor, gamma: float) -> float:
    """J = Σ_s p_0(s) V^π(s)"""
    return _mean(policy_values(table, policy, gamma), table.start)


def value_error(
    table: Table, policy: Tensor, estimates: Tensor, gamma: float, time_limit: int | None, monte_carlo: bool
) -> float:
    """√(Σ_s μ(s) (V̂(s) − V^π(s))²), where μ is the share of its steps that π spends in each state."""
    if monte_carlo and time_limit:
        truth = monte_carlo_values(table, policy, gamma, time_limit)
    else:
        truth = policy_values(table, policy, gamma)
    visits = occupancy(table, policy, time_limit or STEPS_WITHOUT_LIMIT).sum(0)
    return _mean((estimates - truth).square(), visits) ** 0.5


def _mean(values: Tensor, weights: Tensor) -> float:
    return float((weights * values)[weights > 0].sum() / weights.sum())
