"""The numbers in an env's `info` that `env.log_info` names."""

import logging
from collections import defaultdict
from typing import Any

import numpy as np

from drlrun.core.errors import RunError, suggestion


class InfoLog:
    def __init__(self, keys: list[str]) -> None:
        self.keys = keys
        self.values: dict[str, list[float]] = defaultdict(list)
        self.awaited = set(keys)

    def add(self, info: dict[str, Any], episode_ended: bool) -> None:
        for key in self.keys:
            if key in info:
                self.awaited.discard(key)
                self.values[f"info/{key}"].append(_number(key, info[key]))
        while episode_ended and self.awaited:
            key = self.awaited.pop()
            hint = suggestion(key, map(str, info)) if info else "Its info is empty."
            logging.getLogger("drlrun").warning(f"env.log_info: the first episode reported no {key!r}. {hint}")

    def take(self) -> dict[str, list[float]]:
        values, self.values = self.values, defaultdict(list)
        return values


def _number(key: str, value: Any) -> float:
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise RunError(f"env.log_info: info[{key!r}] is {value!r}, which is not one number.") from None
