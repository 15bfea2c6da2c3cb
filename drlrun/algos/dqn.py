"""Deep Q-learning (Mnih et al., 2015)."""

from dataclasses import dataclass
from typing import Annotated, Literal

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.algos.q_learning import EpsilonGreedy, EpsilonGreedyConfig
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.core.settings import Count, Fraction, PositiveFraction, Range
from drlrun.data.priorities import Priorities
from drlrun.maths.losses import huber_error, squared_error
from drlrun.maths.schedules import ramp
from drlrun.nets.network import Target
from drlrun.nets.policies import QPolicy
from drlrun.nets.value_policies import DuelingQPolicy
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class DQNConfig(OffPolicyConfig, EpsilonGreedyConfig):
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
class DQN(OffPolicy, EpsilonGreedy):
    """Q-learning from a replay buffer, toward a target network."""

    config: DQNConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.target = Target(self.policy) if self.config.target_network else None
        if self.target:
            self.periodic[self.config.target_every] = self.move_target
        if self.config.prioritized:
            self.replay.priorities = Priorities(self.replay.capacity, self.config.priority_exponent)

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> QPolicy:
        return (DuelingQPolicy if blueprint.algo.dueling else QPolicy)(blueprint.architecture())

    @tape
    def update(self) -> Metrics:
        config, priorities = self.config, self.replay.priorities
        rows = self.replay.draw(config.batch_size, self.learning_noise)
        batch, discounts = self.replay.take_stretches(rows, config.n_step, config.gamma)
        valuer = self.target.network if self.target else self.policy
        chooser = self.policy if self.target and config.double else None
        q, targets = self.taken_q(batch), self.targets(self.scaled(batch), discounts, valuer, chooser)
        weights = None
        if priorities:
            weights = priorities.weights(rows, ramp(config.priority_correction, 1, 1, self.progress))
            priorities.revise(rows, q - targets)
        error = huber_error if config.loss == "huber" else squared_error
        return self.minimize(error(q, targets, weights), q)

    @tape
    def move_target(self) -> None:
        assert self.target
        self.target.follow(self.policy, self.config.tau)
