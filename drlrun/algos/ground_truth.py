"""How good an agent really is, on an env with a transition table."""

import math
from typing import Any

import torch
from torch import Tensor

from drlrun.envs.tabular import Table
from drlrun.maths.distributions import Categorical
from drlrun.maths.exact import monte_carlo_values, occupancy, policy_values

STEPS_WITHOUT_LIMIT = 1000  # over which visits are counted when the env has no time limit


def probabilities(distribution: Any, table: Table) -> Tensor:
    """π(a|s) as [state, action] in float64, from a policy's distribution at `table.observations`."""
    if isinstance(distribution, Categorical):
        return distribution.logits.double().softmax(1)
    return always(distribution.mode(), table)


def always(actions: Tensor, table: Table) -> Tensor:
    """The policy that takes actions[s] in state s."""
    return torch.zeros_like(table.allowed, dtype=torch.float64).scatter(1, actions[:, None], 1.0)


def exact_metrics(
    table: Table, distribution: Any, estimates: Tensor | None, gamma: float, time_limit: int | None, monte_carlo: bool
) -> dict[str, float]:
    """The greedy policy's value at the start, and the critic's error: √(Σ_s μ(s) (V̂(s) − V^π(s))²).

    μ is the share of its steps that π spends in each state. A figure with no finite value, at γ = 1, is left out.
    """
    metrics = {
        "exact/policy_value": _mean(policy_values(table, always(distribution.mode(), table), gamma), table.start)
    }
    if estimates is not None:
        policy = probabilities(distribution, table)
        if monte_carlo and time_limit:
            truth = monte_carlo_values(table, policy, gamma, time_limit)
        else:
            truth = policy_values(table, policy, gamma)
        visits = occupancy(table, policy, time_limit or STEPS_WITHOUT_LIMIT).sum(0)
        metrics["exact/value_error"] = _mean((estimates - truth).square(), visits) ** 0.5
    return {tag: value for tag, value in metrics.items() if math.isfinite(value)}


def _mean(values: Tensor, weights: Tensor) -> float:
    return float((weights * values)[weights > 0].sum() / weights.sum())
