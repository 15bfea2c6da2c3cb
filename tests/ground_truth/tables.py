"""Small MDPs for the value-based algorithms, as `env.id=Table-v0 env.kwargs.name=NAME`."""

import gymnasium as gym
import numpy as np

STOP = [(1.0, 0, 0.0, True)]
# state: action: [(probability, next state, reward, terminated)]
TABLES = {
    # A chain whose far end pays more than stopping early does, if the slips on the way are worth the risk.
    "slippery": {
        0: {0: [(1.0, 0, 0.1, True)], 1: [(0.75, 1, 0.0, False), (0.25, 0, -0.1, False)]},
        1: {0: [(1.0, 0, 0.0, False)], 1: [(0.75, 2, 0.1, False), (0.25, 2, 0.0, True)]},
        2: {0: [(0.5, 1, 0.9, True), (0.5, 2, 0.7, True)], 1: [(1.0, 1, -0.3, False)]},
    },
    # In state 0, both actions are the same but for the order of a sum, which changes the rounding.
    "twins": {
        0: {
            0: [(0.1, 1, 0.3, False), (0.2, 1, 0.7, False), (0.7, 0, 0.1, False)],
            1: [(0.7, 0, 0.1, False), (0.2, 1, 0.7, False), (0.1, 1, 0.3, False)],
        },
        1: {0: STOP, 1: STOP},
    },
    "fountain": {0: {0: STOP, 1: [(1.0, 0, 1.0, False)]}},
    "trap": {0: {0: [(1.0, 0, -1.0, False)], 1: [(1.0, 0, -2.0, False)]}},
}


class TableEnv(gym.Env):
    def __init__(self, name="slippery", bonus=0.0):
        self.P, self.bonus = TABLES[name], bonus
        self.initial_state_distrib = np.eye(len(self.P))[0]
        self.observation_space, self.action_space = gym.spaces.Discrete(len(self.P)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        left = self.np_random.random()
        for chance, after, reward, terminated in self.P[self.state][action]:  # noqa: B007
            if (left := left - chance) < 0:
                break
        self.state = after
        return after, reward + self.bonus, terminated, False, {}


gym.register("Table-v0", TableEnv, max_episode_steps=30)


def solve(outcomes, gamma, value_of=max, steps=500):
    """Q as a [state][action] list by plain backups. `value_of` turns a state's Q-values into its V."""
    q = [[0.0] * len(actions) for actions in outcomes.values()]
    for _ in range(steps):
        v = [value_of(row) for row in q]
        q = [
            [sum(p * (r + (0 if end else gamma * v[after])) for p, after, r, end in listed) for listed in row.values()]
            for row in outcomes.values()
        ]
    return q


def mean(row):
    return sum(row) / len(row)
