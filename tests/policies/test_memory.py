"""A policy's memory goes with it through training, evaluation, checkpoints, `load_policy` and export."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from drlrun import load_policy, run
from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.core.records import read_result
from drlrun.core.registry import register
from drlrun.nets.encoders import Encoder
from tests.commands import drlrun, train
from tests.support import build


class Cue(gym.Env):
    """Shows −1 or 1, then 0 twice. The third action pays if it names the cue."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return np.float32([2 * self.cue - 1]), {}

    def step(self, action):
        self.time += 1
        return np.float32([0]), float(self.time == 3 and action == self.cue), self.time == 3, False, {}


gym.register("Cue-v0", Cue)


@register("network", "running_sum")
class RunningSum(Encoder):
    def __init__(self, config, inputs):
        super().__init__(config, inputs)
        self.memory = inputs.memory

    @classmethod
    def memory_size(cls, config):
        return 1

    def forward(self, features):
        return features

    def remember(self, features):
        return features[:, self.memory] + features[:, :1]


CUE = "env.id=Cue-v0", "network=running_sum", "env.normalize_observations=false", "algo.lr=0.03", "eval.episodes=20"
PPO = *CUE, "algo.rollout_steps=16", "total_steps=1280"


@pytest.fixture(scope="module")
def remembering(tmp_path_factory):
    return train(tmp_path_factory.mktemp("memory"), *PPO)


def test_the_memory_follows_each_episode_and_starts_empty():
    steps = build(*CUE, "env.num_envs=2").collect_steps(9)
    for env in range(2):
        (seen, memory), (_, next_memory) = steps.observations[:, env].T, steps.next_observations[:, env].T
        cues = seen[::3].repeat_interleave(3)
        assert torch.equal(memory, cues * torch.tensor([0, 1, 1] * 3)) and torch.equal(next_memory, cues)


def test_ppo_and_dqn_learn_what_needs_memory(remembering, tmp_path):
    dqn = train(tmp_path, *CUE, "algo=dqn", "total_steps=2000", "algo.warmup_steps=100", "algo.target_every=100")
    assert read_result(remembering)["eval_return"] == read_result(dqn)["eval_return"] == 1


def test_a_run_that_stops_within_an_episode_resumes_exactly(remembering, tmp_path):
    run.train(compose_run(PPO), tmp_path, lambda progress: True)
    assert run.resume(tmp_path)["weights_sha256"] == read_result(remembering)["weights_sha256"]


def test_a_loaded_and_an_exported_policy_carry_it(remembering, tmp_path):
    assert drlrun("export", remembering, "--out", tmp_path / "policy.onnx") == 0
    assert drlrun("export", remembering, "--out", tmp_path / "policy.pt2") == 0
    loaded, exported = load_policy(remembering), torch.export.load(tmp_path / "policy.pt2").module()
    for cue in (0, 1, 1, 0):
        loaded.reset()
        memory = torch.zeros(1, 1)
        for seen in (2.0 * cue - 1, 0.0, 0.0):
            action, (actions, memory) = loaded(np.float32([seen])), exported(torch.tensor([[seen]]), memory)
        assert action == actions.item() == cue


def test_an_algorithm_that_cannot_carry_it_is_refused():
    with pytest.raises(UsageError, match="has a memory, which bc cannot carry"):
        compose_run(["algo=bc", "network=running_sum"])


def test_each_row_of_a_batch_has_a_memory_of_its_own(remembering):
    policy, blank = load_policy(remembering), np.zeros((2, 1))
    policy([[-1], [1]])
    assert policy(blank).tolist() == [0, 1]
    policy.reset([True, False])
    policy([[1], [0]])
    assert policy(blank).tolist() == [1, 1]
    with pytest.raises(UsageError, match="reset"):
        policy(blank[0])
