"""Your own env, and an expert for it.

drlrun train env.id=corridor:Corridor-v0 env.kwargs.length=8 "env.log_info=[distance]" total_steps=20000
drlrun train env.id=corridor:Corridor-v0 algo=dagger algo.expert=walk_to_goal total_steps=2000
"""

import gymnasium as gym
import numpy as np

from drlrun import register


class Corridor(gym.Env):
    """Walk left or right to a goal that moves between episodes. Each step costs 1."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, length: int = 6, render_mode: str | None = None) -> None:
        self.length, self.render_mode = length, render_mode
        self.observation_space = gym.spaces.Box(-length, length, (1,))
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)  # with all randomness from self.np_random, runs repeat and resume exactly
        self.position, self.goal = self.np_random.choice(self.length, 2, replace=False)
        return self.observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.position = min(max(self.position + (1 if action else -1), 0), self.length - 1)
        return self.observe(), -1.0, self.position == self.goal, False, {"distance": abs(self.goal - self.position)}

    def observe(self) -> np.ndarray:
        return np.array([self.goal - self.position], np.float32)

    def render(self) -> np.ndarray:
        cells = np.full((1, self.length, 3), 230, np.uint8)
        cells[0, self.goal], cells[0, self.position] = (60, 170, 90), (40, 80, 200)
        return cells.repeat(48, 0).repeat(48, 1)


gym.register("Corridor-v0", Corridor, max_episode_steps=30)


@register("expert", "walk_to_goal")
def walk_to_goal(observation: np.ndarray) -> int:
    return int(observation[0] > 0)
