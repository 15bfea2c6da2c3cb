"""Each compiled twin is held to Gymnasium's own env, step for step."""

import functools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from drlrun.config.jobs import compose_run
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.twins import TwinEnvs, training_envs
from tests.support import build

# The corners of each env's states, with room to end episodes and to hit every wall and speed limit.
STATES = {
    "env=cartpole": ([-2.5, -3, -0.22, -3], [2.5, 3, 0.22, 3]),
    "env=pendulum": ([-40, -8], [40, 8]),
    "env=pendulum env.kwargs.g=4": ([-4, -8], [4, 8]),
    "env=mountain_car": ([-1.2, -0.07], [0.6, 0.07]),
    "env=mountain_car_continuous": ([-1.2, -0.07], [0.6, 0.07]),
    "env=acrobot": ([-3.14, -3.14, -12.5, -28], [3.14, 3.14, 12.5, 28]),
}
COPIES, LIMIT = 16, 6


@functools.cache
def pair(overrides):
    env = compose_run([*overrides.split(), f"env.num_envs={COPIES}", f"env.max_episode_steps={LIMIT}"]).env
    twin = training_envs(env, 0)
    assert isinstance(twin, TwinEnvs)
    return twin, GymEnvs(env, 0)


@pytest.mark.parametrize("overrides", STATES)
@given(seed=st.integers(0, 2**32))
def test_a_twin_steps_and_ends_as_gymnasium_does(overrides, seed):
    (twin, own), random = pair(overrides), np.random.default_rng(seed)
    own.restart(seed)
    twin.times.zero_()
    space, states = twin.spaces.actions, random.uniform(*STATES[overrides], (COPIES, len(STATES[overrides][0])))
    for _ in range(LIMIT + 2):
        for env, state in zip(own.copies, states, strict=True):
            env.unwrapped.state = state.copy()
        twin.states.copy_(torch.from_numpy(states.T))
        continuous = random.uniform(-1.3, 1.3, (COPIES, 1)).astype(np.float32)
        actions = continuous if space.continuous else random.integers(space.width, size=COPIES)
        ours, theirs = twin.step(actions), own.step(actions)
        for field in ("rewards", "next_observations", "terminated", "truncated"):
            np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), 1e-6, 1e-6, err_msg=field)
        going_on = ~(ours.terminated | ours.truncated)
        assert (twin.observations[going_on] == ours.next_observations[going_on]).all()
        states = twin.states.numpy().T.copy()


@pytest.mark.parametrize("overrides", STATES)
def test_a_twin_starts_where_gymnasium_does(overrides):
    starts = []
    for compiled in ("true", "false"):
        agent = build(*overrides.split(), "env.max_episode_steps=1", f"env.compiled={compiled}")
        starts.append(agent.collect_steps(100).observations.flatten(0, 1))
    assert stats.ks_2samp(*starts).pvalue.min() > 1e-3


@pytest.mark.parametrize(
    "override",
    [
        "env.compiled=false",
        "env.kwargs.sutton_barto_reward=true",
        "env.wrappers=[{ClipReward:{max_reward:0.5}}]",
        "env.finite_horizon=true",
        "env.id=gymnasium.envs:CartPole-v1",
    ],
)
def test_whatever_a_twin_does_not_model_selects_gymnasium(override):
    assert isinstance(build(override).experience.envs, GymEnvs)


@pytest.mark.parametrize("override", ["env.subprocesses=true", "env.log_info=[speed]"])
def test_keys_that_must_not_change_the_result_keep_the_twin(override):
    assert isinstance(build(override).experience.envs, TwinEnvs)


def test_whole_episodes_leave_idle_twins_where_they_are():
    agent = build("env.num_envs=3")
    batch = agent.collect_episodes(7)
    assert batch.ends.sum() == 7
    assert (
        agent.steps == len(batch.rewards) == sum(episode.length for episode in agent.experience.tally.take_episodes())
    )
    assert not agent.experience.envs.times.any()
