"""A Minari dataset on this machine, as the arrays of a .npz dataset."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from drlrun.core.errors import UsageError, require
from drlrun.core.extras import import_extra
from drlrun.data.datasets import MASKS, Arrays
from drlrun.envs.raw import leaf_name

PREFIX = "minari:"


def find_minari(name: str) -> Path:
    """The data folder of `minari:ID`, or of a dataset's own folder."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", Path.home() / ".minari/datasets"))
    folder = root / name.removeprefix(PREFIX) if name.startswith(PREFIX) else Path(name)
    for data in (folder / "data", folder):
        if (data / "metadata.json").is_file():
            return data
    raise UsageError(
        f"{folder} holds no Minari dataset. drlrun downloads nothing: fetch one with `minari download ID`, "
        "or give a .npz file."
    )


def read_minari(data: Path) -> Arrays:
    storage_class = import_extra("minari.dataset.minari_storage", "minari").MinariStorage
    try:
        # Without these two, Minari would import and make whatever env the dataset names, to ask it for them.
        described = {"observation_space", "action_space"} <= set(storage_class.read_raw_metadata(data))
        require(described, "Its metadata gives no spaces. Save it again with a current Minari.")
        storage = storage_class.read(data)
        episodes = [_steps(episode) for episode in storage.get_episodes(range(storage.total_episodes))]
        return {name: np.concatenate([episode[name] for episode in episodes]) for name in episodes[0]}
    except UsageError:
        raise
    except Exception as error:  # from HDF5, Arrow, JSON and Minari's own assertions
        raise UsageError(f"Minari could not read it ({type(error).__name__}: {error}).") from error


def _steps(episode: dict[str, Any]) -> Arrays:
    """An episode has one observation more than it has steps."""
    steps = {
        "actions": episode["actions"],
        "rewards": episode["rewards"],
        "terminated": episode["terminations"],
        "truncated": np.append(episode["truncations"][:-1], True),
    }
    infos = episode["infos"] or {}
    for field, rows in (("observations", slice(-1)), ("next_observations", slice(1, None))):
        steps |= {leaf_name(field, path): values[rows] for path, values in _leaves(episode["observations"])}
        steps |= {MASKS[field]: infos["action_mask"][rows]} if "action_mask" in infos else {}
    return steps


def _leaves(value: Any, path: tuple[Any, ...] = ()) -> list[tuple[tuple[Any, ...], np.ndarray]]:
    if not isinstance(value, dict | tuple):
        return [(path, value)]
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return [leaf for key, child in children for leaf in _leaves(child, (*path, key))]
