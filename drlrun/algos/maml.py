"""Model-agnostic meta-learning (Finn et al., 2017): the weights from which a gradient step best solves a new task."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from drlrun.algos.adaptation import AdaptationConfig, Learner, TaskEvaluator, draw_task
from drlrun.algos.agent import Agent, Blueprint, Metrics
from drlrun.algos.on_policy import require_episodes_to_compare, unused_spread
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.core.settings import Count, Positive
from drlrun.data.transitions import Transitions
from drlrun.envs.make import describe
from drlrun.envs.settings import EnvConfig
from drlrun.nets.policies import Policy, StochasticPolicy


@dataclass(frozen=True, kw_only=True)
class MAMLConfig(AdaptationConfig):
    start: Literal["maml", "joint", "random"]
    tasks_per_batch: Count
    initial_std: Positive

    def unused(self) -> dict[str, str]:
        keys = ("lr", "lr_schedule", "optimizer", "max_grad_norm") if self.start == "random" else ()
        return {f"algo.{key}": "a random start is never updated" for key in keys}


@register("algo", "maml")
class MAML(Agent):
    """Climbs the return after adapting, differentiating through the adaptation."""

    config: MAMLConfig
    uses_estimator = True

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        self.learner = Learner(self.policy, blueprint)

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        config, env, estimator = blueprint.algo, blueprint.env, blueprint.estimator
        assert estimator
        require(
            config.tasks,
            "maml learns over a family of tasks. Give ranges of the env's kwargs, as in "
            "env=pendulum 'algo.tasks.g=[5,15]', or try env=compass.",
        )
        require(
            not estimator.needs & {"critic", "gradient"},
            "maml needs an advantage for each step, and has no critic. Choose estimator=reward_to_go or mean_baseline.",
        )
        require_episodes_to_compare(estimator, config.episodes_per_batch)
        for end in (0, 1):
            kwargs = {key: float(ends[end]) for key, ends in config.tasks.items()}
            ours, theirs = blueprint.spaces, describe(replace(env, kwargs=kwargs | env.kwargs))
            require(
                (ours.observations.parts, ours.actions.width) == (theirs.observations.parts, theirs.actions.width),
                f"The task {kwargs} has other spaces than {env.id} by default, and one policy must fit all tasks.",
            )

    @classmethod
    def unused(cls, blueprint: Blueprint) -> dict[str, str]:
        unused = super().unused(blueprint) | unused_spread(blueprint)
        return unused | {
            "env.normalize_rewards": "maml has no critic to scale them for; see estimator.normalize",
            "env.compiled": "each task is a Gymnasium env of its own",
            "reward_from": "each task has its own reward",
            "eval.animate": "each evaluation plays many tasks",
        }

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> Policy:
        return StochasticPolicy(blueprint.architecture(), blueprint.algo.initial_std)

    @classmethod
    def make_evaluator(
        cls, policy: Policy, blueprint: Blueprint, env: EnvConfig, episodes: int, stochastic: bool
    ) -> TaskEvaluator:
        return TaskEvaluator(policy, blueprint, env, episodes, stochastic)

    def learn(self) -> Metrics:
        objectives, batches = zip(*(self.visit_task() for _ in range(self.config.tasks_per_batch)), strict=True)
        loss = -torch.stack(objectives).mean()
        metrics = {} if self.config.start == "random" else {"gradient/norm": self.optimizer.minimize(loss)}
        self.policy.features.observe(torch.cat([batch.observations for batch in batches]))
        self.policy.features.refresh()
        return metrics | {"loss/policy": loss.detach()}

    def visit_task(self) -> tuple[Tensor, Transitions]:
        """J(θ′) on a new task, after adapting to it. The controls do not adapt in training, so theirs is J(θ)."""
        config, learner, seed = self.config, self.learner, int(self.learning_noise.integers(2**62, 1))
        with learner.visiting(draw_task(self.blueprint.env, config.tasks, seed), self.collector, seed):
            return learner.try_out(learner.adapt(config.adapt_steps if config.start == "maml" else 0))
