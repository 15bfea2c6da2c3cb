"""Small envs with known answers, as `env.id=tests.toy_envs:Name-v0`."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from drlrun.core.registry import register

ACTION_SPACES = {
    "Discrete": spaces.Discrete(3, start=-1),
    "Box": spaces.Box(np.array([0.0, -10.0]), np.array([1.0, 30.0]), dtype=np.float64),
    "MultiDiscrete": spaces.MultiDiscrete([2, 3], start=[4, -1]),
    "MultiBinary": spaces.MultiBinary(2),
    "Unbounded": spaces.Box(-np.inf, np.inf, (2,)),
}
TAXI = gym.make("Taxi-v4").unwrapped
# The best action of each kind in each of three states.
ANSWERS = {
    "Discrete": [1, -1, 0],
    "Box": [[0.25, 20], [0.75, 0], [0.5, 10]],
    "MultiDiscrete": [[4, 1], [5, -1], [5, 0]],
    "MultiBinary": [[0, 1], [1, 0], [1, 1]],
    "Unbounded": [[0.5, 0], [-0.5, 0], [0, 1]],
}
OBSERVATION_SPACES = {
    "dict": spaces.Dict(position=spaces.Box(-1, 1, (2,)), gear=spaces.Discrete(3, start=5)),
    "tuple": spaces.Tuple([spaces.Discrete(2), spaces.Tuple([spaces.Box(0, 1, (2, 2))])]),
    "multi_discrete": spaces.MultiDiscrete([[2, 3], [4, 2]]),
    "multi_binary": spaces.MultiBinary(4),
    "scalar": spaces.Box(-1, 1, (), np.float64),
    "image": spaces.Box(0, 255, (10, 10, 3), np.uint8),
    "image_and_vector": spaces.Dict(camera=spaces.Box(0, 255, (1, 6, 8), np.uint8), speed=spaces.Box(-1, 1, (1,))),
}
OBSERVATION_SPACES["everything"] = spaces.Dict(OBSERVATION_SPACES)


def listed(limit=None):
    def add(kind):
        gym.register(f"{kind.__name__}-v0", kind, max_episode_steps=limit)
        return kind

    return add


class Chain(gym.Env):
    """Deterministic over states 5, 6 and 7. It checks its actions, and has a transition table if it can have one."""

    observation_space = spaces.Discrete(3, start=5)
    initial_state_distrib = (1, 0, 0)

    def __init__(self, actions="Discrete", task=None):  # all its tasks are alike
        self.kind, self.action_space = actions, ACTION_SPACES[actions]
        if actions == "Discrete":
            self.P = {s: {a: [(1.0, *self.outcome(s, a))] for a in (-1, 0, 1)} for s in (5, 6, 7)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 5 + int(self.np_random.choice(3, p=self.initial_state_distrib))
        return self.state, {}

    def step(self, action):
        assert self.action_space.contains(action) and action.dtype == self.action_space.dtype, action
        self.state, reward, terminated = self.outcome(self.state, action)
        return self.state, reward, terminated, False, {}


@listed(limit=5)
class Forever(Chain):
    """Reward 1 at every step, and only the time limit ends it."""

    def outcome(self, state, action):
        return state, 1.0, False


@listed(limit=5)
class Delayed(Chain):
    """Reward 1 on the third and last step."""

    def outcome(self, state, action):
        return min(state + 1, 7), float(state == 7), state == 7


@listed(limit=5)
class Quiz(Chain):
    """One step from a random state, with reward 1 for its answer and less for the others."""

    initial_state_distrib = (1 / 3, 1 / 3, 1 / 3)

    def outcome(self, state, action):
        answer = np.array(ANSWERS[self.kind][state - 5])
        if self.kind == "Box":
            return state, 1 - float(np.square((action - answer) / [0.5, 20]).sum()), True
        return state, float(np.all(action == answer)), True


register("expert", "pick_legal")(lambda state: int(TAXI.action_mask(state).argmax()))
for _kind, _answers in ANSWERS.items():
    register("expert", f"answers_{_kind}")(lambda state, answers=_answers: answers[state - 5])
    register("expert", f"constant_{_kind}")(lambda _, answers=_answers: answers[0])


@listed(limit=6)
class Noisy(gym.Env):
    """Random observations of any space, and every quirk in how an env may hand things over."""

    def __init__(self, observations="scalar", actions="Discrete", quirk=None, reward=None, broken_at=None, task=None):
        self.observation_space = gym.spaces.Box(-1, 1, (2,), np.float64 if quirk == "float64" else np.float32)
        if observations != "vector":
            self.observation_space = OBSERVATION_SPACES[observations]
        self.action_space, self.quirk, self.reward, self.broken_at = ACTION_SPACES[actions], quirk, reward, broken_at
        self.shared, self.steps = np.zeros(2, np.float32), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe()

    def observe(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        observation = self.observation_space.sample()
        self.mask = self.np_random.permutation(np.array([1, 1, 0], np.int8))
        if self.quirk == "same_array":
            self.shared[:] = observation
            observation = self.shared
        return observation, {"steps": self.steps} | ({"action_mask": self.mask} if self.quirk == "masked" else {})

    def step(self, action):
        assert self.action_space.contains(action), action
        assert self.quirk != "masked" or self.mask[action + 1], "a masked action was taken"
        self.steps += 1
        reward = int(self.np_random.integers(3)) if self.reward is None else self.reward
        forms = {"int": int, "0-d": np.array, "1-d": lambda r: np.array([r]), "float32": np.float32}
        observation, info = self.observe()
        if self.steps == self.broken_at:
            reward, observation = (
                (np.inf, observation) if self.quirk == "bad_reward" else (reward, observation * np.nan)
            )
        return observation, forms.get(self.quirk, float)(reward), self.quirk == "one_step", False, info


@listed()
class Counter(gym.Env):
    """Observes its count of steps, with reward 1. Episodes last each of `lengths` in turn, over all copies."""

    observation_space, action_space = spaces.Box(0, np.inf, (1,)), spaces.Discrete(2)
    seeds: list = []  # noqa: RUF012

    def __init__(self, lengths=(np.inf,)):
        self.lengths = lengths

    def reset(self, *, seed=None, options=None):
        self.count, self.length = 0, self.lengths[len(self.seeds) % len(self.lengths)]
        self.seeds.append(seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        return np.array([self.count], np.float32), 1.0, self.count == self.length, False, {}
