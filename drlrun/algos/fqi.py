"""Fitted Q-iteration (Ernst et al., 2005): value iteration by regression, on one fixed dataset."""

import math
from dataclasses import dataclass

from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.registry import register
from drlrun.core.settings import Count, ExpertSource, Fraction, Location
from drlrun.data.replay import Replay
from drlrun.data.transitions import Transitions
from drlrun.maths.distributions import pick
from drlrun.maths.losses import squared_error
from drlrun.maths.returns import td_target
from drlrun.nets.policies import QPolicy
from drlrun.parts.target import Target
from drlrun.tape import repeat, tape

STEPS_AT_ONCE = 1000  # of collecting, between which the run can be saved or stopped


@dataclass(frozen=True, kw_only=True)
class FQIConfig(GradientConfig):
    dataset: Location | None
    dataset_steps: Count
    expert: ExpertSource | None
    expert_epsilon: Fraction
    batch_size: Count
    updates_per_train: Count

    def unused(self) -> dict[str, str]:
        if self.dataset:
            keys = "algo.dataset_steps", "algo.expert", "algo.expert_epsilon", "env.num_envs"
            return dict.fromkeys(keys, "algo.dataset gives the data, so none is collected")
        return {} if self.expert else {"algo.expert_epsilon": "without algo.expert, every action is random"}


@register("algo", "fqi")
class FQI(Agent):
    """Each iteration freezes y = r + γ max Q(s′, ·) and regresses Q(s, a) on it."""

    config: FQIConfig
    policy: QPolicy
    action_kinds = ("Discrete",)
    unit = "iterations"
    scaled_values = True

    @classmethod
    def make_policy(cls, blueprint: Blueprint[FQIConfig]) -> QPolicy:
        return QPolicy(blueprint.architecture())

    def __init__(self, blueprint: Blueprint[FQIConfig]) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        self.frozen = Target(self.policy)  # fixes y without computing it for the whole dataset at once
        if blueprint.dataset is None:
            self.replay = Replay(blueprint.spaces, self.config.dataset_steps, blueprint.env.num_envs)
        else:
            self.experience.normalize_by(blueprint.dataset.observations)
            self.experience.scale_rewards_by(blueprint.dataset)

    def learn(self) -> Metrics:
        missing = self.config.dataset_steps - self.experience.steps
        if missing > 0 and self.blueprint.dataset is None:
            length = math.ceil(min(missing, STEPS_AT_ONCE) / self.blueprint.env.num_envs)
            self.replay.add(self.collect_steps(length, self.follow_expert if self.config.expert else self.act))
            return {}
        self.freeze()
        return repeat(self.update, self.config.updates_per_train)

    @tape
    def act(self, observations: Tensor) -> Tensor:
        return self.explorer.random(observations)

    def follow_expert(self, observations: Tensor) -> Tensor:
        assert self.blueprint.expert
        return self.stray(observations, self.blueprint.expert(observations))

    @tape
    def stray(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Data that holds only the expert's actions says nothing of what the others are worth."""
        return self.explorer.epsilon_greedy(observations, actions, self.config.expert_epsilon)

    @tape
    def freeze(self) -> None:
        self.experience.refresh()  # no more is collected
        self.frozen.follow(self.policy)

    @tape
    def update(self) -> Metrics:
        batch = self.scaled(self.sample())
        next_values = self.frozen.network.q(batch.next_observations).amax(1)
        q = pick(self.policy.q(batch.observations), batch.actions)
        loss = squared_error(q, td_target(batch.rewards, next_values, batch.terminated, self.config.gamma))
        return {"loss/q": loss, "value/q": q.mean(), "gradient/norm": self.optimizer.minimize(loss)}

    def sample(self) -> Transitions:
        dataset, size = self.blueprint.dataset, self.config.batch_size
        if dataset is None:
            return self.replay.sample(size, self.learning_noise)
        return dataset.take(self.learning_noise.integers(len(dataset.rewards), size))

    def value(self, observations: Tensor) -> Tensor:
        return self.policy.q(observations).amax(1)

    @property
    def steps(self) -> int:
        return self.updates // self.config.updates_per_train

    @classmethod
    def check(cls, blueprint: Blueprint[FQIConfig]) -> None:
        super().check(blueprint)
        config = blueprint.algo
        if not config.dataset:
            Replay.require_room(blueprint.spaces, config.dataset_steps, blueprint.env.num_envs, "algo.dataset_steps")
