"""Exact values on a finite MDP, in float64.

A policy is a [state, action] tensor of probabilities, and values are differentiable in it. A `horizon` is a time limit:
the values are then those of an episode's first step.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from drlrun.maths.returns import td_target
from drlrun.maths.shapes import same_shape

TOLERANCE = 1e-10  # relative to the largest value; a smaller difference is rounding
MOST_BACKUPS = 100_000


@dataclass(frozen=True)
class MDP:
    """The first four fields are [state, action, outcome]."""

    probabilities: Tensor
    next_states: Tensor
    rewards: Tensor
    terminated: Tensor
    start: Tensor  # [state] probabilities
    allowed: Tensor  # [state, action], false where masked


def always(actions: Tensor, mdp: MDP) -> Tensor:
    """The policy that takes actions[s] in state s."""
    return torch.zeros_like(mdp.allowed, dtype=torch.float64).scatter(1, actions[:, None], 1.0)


def uniform(mdp: MDP) -> Tensor:
    """The policy that takes every allowed action equally often."""
    return mdp.allowed.double() / mdp.allowed.sum(1, keepdim=True)


def action_values(mdp: MDP, values: Tensor, gamma: float) -> Tensor:
    """Q(s, a) = Σ p(s′, r | s, a) (r + γ V(s′))"""
    same_shape(values, mdp.start)
    return (mdp.probabilities * td_target(mdp.rewards, values[mdp.next_states], mdp.terminated, gamma)).sum(-1)


def best_values(mdp: MDP, q: Tensor) -> Tensor:
    """V(s) = max_a Q(s, a)"""
    return q.masked_fill(~mdp.allowed, -torch.inf).amax(1)


def policy_values(mdp: MDP, policy: Tensor, gamma: float, horizon: int | None = None) -> Tensor:
    """V = r_π + γ P_π V. At γ = 1 it is NaN in states from which rewards can go on for ever."""
    if horizon is not None:
        return _values_by_steps_left(mdp, policy, gamma, horizon)[-1]
    rewards, moves = _chain(mdp, policy)
    endless = idle = torch.zeros_like(mdp.start, dtype=torch.bool)
    if gamma == 1:  # a loop makes the equations singular. One without rewards is worth 0, and others have no value
        idle = ~_leads_to(moves, rewards != 0)
        can_end = (policy[..., None] * mdp.probabilities * mdp.terminated).sum((1, 2)) > 0
        endless = _leads_to(moves, ~_leads_to(moves, can_end | idle))
    equations = torch.eye(len(moves), dtype=moves.dtype) - gamma * moves * ~(idle | endless)[:, None]
    return torch.linalg.solve(equations, rewards).masked_fill(endless, torch.nan)


def monte_carlo_values(mdp: MDP, policy: Tensor, gamma: float, horizon: int) -> Tensor:
    """What a critic with no clock learns from time-limited returns: Σ_t p_t(s) V_{T−t}(s) / Σ_t p_t(s)."""
    chances = occupancy(mdp, policy, horizon)
    values = _values_by_steps_left(mdp, policy, gamma, horizon).flip(0)
    return ((chances * values).sum(0) / chances.sum(0)).nan_to_num()


def occupancy(mdp: MDP, policy: Tensor, horizon: int) -> Tensor:
    """p_t(s), as [time, state]: the chance that the episode is still running at step t, and in s."""
    _, moves = _chain(mdp, policy)
    chances = [mdp.start]
    for _ in range(horizon - 1):
        chances.append(chances[-1] @ moves)
    return torch.stack(chances)


def optimal_values(mdp: MDP, gamma: float, horizon: int | None = None) -> Tensor:
    """V*(s) = max_a Q*(s, a), by backups from V = 0."""
    values = torch.zeros_like(mdp.start)
    for _ in range(horizon or MOST_BACKUPS):
        values, previous = best_values(mdp, action_values(mdp, values, gamma)), values
        if within_rounding(values, previous).all():
            return values
    if horizon is None:
        raise ValueError(f"The optimal values still change after {MOST_BACKUPS:,} backups.")
    return values


def greedy_actions(mdp: MDP, q: Tensor, current: Tensor) -> Tensor:
    """argmax_a Q(s, a). A tie keeps the current action, or policy iteration could go round in circles."""
    best = within_rounding(q, best_values(mdp, q)[:, None]) & mdp.allowed
    return torch.where(best[torch.arange(len(q)), current], current, best.long().argmax(1))


def within_rounding(values: Tensor, reference: Tensor) -> Tensor:
    return (values - reference).abs() <= TOLERANCE * reference.abs().max()


def _values_by_steps_left(mdp: MDP, policy: Tensor, gamma: float, horizon: int) -> Tensor:
    """V_k = r_π + γ P_π V_{k−1}, for k from 1 to `horizon`."""
    rewards, moves = _chain(mdp, policy)
    values = [rewards]
    for _ in range(horizon - 1):
        values.append(rewards + gamma * (moves @ values[-1]))
    return torch.stack(values)


def _chain(mdp: MDP, policy: Tensor) -> tuple[Tensor, Tensor]:
    """r_π as [state], and P_π as [state, next state] without the steps that terminate."""
    same_shape(policy, mdp.allowed)
    chances = policy[..., None] * mdp.probabilities
    moves = chances.new_zeros(len(policy), len(policy))
    moves = moves.scatter_add(1, mdp.next_states.flatten(1), (chances * ~mdp.terminated).flatten(1))
    return (chances * mdp.rewards).sum((1, 2)), moves


def _leads_to(moves: Tensor, goals: Tensor) -> Tensor:
    """The states from which one of `goals` can be reached."""
    while not torch.equal(grown := goals | (moves[:, goals] > 0).any(1), goals):
        goals = grown
    return goals
