"""Formulas on Q(s, ·), given as [row, action]."""

from torch import Tensor

from drlrun.maths.distributions import pick
from drlrun.maths.returns import td_target
from drlrun.maths.shapes import same_shape


def q_target(
    rewards: Tensor, next_q: Tensor, terminated: Tensor, gamma: float | Tensor, next_actions: Tensor | None = None
) -> Tensor:
    """y = r + γ max_a Q(s′, a), or r + γ Q(s′, a′) where the next actions are given."""
    next_values = next_q.amax(1) if next_actions is None else pick(next_q, next_actions)
    return td_target(rewards, next_values, terminated, gamma)


def dueling(values: Tensor, advantages: Tensor) -> Tensor:
    """Q(s, a) = V(s) + A(s, a) − mean_b A(s, b)"""
    same_shape(values, advantages[:, 0])
    return values[:, None] + advantages - advantages.mean(1, keepdim=True)
