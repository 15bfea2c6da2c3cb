"""What an agent's critic predicts, and on an env with a transition table, how good the agent really is."""

import math

import torch
from torch import Tensor

from drlrun.algos.agent import Agent
from drlrun.evaluation.exact import probabilities, start_value, value_error
from drlrun.maths.exact import always


@torch.no_grad()
def predicted_returns(agent: Agent, observations: Tensor) -> Tensor | None:
    """The critic's estimates, in the env's units."""
    values = agent.value(observations)
    return values * agent.experience.reward_scale if values is not None and agent.scaled_values else values


@torch.no_grad()
def exact_scores(agent: Agent) -> dict[str, float]:
    blueprint, gamma = agent.blueprint, agent.config.gamma
    if agent.policy.features.memory_size or (table := blueprint.table) is None:
        return {}
    distribution, values = agent.policy(table.observations), predicted_returns(agent, table.observations)
    policy, greedy = probabilities(distribution, table), always(distribution.mode(), table)
    scores = {"exact/policy_value": start_value(table, greedy if agent.judged_greedily else policy, gamma)}
    if values is not None and (task := blueprint.task):
        monte_carlo = blueprint.estimator is not None and blueprint.estimator.value_target == "monte_carlo"
        scores["exact/value_error"] = value_error(task, policy, values, gamma, blueprint.spaces.time_limit, monte_carlo)
    return {tag: value for tag, value in scores.items() if math.isfinite(value)}  # at γ = 1, a loop has no value
