"""The policy gradient (1/N) Σ_episodes Σ_t g_t (target_t − baseline_t), from the chosen target and baseline."""

from torch import Tensor

from drlrun.estimators.sample import Sample
from drlrun.estimators.settings import VALUE_TARGETS
from drlrun.maths.gradients import flat_gradient
from drlrun.maths.losses import standardize
from drlrun.maths.shapes import same_shape


def advantages(sample: Sample) -> Tensor:
    """What multiplies each step's g_t. A baseline for each parameter has no place here, and is left to `ascent`."""
    if "gradient" in sample.config.needs:
        return sample.step_weights * sample.targets
    same_shape(sample.targets, sample.baselines, sample.batch.rewards)
    differences = sample.targets - sample.baselines
    return sample.step_weights * (standardize(differences) if sample.config.normalize else differences)


def value_targets(sample: Sample) -> Tensor:
    """What the critic is fitted to."""
    return sample.target(VALUE_TARGETS[sample.config.value_target])


def ascent(objective: Tensor, sample: Sample) -> Tensor:
    """∇ objective in the policy's weights, as a flat vector, less any baseline that is per parameter."""
    gradient = flat_gradient(objective, sample.parameters)
    return gradient - (sample.scores * sample.baselines).mean(0) if "gradient" in sample.config.needs else gradient


def policy_gradient(sample: Sample, entropy_weight: float = 0.0) -> tuple[Tensor, dict[str, Tensor]]:
    """∇J as a flat vector, with a bonus for each visited state's entropy, and diagnostics."""
    batch, distribution = sample.batch, sample.policy(sample.batch.observations)
    entropy, episodes = distribution.entropy(), batch.ends.sum()
    objective = (distribution.log_prob(batch.actions) * advantages(sample)).sum() / episodes
    gradient = ascent(objective + entropy_weight * entropy.sum() / episodes, sample)
    return gradient, {"loss/policy": -objective.detach(), "policy/entropy": entropy.mean().detach()}
