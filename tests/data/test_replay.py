import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drlrun.algos.off_policy import OffPolicy
from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.data.priorities import Priorities
from drlrun.data.replay import Replay
from drlrun.data.transitions import Transitions
from drlrun.envs.actions import Actions
from drlrun.envs.make import Spaces, describe
from drlrun.envs.observations import Observations
from drlrun.maths.noise import Noise
from drlrun.run.state import agent_state, restore_agent, weights_sha256
from drlrun.tape import engine
from tests.support import ALGOS, build, trained


class Clock(gym.Env):
    """Observes its count of steps: as a number, or in the corner of a noisy picture."""

    def __init__(self, picture=None, continuous=False):
        self.observation_space = gym.spaces.Box(0, 255, picture, np.uint8) if picture else gym.spaces.Box(0, 99, (1,))
        self.action_space = gym.spaces.Box(-1, 1, (1,)) if continuous else gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = -1
        return self.step(None)[0], {}

    def step(self, action):
        self.count += 1
        space = self.observation_space
        observation = self.np_random.integers(0, 256, space.shape).astype(space.dtype)
        observation.flat[0] = self.count
        return observation, float(self.count), False, False, {}


gym.register("Clock-v0", Clock, max_episode_steps=3)
CLOCK = ["env.id=Clock-v0", "network=linear"]
ONE_ENV = "env.num_envs=1"
STACKED = ["env.kwargs.picture=[6,5]", "env.wrappers=[{FrameStackObservation:{stack_size:4}}]"]
PICTURES = {"plain": ["env.kwargs.picture=[5,5,3]"], "stacked": STACKED}


def assert_same(actual, expected):
    for name, these, those in zip(Transitions._fields, actual, expected, strict=True):
        assert torch.equal(these, those), name


def spaces_of(observation_space, stacked_frames=1):
    return Spaces(Observations(observation_space), Actions(gym.spaces.Discrete(2)), None, None, stacked_frames)


@pytest.mark.parametrize("algo", [name for name, kind in ALGOS.items() if issubclass(kind, OffPolicy)])
@pytest.mark.parametrize("num_envs", [1, 3])
def test_every_stored_row_is_a_real_step(algo, num_envs):
    sizes = "algo.buffer_size=7", "algo.warmup_steps=30", "total_steps=30", f"env.num_envs={num_envs}"
    continuous = "Discrete" not in ALGOS[algo].action_kinds
    agent = trained(f"algo={algo}", *CLOCK, *sizes, f"env.kwargs.continuous={continuous}")
    stored = agent.replay.stored
    assert stored.observations[:, 0].tolist() == [step // num_envs % 3 for step in range(23, 30)]
    assert torch.equal(stored.next_observations, stored.observations + 1)
    assert torch.equal(stored.truncated, stored.next_observations[:, 0] == 3)
    assert not stored.terminated.any()


@given(
    endings=st.lists(st.sampled_from(["", "", "terminated", "truncated"]), min_size=3, max_size=30),
    num_envs=st.integers(1, 3),
    capacity=st.integers(1, 20),
    n=st.integers(1, 5),
)
def test_n_step_stretches_match_a_walk_through_the_history(endings, num_envs, capacity, n):
    count = len(endings) - len(endings) % num_envs
    steps = torch.arange(count)
    flags = (torch.tensor([ending == kind for ending in endings[:count]]) for kind in ("terminated", "truncated"))
    history = Transitions(steps[:, None].float(), steps % 2, steps + 1.0, steps[:, None] + 0.5, *flags)
    replay = Replay(spaces_of(gym.spaces.Box(0, 99, (1,))), capacity, num_envs)
    with engine("eager"):
        replay.add(Transitions(*(field.unflatten(0, (-1, num_envs)) for field in history)))

    batch = replay.take_stretches(torch.arange(min(count, capacity)), n, 0.5)
    discounts = batch.extras["discounts"]
    assert sorted(batch.observations[:, 0].tolist()) == list(range(count))[-capacity:]
    for row, first in enumerate(batch.observations[:, 0].long().tolist()):
        walk = [first]
        while len(walk) < n and not endings[walk[-1]] and walk[-1] + num_envs < count:
            walk.append(walk[-1] + num_envs)
        assert batch.rewards[row] == sum(0.5**k * (step + 1) for k, step in enumerate(walk))
        assert discounts[row] == 0.5 ** len(walk)
        assert batch.actions[row] == first % 2
        assert batch.next_observations[row] == walk[-1] + 0.5
        assert batch.terminated[row] == (endings[walk[-1]] == "terminated")


def test_a_stretch_does_not_run_into_an_episode_that_began_at_a_resume():
    overrides = "algo=dqn", *CLOCK, ONE_ENV, "env.max_episode_steps=50", "total_steps=8"
    agent, resumed = build(*overrides), build(*overrides)
    agent.iterate()
    assert restore_agent(resumed, agent_state(agent) | {"collector.observations": np.array([[77.0]], np.float32)})
    resumed.iterate()
    assert resumed.replay.take_stretches(torch.tensor([2]), 5, 1.0).rewards == 3 + 4


@pytest.mark.parametrize("capacity", [5, 16, 17, 300, 5000])
def test_rows_are_drawn_in_proportion_to_their_priorities(capacity):
    priorities, rows = Priorities(capacity, exponent=0.5), torch.tensor([0, 1, capacity // 2, capacity - 1])
    priorities.revise(rows, torch.tensor([100.0, 100, 100, 100]))
    priorities.revise(rows, torch.tensor([1.0, -4, 9, -16]))
    shares = torch.bincount(priorities.draw(20_000, Noise(0)), minlength=capacity) / 20_000
    assert shares.nonzero()[:, 0].tolist() == rows.tolist()
    assert shares[rows].tolist() == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.012)
    assert priorities.weights(rows, 1.0).tolist() == pytest.approx([1, 1 / 2, 1 / 3, 1 / 4])


def test_a_new_row_gets_the_highest_priority_so_far():
    overrides = "algo.prioritized=true", "algo.priority_exponent=1", "algo.train_every=2"
    agent = build("algo=dqn", *CLOCK, ONE_ENV, *overrides)
    agent.iterate()
    agent.replay.priorities.revise(torch.tensor([0, 1]), torch.tensor([7.0, 0.25]))
    agent.iterate()
    assert agent.replay.priorities.levels[-1][:5].tolist() == pytest.approx([7, 0.25, 7, 7, 0], abs=1e-5)


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("prioritized", [False, True])
@pytest.mark.parametrize(("capacity", "length", "held"), [(7, 3, [7]), (600, 40, [600]), (800, 1, range(500, 700))])
def test_images_come_back_as_they_went_in(picture, prioritized, capacity, length, held):
    """Episodes of one step take two frames for each, so fewer of them fit."""
    sizes = f"algo.buffer_size={capacity}", f"env.max_episode_steps={length}", "env.num_envs=3"
    agent = build("algo=dqn", *CLOCK, *PICTURES[picture], *sizes, f"algo.prioritized={prioritized}")
    replay, rollouts = agent.replay, [agent.collect_steps(50, agent.act_randomly) for _ in range(8)]
    for rollout in rollouts:
        replay.add(rollout)
    history = Transitions(*(torch.cat(fields).flatten(0, 1) for fields in zip(*rollouts, strict=True)))
    kept = history.take(slice(-int(replay.held), None))
    assert int(replay.held) in held
    assert_same(replay.stored, kept)
    assert replay.stored.observations.dtype == torch.uint8
    assert replay.frames.added <= 1200 + 1200 // length + 3
    drawn = replay.sample(8000, Noise(0)).observations
    assert torch.equal(drawn.unique(dim=0), kept.observations.unique(dim=0))


def test_a_run_on_stacked_images_resumes_exactly():
    options = "algo.prioritized=true", "algo.n_step=3", "algo.buffer_size=50", "algo.warmup_steps=8", "env.num_envs=2"
    overrides = "algo=dqn", *CLOCK, *STACKED, *options, "env.max_episode_steps=7", "total_steps=600"
    straight, resumed = build(*overrides), build(*overrides)
    for _ in range(100):
        straight.iterate()
    assert restore_agent(resumed, agent_state(straight)) == []
    for agent in (straight, resumed):
        while agent.steps < 600:
            agent.iterate()
    assert weights_sha256(resumed) == weights_sha256(straight)
    assert_same(resumed.replay.stored, straight.replay.stored)


@pytest.mark.parametrize("observations", ["image_and_vector", "everything"])
def test_images_beside_numbers_are_stored_as_bytes_and_come_back_whole(observations):
    overrides = "algo=dqn", "env.id=tests.toy_envs:Noisy-v0", f"env.kwargs.observations={observations}"
    agent, resumed = (build(*overrides, ONE_ENV, "algo.buffer_size=100") for _ in range(2))
    rollout = agent.collect_steps(30, agent.act_randomly)
    agent.replay.add(rollout)
    restore_agent(resumed, agent_state(agent))
    for replay in (agent.replay, resumed.replay):
        assert_same(replay.stored, Transitions(*(field.flatten(0, 1) for field in rollout)))
        assert replay.frames.added == 30 + 30 // 6
    pixels = sum(part.size for part in agent.blueprint.spaces.observations.of_kind("image"))
    assert [ring.rows.shape[1] for ring in agent.replay.frames.rings if ring.rows.dtype == torch.uint8] == [pixels]


def test_a_million_atari_steps_take_little_more_than_a_million_frames():
    spaces = spaces_of(gym.spaces.Box(0, 255, (4, 84, 84), np.uint8), stacked_frames=4)
    assert 1 < Replay.bytes_needed(spaces, 1_000_000) / (1_000_000 * 84 * 84) < 1.08


@pytest.mark.parametrize("picture", [[], STACKED])
def test_the_memory_check_counts_what_is_allocated(picture):
    agent = build("algo=dqn", *CLOCK, *picture, ONE_ENV, "algo.buffer_size=1000")
    allocated = sum(buffer.nbytes for buffer in agent.replay.buffers())
    assert Replay.bytes_needed(agent.blueprint.spaces, 1000) == pytest.approx(allocated, abs=64)


@pytest.mark.parametrize(("algo", "key"), [("dqn", "buffer_size"), ("fqi", "dataset_steps")])
def test_a_buffer_larger_than_memory_is_refused_with_its_size(algo, key):
    with pytest.raises(UsageError, match=rf"algo.{key}=1000000000000 needs 46,000.0 GB"):
        config = compose_run([f"algo={algo}", f"algo.{key}=1e12"])
        ALGOS[algo].check(config.blueprint(describe(config.env)))
