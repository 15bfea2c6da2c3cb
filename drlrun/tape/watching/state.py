"""The lasting Python objects that a recording reaches, with what it read of each, so that it can be checked or undone.

An object is lasting if it was there before the call. The only ways to one lead from the taped function, or from a
global, through reads that are noted here. What the call itself makes needs no guard, as a replay would make it alike.
"""

import collections
import functools
import gc
import types
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
import torch
from torch import nn

from drlrun.tape.watching import trust
from drlrun.tape.watching.guard import MISSING, Check, Read

MOST_ITEMS, MOST_BYTES = 2000, 2**16  # of one container or array: checking more would cost what a replay saves
MODES = torch._C._is_any_autocast_enabled, torch._C._are_functorch_transforms_active  # under which nothing is replayed
USE_A_TENSOR = "Keep it in a tensor (register_buffer), and change that in place"
MOVE_IT = "Move that out of the taped code, or draw random numbers with torch"


class Obstacle(BaseException):
    """The function cannot be replayed. This is no `Exception`, so that it passes through the function's handlers."""


class State:
    """An object is *reached* once a read has led to it, and *used* once it has gone where it cannot be followed."""

    def __init__(self, place: Callable[[], str], stop: Callable[[str, str], NoReturn]) -> None:
        self.place, self.stop = place, stop
        self.reads: dict[Any, Read] = {}
        self.reached: dict[int, tuple[Any, str]] = {}  # by id, with the name that led to each
        self.used: set[int] = set()
        # Of those that are used:
        self.holders: list[Any] = []  # all that have attributes
        self.objects: set[int] = set()  # the holders that are neither code nor tensors
        self.functions: dict[int, list[types.FunctionType]] = {}  # by the id of their code
        self.cached: set[int] = set()  # the code of our own cached functions, which depend on their arguments alone
        self.tensors: list[torch.Tensor] = []
        self.gradients: dict[torch.Tensor, torch.Tensor | None] = {}  # each leaf's, as the call found it
        self.arrays: list[tuple[np.ndarray, str, str]] = []  # with their names and places
        self.strict = True  # whether the code that is reading is the user's
        self.note("torch's grad mode", None, torch.is_grad_enabled, put=torch.set_grad_enabled)
        self.note("torch's default dtype", None, torch.get_default_dtype, put=torch.set_default_dtype)
        for mode in MODES:
            self.note("torch's mode", mode, mode)

    def note(
        self,
        name: str,
        owner: Any,
        get: Callable[[], Any],
        check: Check = Check.OBJECT,
        put: Any = None,
        source: Any = None,
    ) -> Any:
        """Guard what `get` returns. Only the first value is lasting: the call may have put another in its place."""
        value, key = get(), (id(owner), name, check)
        if key not in self.reads:
            self.reads[key] = Read(name, self.place(), get, value, check, put, source)
            self.reach(value, name)
        return value

    def has_noted(self, name: str, owner: Any, check: Check) -> bool:
        return (id(owner), name, check) in self.reads

    def reach(self, value: Any, name: str) -> Any:
        self.reached.setdefault(id(value), (value, name))
        return value

    def name_of(self, x: Any) -> str:
        return self.reached[id(x)][1]

    def undo(self) -> Read | None:
        """Put back whatever the call has changed, and return one such read."""
        changed = [*filter(Read.changed, self.reads.values())]
        for read in reversed(self.reads.values()):
            if changed and read.put and read.changed():
                read.put(read.value)
        return changed[0] if changed else None

    def entry(self, table: dict[Any, Any], key: Any, shared: bool = False) -> Any:
        """`table[key]`, where the table is lasting. A `shared` one is a module's."""
        value = table.get(key, MISSING)
        if id(table) in self.used:
            return value
        if shared and not self.strict and (value is MISSING or trust.is_code(value)):
            return self.reach(value, key)
        name = key if type(key) is str else f"[{key!r}]"
        if not self.has_noted(name, table, Check.ENTRY):
            get, put = partial(table.get, key, MISSING), partial(_put_entry, table, key)
            self.note(name, table, get, Check.ENTRY, put, (table, key))
        return value

    def member(self, kind: type, name: str) -> None:
        self.note(name, kind, partial(vars(kind).get, name, MISSING), put=partial(put_attribute, kind, name))

    def use(self, x: Any) -> None:
        """It goes into a variable, an operator or a call, so all that it holds is guarded, apart from attributes."""
        if id(x) in self.used or id(x) not in self.reached:
            return
        self.used.add(id(x))
        kind, name = type(x), self.name_of(x)
        if x is MISSING or issubclass(kind, trust.CONSTANTS):
            return
        if kind is trust.CACHE and trust.role_of(x.__module__) is trust.Role.TRUSTED:
            self.cached.add(id(x.__wrapped__.__code__))
            return
        if not trust.is_transparent(x):
            self.stop(f"uses `{name}`, whose state or effects a replay would miss", MOVE_IT)
        if issubclass(kind, torch.Tensor):
            with torch._C.DisableTorchFunction():  # or the recorder would take these reads for the function's
                self._use_tensor(x, name)
        elif issubclass(kind, np.ndarray):
            self._use_array(x, name)
        elif issubclass(kind, trust.CONTAINERS):
            self._use_container(x, name)
        elif issubclass(kind, type):
            self._use_class(x)
        elif kind is types.FunctionType:
            self._learn(x)
        for part in _parts(x):
            self.use(self.reach(part, name))
        self._hold(x)

    def enter(self, code: types.CodeType) -> bool:
        """A function begins: guard its closure and its defaults. Returns whether it is one that has been reached."""
        for function in self.functions.get(id(code), ()):
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                self.note(name, cell, partial(_cell_contents, cell), put=partial(put_attribute, cell, "cell_contents"))
            for name in ("__code__", "__defaults__", "__kwdefaults__") if self.strict else ():
                self.use(self.note(f"{code.co_name}.{name}", function, partial(getattr, function, name)))
        return id(code) in self.functions

    def _hold(self, x: Any) -> None:
        kind, own = type(x), attributes_of(x)
        if issubclass(kind, type):
            self.holders += [x] if trust.is_users(x) or self.strict else []
        elif own or trust.is_users(kind) or hasattr(kind, "__slots__") or kind is torch.Generator:
            self.holders.append(x)
            if own and not (issubclass(kind, torch.Tensor | dict) or trust.is_code(x)):
                self.objects.add(id(x))
            if trust.is_users(kind):
                self.use(self.note("__class__", x, partial(type, x)))

    def _use_tensor(self, tensor: torch.Tensor, name: str) -> None:
        if type(tensor) not in (torch.Tensor, nn.Parameter) or tensor.layout != torch.strided:
            self.stop(f"uses `{name}`, which is not a plain tensor", "Use a dense torch.Tensor or nn.Parameter")
        self.tensors.append(tensor)
        self.note(name, tensor, tensor.data_ptr, Check.ADDRESS)
        if self.strict:
            self.note(f"{name}.shape", tensor, tensor.size, Check.NUMBER)
        if tensor.is_leaf and (self.strict or type(tensor) is nn.Parameter):
            get = partial(getattr, tensor, "requires_grad")
            self.note(f"{name}.requires_grad", tensor, get, put=tensor.requires_grad_)

        def hooks() -> list[Any]:
            return [*filter(None, [tensor._backward_hooks, tensor._post_accumulate_grad_hooks])]

        if tensor.is_leaf and tensor.is_floating_point():
            self.gradients[tensor] = tensor.grad
        if tensor.requires_grad:
            self.note(f"{name}'s hooks", tensor, lambda: len(hooks()), Check.HOOKS)
            for table in hooks():
                self.use(self.reach(table, f"{name}'s hooks"))

    def _use_array(self, array: np.ndarray, name: str) -> None:
        if array.nbytes > MOST_BYTES or array.dtype.hasobject:
            self.stop(f"reads `{name}`, a NumPy array that is too large to check at every call", USE_A_TENSOR)

        def put(saved: bytes) -> None:
            array[...] = np.frombuffer(saved, array.dtype).reshape(array.shape)

        self.arrays.append((array, name, self.place()))
        self.note(name, array, array.tobytes, Check.NUMBER, put)

    def _use_container(self, container: Any, name: str) -> None:
        if len(container) > MOST_ITEMS:
            self.stop(f"reads `{name}`, which is too long to check at every call", USE_A_TENSOR)
        base: Any = next(kind for kind in type(container).__mro__ if kind in trust.OPEN)  # a subclass may hide items
        if base is not type(container) and base in (list, set, collections.deque):
            self.stop(f"uses `{name}`, a subclass of {base.__name__}", f"Use a plain {base.__name__}")
        is_dict = issubclass(base, dict)
        views = [base.keys(container), base.values(container)] if is_dict else [container]
        saved = [*zip(*views, strict=True)] if is_dict else [*container]

        def put(_: Any) -> None:
            base.clear(container)
            getattr(base, "extend" if base in (list, collections.deque) else "update")(container, saved)

        self.note(name, container, views[0].__len__, Check.NUMBER if saved else Check.EMPTY, put, views[0])
        for view in views if saved else ():
            self.use(self.note(name, view, partial(tuple, view), Check.ITEMS, put, view))

    def _use_class(self, kind: type) -> None:
        """Python calls some methods unseen, such as `__init__` and the operators, so those are noted beforehand."""
        for base in trust.users_classes(kind):
            for name, member in vars(base).items():
                self._learn(member)
                if name.startswith("__") and type(member) is types.FunctionType:
                    self.member(base, name)

    def _learn(self, x: Any) -> None:
        """A frame tells only its code, so the functions are kept by theirs."""
        if type(x) is types.FunctionType and x not in self.functions.setdefault(id(x.__code__), []):
            self.functions[id(x.__code__)].append(self.reach(x, x.__name__))
        if trust.is_code(x) and not isinstance(x, type | types.ModuleType):
            for part in _parts(x):
                self._learn(part)


def _parts(x: Any) -> Iterator[Any]:
    """What it hands on, in code that is not watched."""
    kind = type(x)
    if issubclass(kind, tuple | frozenset):
        yield from x
    elif kind is partial:
        yield from (x.func, *x.args, *x.keywords.values())
    elif kind is weakref.ref:
        yield x()
    elif kind is functools.cached_property:
        yield x.func
    elif issubclass(kind, trust.WRAPPERS):
        yield from (part for part in gc.get_referents(x) if type(part) is not dict or kind is types.MappingProxyType)
    elif issubclass(kind, trust.COMPILED_FUNCTIONS):
        owner = getattr(x, "__self__", None)
        yield None if isinstance(owner, types.ModuleType) else owner
    elif "__wrapped__" in attributes_of(x):
        yield x.__wrapped__


def attributes_of(x: Any) -> Any:
    return object.__getattribute__(x, "__dict__") if type(x).__dictoffset__ else {}


def _cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _put_entry(table: dict[Any, Any], key: Any, value: Any) -> None:
    if value is MISSING:
        del table[key]
    else:
        table[key] = value


def put_attribute(owner: Any, name: str, value: Any) -> None:
    base = type if isinstance(owner, type) else object  # past any `__setattr__` of the owner's
    if value is MISSING:
        base.__delattr__(owner, name)
    else:
        base.__setattr__(owner, name, value)
