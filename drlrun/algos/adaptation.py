"""Tasks drawn from ranges of env kwargs, a policy's adaptation to one, and evaluation before and after it."""

import copy
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call

from drlrun.algos.agent import Blueprint, GradientConfig
from drlrun.core.errors import require
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Count, Positive
from drlrun.data.collector import Collector
from drlrun.data.transitions import Transitions
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.settings import EnvConfig
from drlrun.estimators.gradient import advantages
from drlrun.estimators.sample import Sample
from drlrun.evaluation.episodes import Evaluation, Evaluator
from drlrun.maths.noise import Noise
from drlrun.nets.policies import Policy
from drlrun.tape import tape

Weights = dict[str, Tensor]


@dataclass(frozen=True, kw_only=True)
class AdaptationConfig(GradientConfig):
    tasks: dict[str, Any]
    eval_tasks: Count
    episodes_per_batch: Count
    adapt_steps: Count
    adapt_lr: Positive

    def __post_init__(self) -> None:
        for key, ends in self.tasks.items():
            is_pair = isinstance(ends, list) and len(ends) == 2 and all(type(end) in (int, float) for end in ends)
            require(
                is_pair and np.isfinite(ends).all() and ends[0] < ends[1],
                f"algo.tasks.{key} must be a range [LOW,HIGH] of two rising numbers, not {ends!r}.",
            )


def draw_task(env: EnvConfig, ranges: dict[str, Any], seed: int) -> EnvConfig:
    """Uniformly from the ranges. A kwarg that the env's config sets stays as it is."""
    drawn = {key: np.random.default_rng(child_seed(seed, key)).uniform(*ends) for key, ends in ranges.items()}
    return replace(env, kwargs=drawn | env.kwargs)


class Learner:
    """Adapts the start to a task. Adapted weights are tensors apart from any module, so they can be differentiated."""

    tape_opaque = True

    def __init__(self, start: Policy, blueprint: Blueprint) -> None:
        assert blueprint.estimator
        self.start, self.config, self.estimator = start, blueprint.algo, blueprint.estimator
        acting: Any = copy.deepcopy(start, {id(start.features): start.features}).eval()
        if blueprint.frozen_encoder:
            acting.freeze_encoder()
        self.policy = acting
        self.noise = Noise(0)

    @contextmanager
    def visiting(self, task: EnvConfig, collector: Collector, seed: int) -> Iterator[None]:
        """Begin again from the start, with the collector's envs replaced by the task's."""
        self.policy.load_state_dict(self.start.state_dict())
        self.noise.restart(child_seed(seed, "actions"))
        self.collector, home = collector, collector.envs
        with closing(GymEnvs(replace(task, num_envs=len(home)), child_seed(seed, "envs"))) as away:
            away.steps, away.info, collector.envs = home.steps, home.info, away
            try:
                yield
            finally:
                home.steps, collector.envs = away.steps, home

    @torch.enable_grad()
    def adapt(self, steps: int) -> Weights:
        """θ′ = θ + α∇J(θ), `steps` times over, as a function of the start's weights. From then on it acts by θ′."""
        weights: Weights = {
            name: self.start.get_parameter(name) for name, x in self.policy.named_parameters() if x.requires_grad
        }
        for _ in range(steps):
            objective, _ = self.try_out(weights)
            gradients = torch.autograd.grad(objective, [*weights.values()], create_graph=True, materialize_grads=True)
            weights = {
                name: weights[name] + self.config.adapt_lr * g for name, g in zip(weights, gradients, strict=True)
            }
            self.policy.load_state_dict(weights, strict=False)
        return weights

    def try_out(self, weights: Weights) -> tuple[Tensor, Transitions]:
        """Fresh episodes, and E[A π/π_old] on them, whose gradient is the policy gradient.

        E[A log π] has that gradient too, but its second derivative leaves out how θ changes which actions are tried.
        """
        batch = self.collector.episodes(self.act, self.config.episodes_per_batch)
        sample = Sample(batch, self.estimator, self.config.gamma, self.policy, None)
        log_probs = functional_call(self.policy, weights, batch.observations).log_prob(batch.actions)
        return ((log_probs - log_probs.detach()).exp() * advantages(sample)).mean(), batch

    @tape
    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        return self.policy(observations).sample(self.noise)


class TaskEvaluator(Evaluator):
    """On each of `algo.eval_tasks` tasks, plays the same starts before and after adapting."""

    def __init__(self, start: Policy, blueprint: Blueprint, env: EnvConfig, episodes: int, stochastic: bool) -> None:
        self.learner, self.env, self.config = Learner(start, blueprint), env, blueprint.algo
        super().__init__(self.learner.policy, env, episodes, self.config.gamma, stochastic)

    def run(self, seed: int) -> Evaluation:
        seeds = [child_seed(seed, "task", number) for number in range(self.config.eval_tasks)]
        before, after = zip(*map(self._try_task, seeds), strict=True)
        return Evaluation(
            returns=[total for task in after for total in task.returns],
            discounted=[total for task in after for total in task.discounted],
            lengths=[length for task in after for length in task.lengths],
            first_observations=torch.cat([task.first_observations for task in after]),
            capped=self.collector.capped,
            returns_before=[total for task in before for total in task.returns],
        )

    def _try_task(self, seed: int) -> tuple[Evaluation, Evaluation]:
        with self.learner.visiting(draw_task(self.env, self.config.tasks, seed), self.collector, seed):
            before = super().run(seed)
            self.learner.adapt(self.config.adapt_steps)  # on later starts than those just played
            self.collector.take_episodes()
            return before, super().run(seed)
