"""The formulas of inverse RL: how likely demonstrations are under a reward."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import softplus

from drlrun.maths.distributions import IMPOSSIBLE
from drlrun.maths.exact import MDP, action_values, policy_values, within_rounding
from drlrun.maths.returns import td_target
from drlrun.maths.shapes import same_shape

MOST_IMPROVEMENTS = 100  # this is Newton's method, which takes a handful


def soft_log_policy(mdp: MDP, values: Tensor, gamma: float) -> Tensor:
    """log π(a|s) = Q(s, a) − log Σ_a′ exp Q(s, a′)"""
    return action_values(mdp, values, gamma).masked_fill(~mdp.allowed, IMPOSSIBLE).log_softmax(1)


def soft_values(mdp: MDP, gamma: float, guess: Tensor) -> Tensor:
    """V(s) = log Σ_a exp Q(s, a): the most return plus entropy, by soft policy iteration from a guess.

    It is differentiable in the rewards. The policy needs no gradient, since V is at its maximum in it.
    """
    values = guess
    for _ in range(MOST_IMPROVEMENTS):
        with torch.no_grad():
            log_policy = soft_log_policy(mdp, values, gamma)
        with_entropy = replace(mdp, rewards=mdp.rewards - log_policy[..., None])
        values, before = policy_values(with_entropy, log_policy.exp(), gamma), values
        if within_rounding(values, before).all():
            break
    return values


def shaped(rewards: Tensor, potentials: Tensor, next_potentials: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    """f = r + γ h(s′) − h(s), with h = 0 after the end. Every h leaves the best policy as it is (Ng et al., 1999)."""
    same_shape(rewards, potentials)
    return td_target(rewards, next_potentials, terminated, gamma) - potentials


def discriminator_loss(expert_logits: Tensor, own_logits: Tensor) -> Tensor:
    """−E_expert[log D] − E_π[log(1 − D)], where D = sigmoid(logit)."""
    return softplus(-expert_logits).mean() + softplus(own_logits).mean()
