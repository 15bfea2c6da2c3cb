"""An intrinsic reward: PPO with a bonus for states in which one network still fails to predict a random other one.

drlrun train "plugins=[curious]" algo=curious_ppo algo.bonus=0.5
"""

from dataclasses import dataclass

from drlrun import register
from drlrun.algos.agent import Blueprint
from drlrun.algos.ppo import PPO, PPOConfig
from drlrun.core.settings import NonNegative
from drlrun.data.transitions import Transitions
from drlrun.nets.network import Network
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class CuriousConfig(PPOConfig):
    bonus: NonNegative = 1.0


@register("algo", "curious_ppo")
class CuriousPPO(PPO):
    config: CuriousConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.random = Network(self.architecture, outputs=16).requires_grad_(False)
        self.predictor = Network(self.architecture, outputs=16)
        self.predictor_optimizer = self.make_optimizer(self.predictor)

    def collect(self) -> Transitions:
        return self.add_bonus(super().collect())

    @tape
    def add_bonus(self, batch: Transitions) -> Transitions:
        reached = batch.next_observations
        errors = (self.predictor.outputs(reached) - self.random.outputs(reached)).square().mean(1)
        self.predictor_optimizer.minimize(errors.mean())
        return batch._replace(rewards=batch.rewards + self.config.bonus * errors.detach())
