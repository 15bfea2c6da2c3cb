"""Online Q-learning (Watkins, 1989): act, then take one gradient step on that one transition."""

from dataclasses import dataclass

from drlrun.algos.agent import Metrics
from drlrun.algos.q_learning import EpsilonGreedy, EpsilonGreedyConfig
from drlrun.core.registry import register
from drlrun.data.transitions import Transitions
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class OnlineQConfig(EpsilonGreedyConfig):
    pass


@register("algo", "online_q")
class OnlineQ(EpsilonGreedy):
    """Q-learning with no replay and no target network."""

    config: OnlineQConfig

    def learn(self) -> Metrics:
        return self.update(self.collect_steps(1))

    @tape
    def update(self, step: Transitions) -> Metrics:
        batch = self.scaled(step.flat())
        return self.regress(batch, self.targets(batch, self.config.gamma, valuer=self.policy))
