"""The choices of `estimator.baseline`: what is subtracted from the targets to lower the gradient's variance."""

import torch
from torch import Tensor

from drlrun.core.registry import register
from drlrun.estimators.sample import Sample
from drlrun.estimators.settings import needs
from drlrun.maths.baselines import mean_of_group, optimal_baseline


@register("baseline", "none")
@needs()
def none(sample: Sample, targets: Tensor) -> Tensor:
    """0"""
    return torch.zeros_like(targets)


@register("baseline", "mean")
@needs("other_episodes")
def mean(sample: Sample, targets: Tensor) -> Tensor:
    """The mean target at step t of the other episodes still running; for `trajectory`, the others' mean return."""
    if sample.config.target == "trajectory":
        totals = targets[sample.batch.ends]
        one_group = torch.zeros_like(totals, dtype=torch.long)
        return mean_of_group(totals, one_group, sample.config.leave_one_out)[sample.episodes]
    return mean_of_group(targets, sample.times, sample.config.leave_one_out)


@register("baseline", "optimal")
@needs("other_episodes")
def optimal(sample: Sample, targets: Tensor) -> Tensor:
    """The constant that minimises the gradient's variance."""
    g, h = sample.scores, sample.episode_gradients(targets)
    return optimal_baseline(g, h, sample.config.leave_one_out, per_parameter=False)[sample.episodes]


@register("baseline", "optimal_per_parameter")
@needs("other_episodes", "gradient")
def optimal_per_parameter(sample: Sample, targets: Tensor) -> Tensor:
    """The same for each parameter apart, as [episode, parameter]."""
    g, h = sample.scores, sample.episode_gradients(targets)
    return optimal_baseline(g, h, sample.config.leave_one_out, per_parameter=True)


@register("baseline", "value")
@needs("critic")
def value(sample: Sample, targets: Tensor) -> Tensor:
    """V(s_t)"""
    return sample.values
