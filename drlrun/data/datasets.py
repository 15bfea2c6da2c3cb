"""The .npz dataset: one row for each step, in the env's own units. docs/datasets.md gives the layout."""

import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import torch

from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.machine import total_memory
from drlrun.data.fitting import fit_actions, fit_flags, fit_leaf, fit_numbers, require_allowed
from drlrun.data.transitions import Transitions
from drlrun.envs.make import Spaces
from drlrun.envs.observations import Observations
from drlrun.envs.raw import leaf_name, split_rows

Arrays = Mapping[str, np.ndarray]
MASKS = {"observations": "action_masks", "next_observations": "next_action_masks"}


def write_dataset(path: Path, steps: Transitions, spaces: Spaces) -> None:
    arrays = {name: field.numpy() for name, field in steps._asdict().items() if name in Transitions._fields}
    arrays["actions"] = spaces.actions.to_env(arrays["actions"])
    for field, mask_name in MASKS.items():
        leaves, masks = split_rows(spaces.observations, arrays.pop(field))
        arrays |= {leaf_name(field, leaf): values for leaf, values in leaves.items()}
        arrays |= {mask_name: masks} if masks.size else {}
    with path.open("wb") as file:  # given a name, NumPy may add to it
        np.savez_compressed(file, format=layout.FORMAT, **arrays)


def read_npz(path: Path) -> Arrays:
    require(zipfile.is_zipfile(path), "It is not a .npz archive. Write it with numpy.savez or `drlrun collect`.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            size, memory = sum(member.file_size for member in archive.zip.infolist()), total_memory()
            require(size < memory, f"It needs {size / 1e9:,.1f} GB, and this machine has {memory / 1e9:,.1f} GB.")
            layout.check_format(np.asarray(archive.get("format", layout.FORMAT)).squeeze().tolist(), path)
            return {name: _array(archive, name) for name in archive.files}
    except UsageError:
        raise
    except Exception as error:  # zipfile and NumPy answer damaged bytes with a dozen kinds of error
        raise UsageError(f"It is damaged ({error}).") from error


def _array(archive: Arrays, name: str) -> np.ndarray:
    try:
        return np.asarray(archive[name])
    except ValueError as error:
        pickled = f"{name} holds Python objects, and drlrun unpickles nothing. Save plain arrays of numbers."
        require("allow_pickle" not in str(error), pickled)
        raise


def fit_dataset(arrays: Arrays, spaces: Spaces, fields: Collection[str]) -> Transitions:
    """Checked, and in the agent's units.

    `fields` are those that the algorithm reads, beside observations and actions. The ends of episodes count as false
    where they are neither wanted nor given. Any other field that is not wanted has no columns, so using it is an error.
    """
    table = _Table(arrays)
    observations = table.rows("observations", spaces.observations)
    actions = fit_actions("actions", table["actions"], spaces.actions)
    if spaces.observations.mask_size:
        require_allowed("actions", actions, observations, spaces.actions)

    rewards = next_observations = np.empty((len(actions), 0), np.float32)
    if "rewards" in fields:
        rewards = fit_numbers("rewards", table["rewards"])[:, 0].astype(np.float32)
    if "next_observations" in fields:
        next_observations = table.rows("next_observations", spaces.observations)
    terminated, truncated = (
        fit_flags(name, table[name])[:, 0] if name in fields or name in arrays else np.zeros(len(actions), bool)
        for name in ("terminated", "truncated")
    )
    truncated[-1] = True  # the data ends here, whether or not the episode did
    fitted = observations, actions, rewards, next_observations, terminated, truncated & ~terminated
    return Transitions(*map(torch.as_tensor, fitted))


class _Table:
    """Hands out arrays that are there, and that all have the same number of rows."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.length = self._length("actions")
        require(self.length, "actions has no rows.")

    def __getitem__(self, name: str) -> np.ndarray:
        length = self._length(name)
        require(length == self.length, f"{name} has {length:,} rows, but actions has {self.length:,}.")
        return self.arrays[name]

    def rows(self, field: str, observations: Observations) -> np.ndarray:
        names = [leaf_name(field, part.path) for part in observations.parts]
        pieces = [fit_leaf(name, self[name], part) for name, part in zip(names, observations.parts, strict=True)]
        if observations.mask_size:
            require(MASKS[field] in self.arrays, f"It has no {MASKS[field]}. Add them, or set env.action_mask=false.")
            pieces.append(fit_flags(MASKS[field], self[MASKS[field]], (observations.mask_size,)))
        return np.concatenate(pieces, 1, dtype=observations.dtype, casting="unsafe")

    def _length(self, name: str) -> int:
        require(name in self.arrays, f"It has no array named {name}. It holds: {', '.join(self.arrays) or 'nothing'}.")
        return len(self.arrays[name]) if self.arrays[name].ndim else 0
