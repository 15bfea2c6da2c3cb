"""A stored policy as a function from the env's observations to its actions."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces as gym_spaces
from torch import Tensor

from drlrun.core.errors import UsageError, require
from drlrun.core.seeds import child_seed
from drlrun.envs.make import Spaces
from drlrun.maths.noise import Noise
from drlrun.nets.policies import Policy

Info = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


class TrainedPolicy:
    """Takes one observation as the env gives it, or a batch as a vector env or a list holds them, and answers in kind.

    If it masks actions, it needs the env's `info` or else the `mask` itself.
    """

    def __init__(self, module: Policy, spaces: Spaces, seed: int | None = None) -> None:
        self.module, self.spaces = module, spaces
        self.noise = Noise(child_seed(secrets.randbits(63) if seed is None else seed, "sampling"))
        self.memory: Tensor | None = None

    def __call__(self, observation: Any, info: Info = None, *, mask: Any = None) -> Any:
        """The greedy action."""
        return self._act(self.module.greedy, observation, info, mask)

    def sample(self, observation: Any, info: Info = None, *, mask: Any = None) -> Any:
        """An action drawn from the policy's distribution."""
        return self._act(lambda rows: self.module(rows).sample(self.noise), observation, info, mask)

    def reset(self, ended: Any = None) -> None:
        """Clear any memory: all of it, or that of the rows of a batch for which `ended` is true."""
        if ended is None or self.memory is None:
            self.memory = None
        else:
            self.memory = torch.where(torch.as_tensor(np.array(ended, bool)).reshape(-1, 1), 0, self.memory)

    def __repr__(self) -> str:
        return f"<{type(self.module).__name__} from {self.spaces.observations.space} to {self.spaces.actions.space}>"

    @torch.no_grad()
    def _act(self, choose: Callable[[Tensor], Tensor], observation: Any, info: Info, mask: Any) -> Any:
        layout = self.spaces.observations
        try:
            values, batched = self._values(observation)
        except (LookupError, TypeError, ValueError):
            raise UsageError(f"This policy takes one observation from {layout.space}, or a batch of them.") from None
        if layout.mask_size:
            values = np.concatenate([values, self._masks(observation, info, mask, len(values))], 1)
        rows = self._with_memory(torch.from_numpy(values.astype(layout.dtype)))
        actions = self.spaces.actions.to_env(choose(rows).numpy())
        return actions if batched else actions[0]

    def _values(self, observation: Any) -> tuple[np.ndarray, bool]:
        """A row for each observation, and whether they came as a batch."""
        layout = self.spaces.observations
        composite = isinstance(layout.space, gym_spaces.Dict | gym_spaces.Tuple)
        if composite and isinstance(observation, list) and all(isinstance(x, dict | tuple) for x in observation):
            return np.stack([self._values(one)[0].squeeze(0) for one in observation]), True
        pieces = [(part, np.asarray(part.of(observation))) for part in layout.parts]
        batched = all(piece.ndim and piece.shape[1:] == part.shape for part, piece in pieces)
        rows = [piece.reshape(len(piece) if batched else 1, part.size) for part, piece in pieces]
        return np.concatenate(rows, 1), batched

    def _masks(self, observation: Any, info: Info, mask: Any, count: int) -> np.ndarray:
        for source in info, observation:
            holders: Any = source if isinstance(source, list | tuple) else [source]
            if mask is None and all(isinstance(one, Mapping) and "action_mask" in one for one in holders):
                mask = [one["action_mask"] for one in holders]
        require(mask is not None, "This policy masks actions: pass the env's info too, or mask=env.action_masks().")
        masks, width = np.asarray(mask), self.spaces.observations.mask_size
        require(masks.size == count * width, f"Each observation needs a mask of {width} entries.")
        return masks.reshape(count, width)

    def _with_memory(self, rows: Tensor) -> Tensor:
        if not (size := self.module.features.memory_size):
            return rows
        memory = torch.zeros(len(rows), size) if self.memory is None else self.memory
        require(len(memory) == len(rows), f"This policy remembers {len(memory)} episodes. Call its reset() first.")
        rows = torch.cat([rows, memory], 1)
        self.memory = self.module.remember(rows)
        return rows
