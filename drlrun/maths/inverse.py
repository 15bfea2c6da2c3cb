"""The formulas of inverse RL: how likely demonstrations are under a reward."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import softplus

from drlrun.maths.distributions import HALF_LOG_TWO_PI, IMPOSSIBLE, Gaussian
from drlrun.maths.exact import MDP, action_values, policy_values, within_rounding
from drlrun.maths.returns import td_target
from drlrun.maths.shapes import same_shape

MOST_IMPROVEMENTS = 100  # this is Newton's method, which takes a handful
BOUND = 1 - 1e-5  # rounding may put a recorded action just inside the bound of 1
LONGEST_END = 1000  # steps, for γ = 1
LEAST_TAIL = 1e-4  # erf is too coarse for smaller ones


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


def clipped_log_prob(gaussian: Gaussian, actions: Tensor) -> Tensor:
    """log π of what the env gets, clip(a, −1, 1): the density inside the bounds, and on one its whole tail's mass."""
    same_shape(actions, gaussian.mean)
    z = (actions.clamp(-1, 1) - gaussian.mean) / gaussian.std
    tails = (1 - torch.erf(actions.clamp(-1, 1) * z / 2**0.5)) / 2
    densities = -0.5 * z.square() - gaussian.log_std - HALF_LOG_TWO_PI
    return torch.where(actions.abs() > BOUND, tails.clamp(min=LEAST_TAIL).log(), densities).sum(-1)


def surprise(logits: Tensor, ended_logit: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    """−E[log sigmoid(logit)], over some steps and over the absorbing state that follows each end for 1 / (1 − γ) steps.

    Without that state, a discriminator could not see how long episodes last (Kostrikov et al., 2019).
    """
    same_shape(logits, terminated)
    ended = terminated.float().mean() / max(1 - gamma, 1 / LONGEST_END)
    return (softplus(-logits).mean() + ended * softplus(-ended_logit)) / (1 + ended)
