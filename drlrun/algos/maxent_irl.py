"""Maximum causal entropy inverse RL (Ziebart et al., 2010), solved exactly on a transition table."""

import torch

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.demonstrations import demonstrations
from drlrun.algos.inverse import Inverse, InverseConfig
from drlrun.algos.planning import Planning
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.maths.inverse import soft_log_policy, soft_values


@register("algo", "maxent_irl")
class MaxEntIRL(Inverse, Planning):
    """Finds the reward whose soft-optimal policy makes the demonstrated actions most likely.

    In expectation, the gradient is the expert's discounted visits less that policy's.
    """

    config: InverseConfig
    dataset_fields = ()

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.reward)
        steps = demonstrations(blueprint)
        pairs, share = (self.policy.states(steps.observations), steps.actions), 1 / len(steps.actions)
        self.shares = torch.zeros(self.table.allowed.shape).index_put(pairs, torch.tensor(share), accumulate=True)

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        require(blueprint.algo.gamma < 1, "maxent_irl needs algo.gamma below 1, or a loop would earn endless entropy.")

    @classmethod
    def unused(cls, blueprint: Blueprint) -> dict[str, str]:
        return {key: reason for key, reason in super().unused(blueprint).items() if key != "network"}

    def learn(self) -> Metrics:
        gamma, mdp = self.config.gamma, self.reward.in_table(self.table)
        values = soft_values(mdp, gamma, guess=self.values)
        log_policy = soft_log_policy(mdp, values, gamma)
        loss = -(self.shares * log_policy).sum()
        norm = self.optimizer.minimize(loss + self.config.reward_penalty * mdp.rewards.square().mean())

        self.values.copy_(values.detach())
        changes = self.improve(log_policy.detach())
        return {"loss/reward": loss.detach(), "policy/changes": changes, "gradient/norm": norm}
