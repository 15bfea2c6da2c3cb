"""Maximum causal entropy inverse RL (Ziebart et al., 2010), solved exactly on a transition table."""

from dataclasses import dataclass

import torch
from torch import nn

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.core.settings import Count, ExpertSource, Location, NonNegative
from drlrun.maths.inverse import soft_log_policy, soft_values
from drlrun.nets.rewards import Reward
from drlrun.parts.demonstrations import NO_REWARD, require_source, unused_source
from drlrun.parts.planning import TablePolicy, require_table, unused_by_planning


@dataclass(frozen=True, kw_only=True)
class MaxEntIRLConfig(GradientConfig):
    dataset: Location | None
    expert: ExpertSource | None
    expert_episodes: Count
    state_only: bool
    reward_penalty: NonNegative

    def __post_init__(self) -> None:
        require_source(self.name, self.dataset, self.expert)
        require(self.gamma < 1, f"{self.name} needs algo.gamma below 1, or a loop would earn endless entropy.")

    def unused(self) -> dict[str, str]:
        return unused_by_planning(self.name) | NO_REWARD | unused_source(self.dataset)


@register("algo", "maxent_irl")
class MaxEntIRL(Agent):
    """Finds the reward whose soft-optimal policy makes the demonstrated actions most likely.

    In expectation, the gradient is the expert's discounted visits less that policy's.
    """

    config: MaxEntIRLConfig
    policy: TablePolicy
    action_kinds = ("Discrete",)
    collects = False
    unit = "iterations"
    dataset_fields = ()

    @classmethod
    def make_policy(cls, blueprint: Blueprint[MaxEntIRLConfig]) -> TablePolicy:
        return TablePolicy(blueprint.architecture())

    def __init__(self, blueprint: Blueprint[MaxEntIRLConfig]) -> None:
        super().__init__(blueprint)
        assert blueprint.table and blueprint.dataset
        self.table, steps = blueprint.table, blueprint.dataset
        self.reward = Reward(self.architecture, self.config.state_only)  # what `reward_from` reads
        self.optimizer = self.make_optimizer(self.reward)
        self.values = nn.Buffer(torch.zeros_like(self.table.start))
        pairs, share = (self.policy.states(steps.observations), steps.actions), 1 / len(steps.actions)
        self.shares = torch.zeros(self.table.allowed.shape).index_put(pairs, torch.tensor(share), accumulate=True)

    def learn(self) -> Metrics:
        gamma, mdp = self.config.gamma, self.reward.in_table(self.table)
        values = soft_values(mdp, gamma, guess=self.values)
        log_policy = soft_log_policy(mdp, values, gamma)
        loss = -(self.shares * log_policy).sum()
        norm = self.optimizer.minimize(loss + self.config.reward_penalty * mdp.rewards.square().mean())

        self.values.copy_(values.detach())
        changes = self.policy.make_greedy(self.table, log_policy.detach())
        return {"loss/reward": loss, "policy/changes": changes, "gradient/norm": norm}

    @classmethod
    def check(cls, blueprint: Blueprint[MaxEntIRLConfig]) -> None:
        super().check(blueprint)
        require_table(blueprint.table, blueprint.algo.name, blueprint.env.id)
