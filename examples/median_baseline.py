"""Your own estimator: a target or, as here, a baseline. Every policy-gradient algorithm can use it.

drlrun train "plugins=[median_baseline]" algo=reinforce estimator=vanilla estimator.baseline=median
"""

import torch

from drlrun import register
from drlrun.estimators.sample import Sample
from drlrun.estimators.settings import needs


@register("baseline", "median")
@needs("other_episodes")
def median(sample: Sample, targets: torch.Tensor) -> torch.Tensor:
    """The median first target of the other episodes."""
    firsts = targets[sample.times == 0]
    others = firsts.repeat(len(firsts), 1)
    if sample.config.leave_one_out:
        others.fill_diagonal_(torch.nan)
    return others.nanmedian(1).values[sample.episodes]
