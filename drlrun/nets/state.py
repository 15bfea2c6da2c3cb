"""A module's whole state as named NumPy arrays, which can be stored without pickling."""

from typing import Any

import numpy as np
import torch
from torch import nn

NESTED = "/"  # joins the key of a module's extra state to the keys inside it


def arrays_of(module: nn.Module) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for key, value in module.state_dict().items():
        tensors = (
            {key + NESTED + name: part for name, part in value.items()} if isinstance(value, dict) else {key: value}
        )
        arrays |= {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    return arrays


def load_arrays(module: nn.Module, arrays: dict[str, np.ndarray]) -> None:
    """Copies in place, so that addresses recorded on a tape stay valid."""
    state: dict[str, Any] = {}
    for name, array in arrays.items():
        key, _, inner = name.partition(NESTED)
        if inner:
            state.setdefault(key, {})[inner] = torch.from_numpy(array)
        else:
            state[key] = torch.from_numpy(array)
    module.load_state_dict(state)
