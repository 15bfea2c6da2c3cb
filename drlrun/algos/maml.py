"""Model-agnostic meta-learning (Finn et al., 2017): the weights from which a gradient step best solves a new task."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Count, InitialSpread, Positive
from drlrun.data.transitions import Transitions
from drlrun.envs.make import describe
from drlrun.envs.settings import EnvConfig
from drlrun.evaluation.tasks import Family, TaskEvaluator
from drlrun.nets.policies import Policy, StochasticPolicy
from drlrun.parts.adaptation import Adapter, draw_task
from drlrun.parts.batch_size import size_of_batch


@dataclass(frozen=True, kw_only=True)
class MAMLConfig(GradientConfig):
    tasks: dict[str, list[Any]]
    eval_tasks: Count
    episodes_per_batch: Count
    adapt_steps: Count
    adapt_lr: Positive
    start: Literal["maml", "joint", "random"]
    tasks_per_batch: Count
    initial_std: InitialSpread

    def __post_init__(self) -> None:
        for key, ends in self.tasks.items():
            is_pair = isinstance(ends, list) and len(ends) == 2 and all(type(end) in (int, float) for end in ends)
            require(
                is_pair and np.isfinite(ends).all() and ends[0] < ends[1],
                f"algo.tasks.{key} must be a range [LOW,HIGH] of two rising numbers, not {ends!r}.",
            )

    def unused(self) -> dict[str, str]:
        keys = ("lr", "lr_schedule", "optimizer", "max_grad_norm", "weight_decay") if self.start == "random" else ()
        return {f"algo.{key}": "a random start is never updated" for key in keys} | {
            "env.normalize_rewards": "maml has no critic to scale them for; see estimator.normalize",
            "env.compiled": "each task is a Gymnasium env of its own",
            "reward_from": "each task has its own reward",
            "eval.animate": "each evaluation plays many tasks",
        }


@register("algo", "maml")
class MAML(Agent):
    """Climbs the return after adapting, differentiating through the adaptation."""

    config: MAMLConfig
    uses_estimator = True

    @classmethod
    def make_policy(cls, blueprint: Blueprint[MAMLConfig]) -> Policy:
        return StochasticPolicy(blueprint.architecture(), blueprint.algo.initial_std)

    def __init__(self, blueprint: Blueprint[MAMLConfig]) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        self.adapter = _adapter(self.policy, blueprint)

    def learn(self) -> Metrics:
        """One step up the mean over tasks of J(θ′), where θ′ = θ + α∇J(θ) is a function of θ."""
        objectives, batches = zip(*(self.visit_task() for _ in range(self.config.tasks_per_batch)), strict=True)
        loss = -torch.stack(objectives).mean()
        metrics = {} if self.config.start == "random" else {"gradient/norm": self.optimizer.minimize(loss)}
        self.experience.normalize_by(torch.cat([batch.observations for batch in batches]))
        return metrics | {"loss/policy": loss}

    def visit_task(self) -> tuple[Tensor, Transitions]:
        """J(θ′) on a new task, after adapting to it. The controls do not adapt in training, so theirs is J(θ)."""
        config, seed = self.config, int(self.learning_noise.integers(2**62, 1))
        self.adapter.restart(seed)
        with self.experience.visiting(
            draw_task(self.blueprint.env, config.tasks, seed), child_seed(seed, "envs")
        ) as task:
            adapted = self.adapter.adapt(task, config.adapt_steps if config.start == "maml" else 0)
            return self.adapter.try_out(task, adapted)

    @classmethod
    def make_evaluator(
        cls, policy: Policy, blueprint: Blueprint[MAMLConfig], env: EnvConfig, episodes: int, stochastic: bool
    ) -> TaskEvaluator:
        family = Family(blueprint.algo.tasks, blueprint.algo.eval_tasks, blueprint.algo.adapt_steps)
        return TaskEvaluator(_adapter(policy, blueprint), family, env, episodes, stochastic)

    @classmethod
    def check(cls, blueprint: Blueprint[MAMLConfig]) -> None:
        super().check(blueprint)
        config, env, estimator = blueprint.algo, blueprint.env, blueprint.estimator
        assert estimator
        require(
            config.tasks,
            "maml learns over a family of tasks. Give ranges of the env's kwargs, as in "
            'env=pendulum "algo.tasks.g=[5,15]", or try env=compass.',
        )
        require(
            not estimator.needs & {"critic", "gradient"},
            "maml needs an advantage for each step, and has no critic. Choose estimator=reward_to_go or mean_baseline.",
        )
        size_of_batch(config, estimator, env.num_envs)  # refuses too few episodes
        for end in (0, 1):
            kwargs = {key: float(ends[end]) for key, ends in config.tasks.items()}
            ours, theirs = blueprint.spaces, describe(replace(env, kwargs=kwargs | env.kwargs))
            require(
                (ours.observations.parts, ours.actions.width) == (theirs.observations.parts, theirs.actions.width),
                f"The task {kwargs} has other spaces than {env.id} by default, and one policy must fit all tasks.",
            )

    @classmethod
    def unused(cls, blueprint: Blueprint[MAMLConfig]) -> dict[str, str]:
        spread = {} if blueprint.spaces.actions.continuous else {"algo.initial_std": "the actions are discrete"}
        return super().unused(blueprint) | spread


def _adapter(start: Policy, blueprint: Blueprint[MAMLConfig]) -> Adapter:
    config = blueprint.algo
    assert blueprint.estimator
    return Adapter(start, blueprint.estimator, config.gamma, config.episodes_per_batch, config.adapt_lr)
