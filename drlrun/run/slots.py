"""Reading and writing the changeable parts of Python objects.

An instance has a slot for each attribute. A container, an array or a random generator has one, named "", for all of it.
"""

import gc
import io
import random
import types
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from drlrun.core.user_code import is_local
from drlrun.parts.timetable import Tasks
from drlrun.tape import Tape

BOOKKEEPING = set(vars(nn.Module())) - {"_parameters", "_buffers", "_modules"}
OPEN = nn.Module, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler, types.SimpleNamespace
CODE = type, types.FunctionType, types.MethodType, types.ModuleType, partial, Tape
# The methods that read and write the whole state.
ACCESSORS = {
    random.Random: ("getstate", "setstate"),
    np.random.RandomState: ("get_state", "set_state"),
    torch.Generator: ("get_state", "set_state"),
    torch.amp.GradScaler: ("state_dict", "load_state_dict"),
}


class Slots:
    """Objects of the `packages` and of the user's own files are looked into. Other libraries' stay closed."""

    def __init__(self, agent: nn.Module, packages: set[str]) -> None:
        self.packages = packages
        self.in_state_dict = {id(tensor): tensor for tensor in agent.state_dict(keep_vars=True).values()}

    def read(self, item: Any) -> dict[str, Any]:
        match item:
            case Tensor():
                values = {} if id(item) in self.in_state_dict else {"": item.detach()}
                return values | ({"requires_grad": item.requires_grad, "grad": item.grad} if item.is_leaf else {})
            case np.ndarray():
                return {"": item.view()}
            case dict():
                return {"": dict(item)}
            case list() | deque() | set():
                return {"": list(item)}
            case np.random.Generator():
                return {"": item.bit_generator.state}
            case types.CellType():
                return dict(zip(["cell_contents"], gc.get_referents(item), strict=False))  # none if it is empty
            case types.ModuleType() if is_local(item.__name__) and item.__name__ != "__main__":
                return {name: value for name, value in vars(item).items() if not name.startswith("__")}
            case types.FunctionType() if self._is_users(item):  # the globals that it names
                return {name: item.__globals__[name] for name in _names(item.__code__) if name in item.__globals__}
            case _ if type(item) in ACCESSORS:
                return {"": getattr(item, ACCESSORS[type(item)][0])()}
            case nn.Module() if type(item).__module__.startswith("drlrun."):
                saved = {name: x for name, x in item._buffers.items() if name not in item._non_persistent_buffers_set}
                numbers = {name: x for name, x in _attributes(item).items() if isinstance(x, int | float)}
                return {**item._modules, **item._parameters, **saved, **numbers}
            case _ if isinstance(item, OPEN) or self._is_users(item if isinstance(item, type) else type(item)):
                return _attributes(item)
        return {}

    def write(self, item: Any, slot: str, value: Any) -> None:
        if isinstance(item, types.FunctionType):
            item.__globals__[slot] = value
        elif slot:
            (type if isinstance(item, type) else object).__setattr__(item, slot, value)
        elif isinstance(item, Tensor):
            item.detach().copy_(value)
        elif isinstance(item, np.ndarray):
            item[...] = value
        elif isinstance(item, dict):
            item.clear()
            item.update(value)
        elif isinstance(item, list | deque | set):
            item.clear()
            (item.update if isinstance(item, set) else item.extend)(value)
        elif isinstance(item, np.random.Generator):
            item.bit_generator.state = value
        else:
            getattr(item, ACCESSORS[type(item)][1])(value)

    def children(self, path: str, item: Any) -> list[tuple[str, Any]]:
        """The objects that it leads to, each with its path."""
        pairs: Iterable[tuple[Any, Any]]
        match item:
            case dict():
                pairs = [(key if isinstance(key, str | int) else i, x) for i, (key, x) in enumerate(item.items())]
            case list() | deque() | tuple():
                pairs = enumerate(item)
            case types.MethodType():
                pairs = [("owner", item.__self__), ("function", item.__func__)]
            case types.BuiltinMethodType() if not isinstance(item.__self__, types.ModuleType):
                pairs = [("owner", item.__self__)]
            case partial():
                pairs = [("function", item.func), *enumerate(item.args), *item.keywords.items()]
            case Tape() | classmethod() | staticmethod() | property():
                pairs = [(name, getattr(item, name, None)) for name in ("function", "__func__", "fget")]
            case Tasks():
                pairs = enumerate(task for _, task in item.entries)
            case types.FunctionType():
                cells = zip(item.__code__.co_freevars, item.__closure__ or (), strict=True)
                pairs = [*self.read(item).items(), *cells] if self._is_users(item) else []
            case type():
                pairs = [*self.read(item).items(), ("__init__", vars(item).get("__init__")), *enumerate(item.__bases__)]
            case _:
                slots = {slot: child for slot, child in self.read(item).items() if slot}
                pairs = [*slots.items(), *([("class", type(item))] if self._is_users(type(item)) else [])]
        return [(f"{path}.{key}", child) for key, child in pairs]

    def is_closed(self, item: Any) -> bool:
        """Another library's, whose state cannot be read."""
        ours = type(item).__module__.startswith("drlrun.") or self._is_users(type(item))
        return not (ours or isinstance(item, (*CODE, *OPEN, tuple, Tensor, io.IOBase)) or self.read(item))

    def _is_users(self, code: Any) -> bool:
        module = code.__module__ or ""
        return module.partition(".")[0] in self.packages or is_local(module)


def _attributes(item: Any) -> dict[str, Any]:
    """Less Python's and torch's own, and the tapes that an instance makes for its methods."""
    slotted = () if isinstance(item, type) else getattr(item, "__slots__", ())
    found = {name: getattr(item, name, None) for name in slotted} | dict(getattr(item, "__dict__", {}))
    skipped = BOOKKEEPING if isinstance(item, nn.Module) else ()
    return {
        name: value
        for name, value in found.items()
        if not (name.startswith("__") or name in skipped) and (isinstance(item, type) or not isinstance(value, Tape))
    }


def _names(code: types.CodeType) -> list[str]:
    inner = [name for constant in code.co_consts if isinstance(constant, types.CodeType) for name in _names(constant)]
    return [*code.co_names, *inner]
