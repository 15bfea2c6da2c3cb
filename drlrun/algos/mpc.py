"""Model-predictive control through a learned ensemble, after Nagabandi et al. (2018) and Chua et al. (2018)."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.registry import register
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Count, CountOrZero, Fraction, PositiveFraction, Range
from drlrun.data.replay import Replay
from drlrun.data.transitions import Transitions
from drlrun.nets.critics import action_features
from drlrun.nets.dynamics import Step
from drlrun.parts.planner import Planner, Search
from drlrun.tape import repeat, tape


@dataclass(frozen=True, kw_only=True)
class MPCConfig(GradientConfig):
    ensemble: Annotated[int, Range(1, 32, "a whole number from 1 to 32")]
    horizon: Annotated[int, Range(1, 200, "a whole number from 1 to 200")]
    action_repeat: Annotated[int, Range(1, 200, "a whole number from 1 to 200")]
    candidates: Annotated[int, Range(2, 2048, "a whole number from 2 to 2048")]
    iterations: Annotated[int, Range(1, 10, "a whole number from 1 to 10")]
    elite_fraction: PositiveFraction
    buffer_size: Count
    batch_size: Count
    warmup_steps: CountOrZero
    rollout_steps: Count
    updates_per_train: Count
    epsilon: Fraction

    def unused(self) -> dict[str, str]:
        shooting = {"algo.elite_fraction": "algo.iterations=1 is random shooting"} if self.iterations == 1 else {}
        return shooting | {"env.normalize_rewards": "mpc's model standardises them itself"}


@register("algo", "mpc")
class MPC(Agent):
    """Fit a model to real transitions, and plan through it afresh at every step."""

    config: MPCConfig
    policy: Planner
    needs_bounded_actions = True

    @classmethod
    def make_policy(cls, blueprint: Blueprint[MPCConfig]) -> Planner:
        search = Search(*(getattr(blueprint.algo, key) for key in Search._fields))
        return Planner(blueprint.architecture(), search, child_seed(blueprint.seed, "planning"))

    def __init__(self, blueprint: Blueprint[MPCConfig]) -> None:
        super().__init__(blueprint)
        self.replay = Replay(blueprint.spaces, self.config.buffer_size, blueprint.env.num_envs)
        self.optimizer = self.make_optimizer(self.policy)

    def learn(self) -> Metrics:
        warming_up = self.steps < self.config.warmup_steps
        new = self.collect_steps(self.config.rollout_steps, self.act_randomly if warming_up else self.act)
        self.replay.add(new)
        errors = self.prediction_errors(new)  # held out, since no update has seen these steps yet
        self.rescale(new)
        return errors | {"loss/model": repeat(self.update, self.config.updates_per_train)}

    @tape
    def update(self) -> Tensor:
        """Each member gets a minibatch of its own."""
        batches = [self.replay.sample(self.config.batch_size, self.learning_noise) for _ in range(self.config.ensemble)]
        loss = torch.stack([self.policy.model.loss(k, self.encoded(batch)) for k, batch in enumerate(batches)]).mean()
        self.optimizer.minimize(loss)
        return loss

    @tape
    @torch.no_grad()
    def prediction_errors(self, rollout: Transitions) -> Metrics:
        """Of one step ahead, over all members."""
        model, step, members = self.policy.model, self.encoded(rollout.flat()), range(self.config.ensemble)
        predictions = [model.predict(member, step.features, step.actions) for member in members]
        features, rewards, termination = map(torch.stack, zip(*predictions, strict=True))
        return {
            "model/observation_error": (features - step.features - step.outcomes[:, :-1]).abs().mean(),
            "model/reward_error": (rewards - step.outcomes[:, -1]).abs().mean(),
            "model/termination_error": (termination - step.terminated).abs().mean(),
        }

    @tape
    def rescale(self, rollout: Transitions) -> None:
        """Both normalisers move before the fit, so that the model which plans is the one that was fitted."""
        self.experience.refresh()
        self.policy.model.outcomes.observe(self.encoded(rollout.flat()).outcomes)
        self.policy.model.outcomes.refresh()

    def encoded(self, batch: Transitions) -> Step:
        features, following = map(self.policy.features, (batch.observations, batch.next_observations))
        outcomes = torch.cat([following - features, batch.rewards[:, None]], 1)
        return Step(features, action_features(batch.actions, self.policy.actions), outcomes, batch.terminated.float())

    @tape
    def act(self, observations: Tensor) -> Tensor:
        """The plan's first action, or with probability ε a random one, which shows the model what else there is."""
        return self.explorer.epsilon_greedy(observations, self.policy.greedy(observations), self.config.epsilon)

    @tape
    def act_randomly(self, observations: Tensor) -> Tensor:
        return self.explorer.random(observations)

    @classmethod
    def check(cls, blueprint: Blueprint[MPCConfig]) -> None:
        super().check(blueprint)
        Replay.require_room(blueprint.spaces, blueprint.algo.buffer_size, blueprint.env.num_envs, "algo.buffer_size")
