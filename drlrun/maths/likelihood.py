"""The loss of imitation."""

from torch import Tensor

from drlrun.maths.distributions import Distribution


def negative_log_likelihood(distribution: Distribution, actions: Tensor) -> Tensor:
    """−E[log π(a|s)]: the cross-entropy for discrete actions, and a squared error over a learned variance for a Box."""
    return -distribution.log_prob(actions).mean()
