"""A shop's stock, in raw units and with money as the reward: an env that nothing was scaled for."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

SHELF, LARGEST_ORDER, LOT = 1000, 500, 50  # items
MEAN_DEMAND = 120, 110, 115, 130, 180, 260, 210  # from Monday to Sunday
PRICE, COST, STORAGE, GOODWILL = 55, 30, 4, 10  # for each item sold, bought, kept overnight, and missing
DELIVERY_FEE = 500


class Inventory(gym.Env):
    """Each day, order goods that arrive two days later: a number of lots, or if `continuous` any amount."""

    def __init__(self, continuous: bool = False) -> None:
        self.continuous = continuous
        self.action_space = spaces.Box(0, LARGEST_ORDER, (1,)) if continuous else spaces.Discrete(11)
        self.observation_space = spaces.Dict(
            stock=spaces.Box(0, SHELF, (1,)), on_the_way=spaces.Box(0, LARGEST_ORDER, (2,)), weekday=spaces.Discrete(7)
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.weekday, self.stock, self.on_the_way = int(self.np_random.integers(7)), 200.0, (100.0, 100.0)
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        bought = min(float(action[0] if self.continuous else LOT * action), self._free())
        arriving, tomorrow = self.on_the_way
        wanted = MEAN_DEMAND[self.weekday] * max(self.np_random.normal(1, 0.2), 0)
        sold = min(wanted, self.stock + arriving)
        self.stock, self.on_the_way = self.stock + arriving - sold, (tomorrow, bought)
        self.weekday = (self.weekday + 1) % 7
        costs = COST * bought + DELIVERY_FEE * (bought > 1) + STORAGE * self.stock + GOODWILL * (wanted - sold)
        return self._observation(), PRICE * sold - costs, False, False, self._info()

    def _free(self) -> float:
        return SHELF - self.stock - sum(self.on_the_way)

    def _observation(self) -> dict:
        return {"stock": np.float32([self.stock]), "on_the_way": np.float32(self.on_the_way), "weekday": self.weekday}

    def _info(self) -> dict:
        return {} if self.continuous else {"action_mask": LOT * np.arange(11) <= self._free()}


gym.register("Inventory-v0", Inventory, max_episode_steps=60)
