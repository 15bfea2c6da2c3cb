"""The config keys that older runs lack, and what their absence means."""

from typing import Any

# Each key that format1.yaml lacks, with the value that does what drlrun did without it. A function is called with the
# stored values, as in `lambda stored: stored["algo.lr"]`.
ADDED: dict[str, Any] = {
    "stop.score": None,
    "stop.minutes": None,
    "trackers": [],
    "env.single": False,
    "env.probe": False,
    "env.own_returns": False,
    "eval.seed": None,
    "eval.advice": False,
    "env.normalizer": "classic",
    "network.rms_norm": False,
    "algo.weight_decay": 0.0,
    "algo.estimate_every": None,
    "algo.stickiness": 0.0,
}


def meaning(key: str, stored: dict[str, Any]) -> Any:
    """The value of an added key for a config that lacks it, given by dotted key."""
    return ADDED[key](stored) if callable(ADDED[key]) else ADDED[key]
