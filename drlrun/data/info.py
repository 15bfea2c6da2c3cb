"""What an env reports in `info`: whether an episode succeeded, and the numbers that `env.log_info` names."""

import logging
from collections import defaultdict
from typing import Any

import numpy as np

from drlrun.core.errors import RunError, suggestion

SUCCESS_KEYS = ("is_success", "success")
SUCCESS = "train/success"  # 1 or 0 from each episode that says; one that does not has failed


class InfoLog:
    def __init__(self, keys: list[str]) -> None:
        self.keys = keys
        self.values: dict[str, list[float]] = defaultdict(list)
        self.awaited = set(keys)

    def end(self, info: dict[str, Any]) -> None:
        """Takes the info of an episode's last step."""
        for key in SUCCESS_KEYS:
            if key in info and np.size(info[key]) == 1 and np.asarray(info[key]).dtype.kind in "biuf":
                self.values[SUCCESS].append(float(_number(key, info[key]) > 0))
                return

    def add(self, info: dict[str, Any], episode_ended: bool) -> None:
        for key in self.keys:
            if key in info:
                self.awaited.discard(key)
                if episode_ended or key not in SUCCESS_KEYS:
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
