"""Notice when the Python state that a recording froze has changed."""

import collections
import functools
import gc
import logging
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils.hooks import RemovableHandle

from drlrun.tape.record import Recording

PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic, torch.dtype, torch.device)
SEQUENCES = (list, tuple, set, frozenset, collections.deque)
NOT_WALKED = (*PLAIN, torch.Tensor, np.ndarray, type, types.ModuleType, logging.Logger, range)
MODULE_TABLES = "_parameters", "_buffers", "_modules"
# nn.Module's other attributes are bookkeeping that no forward pass reads.
MODULE_IGNORED = set(vars(torch.nn.Module())) - {"training", "_forward_hooks", "_forward_pre_hooks"}
# No attribute of these, other than their weights and children, changes what they compute.
SETTLED_LAYERS = {torch.nn.Linear, torch.nn.Sequential, torch.nn.ModuleList, torch.nn.Tanh, torch.nn.ReLU}


class Snapshot:
    """Every value reachable from a function's owner and closure, by path."""

    def __init__(self, function: Callable[..., Any], recording: Recording | None = None) -> None:
        self.values: dict[str, Any] = {}
        self.containers: list[Any] = []  # the objects that hold the values
        self.tensors: dict[str, torch.Tensor] = {}  # those that the recording touches
        self._recording, self._seen, self._tensors_met = recording, set[int](), 0
        self._walk("", function)
        self.addresses = {path: tensor.data_ptr() for path, tensor in self.tensors.items()}

    def _walk(self, path: str, x: Any) -> None:
        if getattr(type(x), "tape_opaque", False):
            return
        self.values[path] = x
        if isinstance(x, torch.Tensor):
            self._tensors_met += 1
            if self._recording and self._recording.touches(x):
                self.tensors[path] = x
        if isinstance(x, NOT_WALKED) or id(x) in self._seen:
            return
        self._seen.add(id(x))
        containers, tensors, met = len(self.containers), len(self.tensors), self._tensors_met
        for child_path, child in self._children(path, x):
            self._walk(child_path, child)
        # Another network, or a replay buffer, that the function never touched is not worth checking on every call.
        idle = isinstance(x, torch.nn.Module) and len(self.tensors) == tensors and self._tensors_met > met
        if idle and path != "self":
            del self.containers[containers:]

    def _children(self, path: str, x: Any) -> list[tuple[str, Any]]:
        if isinstance(x, types.MethodType):
            return [("self" if not path else f"{path}.__self__", x.__self__), (f"{path}.__func__", x.__func__)]
        if isinstance(x, types.FunctionType):
            return self._variables(x, "" if path in ("", ".__func__") else f"{path}.")
        if isinstance(x, functools.partial):
            return [(f"{path}.{name}", getattr(x, name)) for name in ("func", "args", "keywords")]
        if isinstance(x, (dict, *SEQUENCES)):
            self.containers += [] if isinstance(x, tuple) or (path.endswith("_hooks") and not x) else [x]
            items = x.items() if isinstance(x, dict) else enumerate(x)
            return [(f"{path}[{repr(key) if isinstance(key, PLAIN) else id(key)}]", item) for key, item in items]
        attributes, slots = getattr(x, "__dict__", {}), getattr(type(x), "__slots__", ())
        if type(x) not in SETTLED_LAYERS and not getattr(getattr(x, "__dataclass_params__", None), "frozen", False):
            self.containers += [attributes, x] if slots or sys.version_info >= (3, 13) else [attributes]
        attributes = attributes | {name: getattr(x, name, None) for name in slots}
        if isinstance(x, torch.nn.Module):
            tables = [attributes[name] for name in MODULE_TABLES]
            self.containers += filter(None, tables)
            attributes = {name: item for name, item in attributes.items() if name not in MODULE_IGNORED}
            attributes |= tables[0] | tables[1] | tables[2]
        return [(f"{path}.{name}", item) for name, item in attributes.items()]

    def _variables(self, function: types.FunctionType, prefix: str) -> list[tuple[str, Any]]:
        """What a function closes over, and for the taped one itself, the plain globals that it names."""
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        variables = [(prefix + name, value) for name, cell in cells.items() for value in gc.get_referents(cell)]
        scope, names = function.__globals__, () if prefix else function.__code__.co_names
        plain = [(name, scope[name]) for name in names if isinstance(scope.get(name), (int, float, str))]
        self.containers += [*cells.values(), *([scope] if plain else [])]
        return [(name, value) for name, value in variables if name != "__class__"] + plain

    def changed_in(self, later: "Snapshot") -> str | None:
        """The path of a value that has since been replaced, removed or moved."""
        for path, old in self.values.items():
            new = later.values.get(path, later)
            if not (old is new or (isinstance(old, (*PLAIN, tuple)) and type(old) is type(new) and _equal(old, new))):
                return path
        return next((path for path, tensor in self.tensors.items() if tensor.data_ptr() != self.addresses[path]), None)

    def added_in(self, later: "Snapshot") -> str | None:
        return next((path for path in later.values if path not in self.values), None)


def _equal(old: Any, new: Any) -> bool:
    return isinstance(old, tuple) or old == new  # a tuple's items have paths of their own


class Guard:
    """A snapshot with a check that takes a microsecond or two, as it stays inside the C of `gc` and `list`."""

    def __init__(self, function: Callable[..., Any], recording: Recording) -> None:
        self.snapshot = Snapshot(function, recording)
        self.containers = tuple(self.snapshot.containers)
        self.hooks_made = RemovableHandle.next_id  # one number stands for every module's empty tables of hooks
        self.contents = gc.get_referents(*self.containers)
        named = {tensor.untyped_storage()._cdata for tensor in self.snapshot.tensors.values()}
        unnamed = (tensor for key, tensor in recording.state.items() if key not in named)
        tensors = [*self.snapshot.tensors.values(), *unnamed]
        self.tensors = list({id(tensor): tensor for tensor in tensors}.values())
        self.addresses = [tensor.data_ptr() for tensor in self.tensors]

    def moved(self) -> bool:
        return list(map(torch.Tensor.data_ptr, self.tensors)) != self.addresses

    def holds(self) -> bool:
        """False means only that a closer look is needed."""
        try:
            same = gc.get_referents(*self.containers) == self.contents
        except (RuntimeError, ValueError):  # `==` met an array that was rebound
            return False
        return same and RemovableHandle.next_id == self.hooks_made and not self.moved()
