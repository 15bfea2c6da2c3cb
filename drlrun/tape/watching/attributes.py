"""What `x.name` depends on: Python's rules for finding an attribute, followed without running any of x's code."""

import re
import types
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from drlrun.tape.watching import trust
from drlrun.tape.watching.guard import MISSING, Check
from drlrun.tape.watching.state import MOVE_IT, State, attributes_of, put_attribute

UNKNOWN: Any = object()  # the result of a call, for instance. It may be any object that has been used
MODULE_TABLES = "_parameters", "_buffers", "_modules"
HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
ALL_ATTRIBUTES = {"__dict__", "__getstate__", "__reduce__", "__reduce_ex__"}


class Attributes:
    def __init__(self, state: State) -> None:
        self.state = state
        # These only save time.
        self.homes: dict[Any, dict[str, Any]] = {}  # the dict in which each attribute that has been noted is kept
        self.computed: set[Any] = set()  # the attributes that have been noted, and are methods or properties
        self.members: dict[tuple[type, str], Any] = {}
        self.searched: dict[Any, int] = {}  # for each name, how many of the state's holders

    def read(self, owner: Any, name: str) -> Any:
        """Returns the attribute if it is data, and UNKNOWN if code will produce it."""
        key = id(owner), name, self.state.strict
        if key in self.computed:
            return UNKNOWN
        if name in self.homes.get(key, ()):
            return self.homes[key][name]
        value = self._find(owner, name)
        if value is UNKNOWN and key[0] in self.state.reached:
            self.computed.add(key)
        return value

    def read_of_any(self, name: str, called: bool = False, maybe_absent: bool = False) -> None:
        """The owner is not known, so every object that it could be is guarded."""
        state, search = self.state, (name, called, maybe_absent, self.state.strict)
        start, self.searched[search] = self.searched.get(search, 0), len(state.holders)
        for owner in state.holders[start:]:
            kind = owner if isinstance(owner, type) else type(owner)
            found = [table[name] for table in _tables(owner) if name in table]
            member = self._member(kind, name)
            if member is not MISSING and (state.strict or trust.is_users(kind) or not trust.is_code(member)):
                found.append(member)
            if maybe_absent or any(not called or callable(x) or _is_descriptor(x) for x in found):
                state.use(self.read(owner, name))
                for base in trust.users_classes(kind):  # the owner may be `super()`
                    state.use(self._of_class(base, name))

    def call_module(self, module: nn.Module) -> None:
        """In place of watching `Module.__call__`, whose many reads would make every guard slow."""
        state, lasting = self.state, id(module) in self.state.reached
        if state.has_noted("hooks", module, Check.HOOKS):
            return
        state.use(self.read(module, "forward"))
        if module._compiled_call_impl:
            state.stop("calls a compiled module", "Leave out torch.compile")
        tables = [getattr(nn.modules.module, f"_global{name}") for name in HOOKS]
        tables += map(vars(module).get, HOOKS) if lasting else ()
        state.note("hooks", module if lasting else None, lambda: sum(map(len, tables)), Check.HOOKS)
        for table in filter(None, tables):
            state.use(state.reach(table, "hooks"))

    def _find(self, owner: Any, name: str) -> Any:
        state, kind = self.state, type(owner)
        state.use(owner)
        if name in ALL_ATTRIBUTES:
            return self._read_all(owner)
        if kind is torch.Tensor and hasattr(kind, name):
            return UNKNOWN
        if kind is torch.Generator and name != "device" and hasattr(kind, name):
            state.stop(f"calls a generator's `{name}`", MOVE_IT)
        if kind is str and name.startswith("format") and re.search(r"{[^{}:]*\.", owner):
            state.stop("reads an attribute through str.format", "Use an f-string")
        if kind is np.ndarray and name == "base" and id(owner) in state.reached:
            return state.reach(owner.base, name)
        if kind is types.ModuleType and trust.role_of(owner.__name__) is trust.Role.LIBRARY:
            hasattr(owner, name)  # NumPy imports `random` only when it is asked for
        value = self._of_class(owner, name) if issubclass(kind, type) else self._of_instance(owner, name)
        if trust.is_users(kind):
            state.use(state.reach(kind, kind.__name__))
            if isinstance(kind.__getattribute__, types.FunctionType):  # it may return anything
                state.use(value)
                return UNKNOWN
        return value

    def _read_all(self, owner: Any) -> Any:
        state, kind = self.state, owner if isinstance(owner, type) else type(owner)
        if id(owner) in state.reached and kind is not owner:
            state.use(state.reach(attributes_of(owner), "__dict__"))
        for name in [name for base in trust.users_classes(kind) for name in vars(base)]:
            if not name.startswith(("__", "_abc")):
                state.use(self.read(owner, name))
        return UNKNOWN

    def _of_instance(self, owner: Any, name: str) -> Any:
        state, kind, tables = self.state, type(owner), _tables(owner)
        member, lasting, shared = self._member(kind, name), id(owner) in state.reached, kind is types.ModuleType
        if type(member) is types.MemberDescriptorType:  # a slot
            get = partial(getattr, owner, name, MISSING)
            return state.note(name, owner, get, put=partial(put_attribute, owner, name)) if lasting else get()
        for table in () if hasattr(type(member), "__set__") else tables:
            if name in table and not lasting:
                return table[name]
            if name in table and name in MODULE_TABLES and not state.strict:  # torch never rebinds these
                return state.reach(table[name], name)
            if name in table:
                self.homes[id(owner), name, state.strict] = table
                return state.entry(table, name, shared)
        if lasting and not isinstance(member, trust.METHODS + trust.FIELDS):
            for table in tables if member is MISSING else tables[:1]:  # it may be set later
                state.entry(table, name, shared)
        return self._of_class(kind, name)

    def _of_class(self, kind: type, name: str) -> Any:
        state, value = self.state, self._member(kind, name)
        for base in kind.__mro__ if trust.is_users(kind) or not trust.is_code(value) else ():
            members = vars(base)
            if trust.is_users(base) or (name in members and not trust.is_code(members[name])):
                state.member(base, name)
            if name in members:
                value = members[name]
                break
        if state.reach(value, name) is MISSING or _is_descriptor(value):
            state.use(value)
            return UNKNOWN
        return value

    def _member(self, kind: type, name: str) -> Any:
        if (kind, name) not in self.members:
            self.members[kind, name] = next((vars(x)[name] for x in kind.__mro__ if name in vars(x)), MISSING)
        return self.members[kind, name]


def _tables(owner: Any) -> list[dict[str, Any]]:
    own = attributes_of(owner)
    return [own, *map(own.get, MODULE_TABLES)] if isinstance(owner, nn.Module) and "_modules" in own else [own]


def _is_descriptor(x: Any) -> bool:
    return hasattr(type(x), "__get__")
