"""A module's whole state as named NumPy arrays, which can be stored without pickling."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from drlrun.core.errors import RunError

NESTED = "/"  # joins the key of a module's extra state to the keys inside it


def arrays_of(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.numpy(force=True) for name, tensor in _flat(module.state_dict()).items()}


def load_arrays(module: nn.Module, arrays: Mapping[str, Any]) -> None:
    """Copies in place, so that addresses recorded on a tape stay valid.

    An array with `read_into` is still on the disk. It is read straight into the module's own memory, once a stand-in
    that takes none has given the module its shape.
    """
    large = {name: array for name, array in arrays.items() if hasattr(array, "read_into")}
    state: dict[str, Any] = {}
    for name, array in arrays.items():
        tensor = torch.from_numpy(np.zeros((), array.dtype) if name in large else array).expand(array.shape)
        key, _, inner = name.partition(NESTED)
        if inner:
            state.setdefault(key, {})[inner] = tensor
        else:
            state[key] = tensor
    module.load_state_dict(state)
    if large:
        state = module.state_dict()
        places = _flat(state)
        for name, array in large.items():
            array.read_into(places[name])
        module.load_state_dict(state)  # in case it gave out copies


def _flat(state: Mapping[str, Any]) -> dict[str, Tensor]:
    tensors: dict[str, Any] = {}
    for key, value in state.items():
        tensors |= {key + NESTED + name: x for name, x in value.items()} if isinstance(value, dict) else {key: value}
    for name, value in tensors.items():
        if not isinstance(value, Tensor):
            raise RunError(f"Cannot save {name} ({type(value).__name__}). Make it a tensor, or a plain attribute.")
    return tensors
