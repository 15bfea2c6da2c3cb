"""Which code has to be watched, and which objects can be. Whatever is not listed here as safe is not."""

import collections
import enum
import fnmatch
import functools
import operator
import sys
import types
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from drlrun.tape.trees import PLAIN


class Role(enum.Enum):
    USER = "watched, and all that it reads is guarded"
    TRUSTED = "watched, but its functions and classes are taken not to change"
    LIBRARY = "computes from its arguments alone, so it is watched only if one is a lasting object"
    SILENT = "never watched, though what it calls may be"
    ASIDE = "no part of the call, and nor is what it calls"
    IMPURE = "may do anything, so a function that calls it is not replayed"


ROLES = (
    (Role.ASIDE, "importlib._bootstrap* _frozen_importlib* warnings"),
    (Role.SILENT, "drlrun.tape drlrun.tape.* abc enum typing typing_extensions"),
    (Role.LIBRARY, "drlrun.maths.*"),
    (Role.TRUSTED, "drlrun drlrun.* builtins collections contextlib dataclasses functools namedtuple_* types"),
    (Role.IMPURE, "importlib numpy.lib._npyio_impl numpy.random*"),
    (Role.LIBRARY, "numpy numpy.* torch torch._C* torch._VF torch._ops torch._tensor torch._jit_internal"),
    (Role.LIBRARY, "torch.nn.* torch.functional torch.distributions* torch.autograd* torch._functorch.* torch.amp.*"),
    (Role.LIBRARY, "torch.overrides torch._library.simple_registry"),
    (Role.LIBRARY, "torch.utils._contextlib torch.utils._device torch.utils._pytree"),
    (Role.IMPURE, "torch.*"),
)

# Modules whose compiled functions and classes act on nothing but their arguments, and the exceptions among those.
PURE = {"builtins", "math", "cmath", "itertools", "operator", "functools", "collections", "types", "typing", "abc"}
PURE |= {"bisect", "heapq", "weakref", "numpy", "torch"}
EFFECTS = {"print", "input", "breakpoint", "eval", "exec", "globals", "locals", "dir", "__import__", "fromfile"}
BY_NAME = {"getattr", "hasattr", "setattr", "delattr", "vars", "attrgetter", "methodcaller"}

CONTAINERS = dict, list, set, collections.deque
CACHE = type(functools.cache(len))
METHODS = types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType
COMPILED_FUNCTIONS = types.BuiltinFunctionType, types.MethodWrapperType, *METHODS, np.ufunc, type(np.sum)
WRAPPERS = types.MethodType, functools.partial, property, staticmethod, classmethod, weakref.ref, types.MappingProxyType
FIELDS = types.GetSetDescriptorType, types.MemberDescriptorType, type(collections.namedtuple("Pair", "a").a)  # type: ignore[attr-defined]
CONSTANTS: tuple[type, ...]
CONSTANTS = *PLAIN, *FIELDS, range, slice, types.CodeType, types.GenericAlias, types.UnionType, operator.itemgetter
CONSTANTS += type(...), type(NotImplemented), np.dtype, np.finfo, torch.finfo, torch.memory_format, torch.layout
CODE = types.FunctionType, type, types.ModuleType, property, staticmethod, classmethod, functools.cached_property, CACHE
# Compiled classes whose instances hide nothing from `state`.
OPEN = {object, tuple, frozenset, *CONTAINERS, collections.OrderedDict, collections.defaultdict, types.SimpleNamespace}
OPEN |= {types.FunctionType, types.ModuleType, np.ndarray, torch._C.TensorBase, torch.Size, torch.Generator, *WRAPPERS}


@functools.cache
def role_of(module: str | None) -> Role:
    matches = (role for role, names in ROLES if any(fnmatch.fnmatchcase(module or "", x) for x in names.split()))
    return next(matches, Role.USER)


@functools.cache
def is_standard(module: str | None) -> bool:
    return (module or "").partition(".")[0] in sys.stdlib_module_names


def is_users(kind: type) -> bool:
    return role_of(kind.__module__) is Role.USER


def users_classes(kind: type) -> Iterator[type]:
    return filter(is_users, kind.__mro__)


def is_code(x: Any) -> bool:
    """A function, class or module, as opposed to data."""
    kind: Any = type(x)
    return _is_kind_of_code(kind)


@functools.lru_cache(1024)
def _is_kind_of_code(kind: Any) -> bool:
    return issubclass(kind, (*CODE, *COMPILED_FUNCTIONS, *FIELDS)) or role_of(kind.__module__) is Role.SILENT


def is_transparent(x: Any) -> bool:
    """Whether all that it holds and does can be seen. An iterator, a file or a clock is not transparent."""
    kind: Any = type(x)
    if issubclass(kind, type):
        return x is not torch.Generator and all(_is_pure(base.__module__, base.__name__) for base in _compiled_bases(x))
    if issubclass(kind, COMPILED_FUNCTIONS):
        owner = getattr(x, "__objclass__", None) or getattr(x, "__self__", None)
        if owner is None or isinstance(owner, types.ModuleType):
            return _is_pure(getattr(x, "__module__", None) or "", x.__name__) or kind is np.ufunc
        return owner is not torch.default_generator and type(owner) is not torch.Generator and is_transparent(owner)
    return all(base in OPEN or base.__module__ == "typing" for base in _compiled_bases(kind))


def _is_pure(module: str, name: str) -> bool:
    sets_option = name.startswith("set_") and module.startswith("torch")
    known = module.partition(".")[0].lstrip("_") in PURE and role_of(module) is not Role.IMPURE
    return known and not (sets_option or name in EFFECTS or name in BY_NAME)


@functools.lru_cache(1024)
def _compiled_bases(kind: Any) -> list[type]:
    def is_compiled(base: type) -> bool:
        immutable = base.__flags__ & 2**8  # Py_TPFLAGS_IMMUTABLETYPE, which no class written in Python has
        return bool(immutable) or type(vars(base).get("__new__")) is types.BuiltinFunctionType

    return [*filter(is_compiled, kind.__mro__)]
