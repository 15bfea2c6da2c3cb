"""The choices of `estimator.target`: what each step's action is credited with."""

from torch import Tensor

from drlrun.core.registry import register
from drlrun.estimators.sample import Sample
from drlrun.estimators.settings import needs
from drlrun.maths import returns


@register("target", "trajectory")
@needs("episodes")
def trajectory(sample: Sample) -> Tensor:
    """The whole episode's return Σ γ^t r_t, at every step."""
    return reward_to_go(sample)[returns.first_steps(sample.batch.ends)]


@register("target", "reward_to_go")
@needs("episodes")
def reward_to_go(sample: Sample) -> Tensor:
    """Σ_{t′≥t} γ^(t′−t) r_t′: an action cannot cause the rewards before it."""
    return returns.discounted_sums(sample.batch.rewards, sample.batch.ends, sample.gamma)


@register("target", "td")
@needs("critic")
def td(sample: Sample) -> Tensor:
    """r + γ V(s′)"""
    return returns.td_target(sample.batch.rewards, sample.next_values, sample.batch.terminated, sample.gamma)


@register("target", "n_step")
@needs("critic", "n")
def n_step(sample: Sample) -> Tensor:
    """n rewards, then the critic."""
    batch, n = sample.batch, sample.config.n
    return returns.n_step_return(batch.rewards, sample.next_values, batch.terminated, batch.ends, sample.gamma, n)


@register("target", "gae")
@needs("critic", "lam")
def gae(sample: Sample) -> Tensor:
    """The λ-weighted mix of all n-step targets."""
    batch, lam = sample.batch, sample.config.lam
    return returns.lambda_return(batch.rewards, sample.next_values, batch.terminated, batch.ends, sample.gamma, lam)
