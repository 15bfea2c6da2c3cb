"""Deep Q-learning (Mnih et al., 2015)."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Count, Fraction, PositiveFraction, Range
from drlrun.data.priorities import Priorities
from drlrun.data.transitions import Transitions
from drlrun.maths.distributions import pick
from drlrun.maths.losses import huber_error, squared_error
from drlrun.maths.noise import StickyNoise
from drlrun.maths.returns import td_target
from drlrun.maths.schedules import ramp
from drlrun.nets.policies import QPolicy
from drlrun.nets.value_policies import DuelingQPolicy
from drlrun.parts.exploration import Explorer
from drlrun.parts.target import Target
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class DQNConfig(OffPolicyConfig):
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction
    stickiness: Fraction
    loss: Literal["squared", "huber"]
    replay: bool
    target_network: bool
    target_every: Count
    tau: PositiveFraction
    double: bool
    dueling: bool
    n_step: Annotated[int, Range(1, 100, "a whole number from 1 to 100")]
    prioritized: bool
    priority_exponent: Fraction
    priority_correction: Fraction

    def __post_init__(self) -> None:
        require(self.replay or not self.prioritized, "algo.prioritized=true needs algo.replay=true.")

    def unused(self) -> dict[str, str]:
        switches = {
            "replay": ["buffer_size"],
            "target_network": ["target_every", "tau", "double"],
            "prioritized": ["priority_exponent", "priority_correction"],
        }
        off = [switch for switch in switches if not getattr(self, switch)]
        return {f"algo.{key}": f"algo.{switch} is false" for switch in off for key in switches[switch]}

    def capacity(self, num_envs: int) -> int:
        """Without replay, a round of updates sees only the steps since the last one."""
        return self.buffer_size if self.replay else self.train_every + -self.train_every % num_envs


@register("algo", "dqn")
class DQN(OffPolicy):
    """Q-learning from a replay buffer, toward a target network."""

    config: DQNConfig
    policy: QPolicy  # Q(s, ·), and the policy that is greedy in it
    action_kinds = ("Discrete",)

    @classmethod
    def make_policy(cls, blueprint: Blueprint[DQNConfig]) -> QPolicy:
        return (DuelingQPolicy if blueprint.algo.dueling else QPolicy)(blueprint.architecture())

    def __init__(self, blueprint: Blueprint[DQNConfig]) -> None:
        super().__init__(blueprint)
        config = self.config
        self.optimizer = self.make_optimizer(self.policy)
        self.target = Target(self.policy) if config.target_network else None
        if self.target:
            self.periodic[config.target_every] = self.move_target
        self.replay.look_ahead(config.n_step, config.gamma)
        if config.stickiness:  # random actions that are held for a while go further than those that dither
            shape = blueprint.env.num_envs, blueprint.spaces.actions.width
            self.sticky_noise = StickyNoise(child_seed(blueprint.seed, "exploration"), config.stickiness, *shape)
            self.explorer = Explorer(self.architecture, self.sticky_noise)
        if config.prioritized:
            self.replay.priorities = Priorities(self.replay.capacity, config.priority_exponent)

    def epsilon(self) -> Tensor:
        return ramp(self.config.epsilon_start, self.config.epsilon_end, self.config.epsilon_fraction, self.progress)

    @tape
    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        return self.explorer.epsilon_greedy(observations, self.policy.q(observations).argmax(1), self.epsilon())

    @tape
    def update(self) -> Metrics:
        batch = self.sample()
        q, targets = pick(self.policy.q(batch.observations), batch.actions), self.targets(batch)
        weights = None
        if priorities := self.replay.priorities:
            rows = batch.extras["rows"]
            weights = priorities.weights(rows, ramp(self.config.priority_correction, 1, 1, self.progress))
            priorities.revise(rows, q - targets)
        loss = (huber_error if self.config.loss == "huber" else squared_error)(q, targets, weights)
        norm = self.optimizer.minimize(loss)
        return {"loss/q": loss, "value/q": q.mean(), "gradient/norm": norm, "policy/epsilon": self.epsilon()}

    @torch.no_grad()
    def targets(self, batch: Transitions) -> Tensor:
        """y = r + γ max_a Q′(s′, a), where Q′ is the target network. Over n steps, γ becomes γⁿ."""
        next_q = (self.target.network if self.target else self.policy).q(batch.next_observations)
        if self.target and self.config.double:  # Q picks the action, and Q′ only values it
            next_values = pick(next_q, self.policy.q(batch.next_observations).argmax(1))
        else:
            next_values = next_q.amax(1)
        return td_target(batch.rewards, next_values, batch.terminated, batch.extras.get("discounts", self.config.gamma))

    @tape
    def move_target(self) -> None:
        assert self.target
        self.target.follow(self.policy, self.config.tau)

    def value(self, observations: Tensor) -> Tensor:
        return self.policy.q(observations).amax(1)
