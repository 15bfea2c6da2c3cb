"""Off-policy rounds that share a replay of the tape are the rounds that would have run one by one."""

import pytest
import torch

from drlrun.algos.dqn import DQN
from drlrun.core.registry import register
from drlrun.run.driver import driver
from drlrun.run.state import agent_state
from tests.support import build, tiny

ROUNDS = "env.num_envs=1", "algo.train_every=1", "algo.updates_per_train=1"
MOVING = "algo.lr_schedule=linear", "env.normalize_observations=true", "env.normalize_rewards=true", "total_steps=160"


@register("algo", "shaped_dqn")
class Shaped(DQN):
    """Overrides each method of a round, in plain tensor code."""

    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.calls = torch.nn.Buffer(torch.zeros(5))
        self.periodic[self.config.target_every] = lambda: {"calls": self.calls[3].add_(1).clone()}
        self.delayed[3] = lambda: {"delayed": self.calls[4].add_(1).clone()}

    def learn(self):
        self.calls[0] += 1
        return super().learn()

    def collect_steps(self, length, act=None):
        self.calls[1] += 1
        rollout = super().collect_steps(length, act)
        return rollout.with_extras(bonus=rollout.observations[..., 0].abs())

    def sample(self):
        self.calls[2] += 1
        batch = super().sample()
        return batch._replace(rewards=batch.rewards + batch.bonus)


def finish(agent, iterate):
    losses, calls = [], 0
    while agent.steps < agent.blueprint.total_steps:
        losses += iterate().get("loss/q", torch.empty(0)).flatten().tolist()
        calls += 1
    return calls, losses, agent.experience.tally.take_episodes()


@pytest.mark.parametrize(
    "setting",
    [
        *("dqn", "sac", "ddpg", "td3", "shaped_dqn", "td3 algo.warmup_steps=41", "dqn algo.train_every=4"),
        *("td3 algo.policy_delay=3 algo.updates_per_train=2", "dqn env.num_envs=3 algo.train_every=2"),
        "td3 env.num_envs=2 algo.warmup_steps=41",
    ],
)
def test_rounds_in_one_replay_equal_rounds_one_by_one(setting, caplog):
    algo, *more = setting.split()
    together, apart, plain = (build(*tiny(algo), *ROUNDS, *more, *MOVING) for _ in range(3))
    in_bulk, singly = driver(together), driver(apart)
    few, *ours = finish(together, lambda: in_bulk(160))
    many, *stepwise = finish(apart, lambda: singly(apart.steps + 1))
    all_rounds, *theirs = finish(plain, plain.iterate)
    assert few < many == all_rounds
    assert ours == stepwise == theirs and len(ours[0]) == plain.updates
    torch.testing.assert_close(agent_state(together), agent_state(plain), rtol=0, atol=0)
    assert not caplog.records


def test_every_override_and_task_runs_as_often_as_it_is_due():
    agent = build(*tiny("shaped_dqn"), *ROUNDS, "total_steps=150")
    iterate = driver(agent)
    finish(agent, lambda: iterate(150))
    assert agent.calls.tolist() == [150, 150, 110, 3, 36]
    assert not torch.equal(agent.target.network.head.weight, build(*tiny("dqn")).target.network.head.weight)
